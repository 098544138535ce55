"""Finding a part with no box given: dense features propose boxes, and the refiner confirms them."""

import itertools
from weakref import WeakKeyDictionary

import numpy as np

from surepose.geometry.crops import Box, Photo, box_around, window_on_box
from surepose.pose.boxes import box_fault
from surepose.pose.fit import Fit
from surepose.pose.prepared import Prepared
from surepose.pose.presets import Preset
from surepose.pose.propose import propose
from surepose.pose.tournament import step
from surepose.pose.voting import Level, candidate_boxes, survey

MAX_CANDIDATES = 100
PATIENCE = 3  # candidates in a row that may fail before the search ends
GLANCE = Preset(templates=3, matched=3, survivors=(2, 1))
HOPELESS_DOUBT = 1.8
PROMISING_DOUBT = 0.5
# All the parts that are looked for in one photo share its survey.
_surveys: WeakKeyDictionary[Photo, dict[str, list[Level]]] = WeakKeyDictionary()


def detect(photo: Photo, prepared: Prepared) -> list[Box]:
    """Boxes worth a full estimate, the best first. If none is promising, the least doubtful one."""
    surveys, extractor = _surveys.setdefault(photo, {}), prepared.extractor
    if (key := f"{extractor.key} {extractor.settings['matching']}") not in surveys:
        surveys[key] = survey(extractor, photo.image)
    candidates = candidate_boxes(
        surveys[key], prepared.gallery, prepared.part.mesh.has_colour, max(photo.image.shape[:2])
    )
    promising: list[tuple[float, Box]] = []
    others: list[tuple[float, Box]] = []
    failures = 0
    for candidate in itertools.islice(candidates, MAX_CANDIDATES):
        if any(_is_part_of(candidate, box) for _, box in promising):
            continue
        fit = _glance(photo, prepared, candidate)
        box = box_around(photo.camera.pixels(fit.pose.apply(prepared.part.hull))) if fit else candidate
        is_promising = fit is not None and fit.doubt < PROMISING_DOUBT
        is_new = not any(_is_part_of(box, other) and _is_part_of(other, box) for _, other in promising)
        if fit and is_new and not box_fault(photo, box):
            (promising if is_promising else others).append((fit.doubt, box))
        failures = 0 if is_promising and is_new else failures + 1
        if failures == PATIENCE:
            break
    return [box for _, box in sorted(promising) or sorted(others)[:1]]


def _is_part_of(inner: Box, outer: Box) -> bool:
    """Whether the one's centre is in the middle of the other."""
    offset = np.add(inner[:2], np.divide(inner[2:], 2)) - np.add(outer[:2], np.divide(outer[2:], 2))
    return bool((np.abs(offset) < 0.25 * np.array(outer[2:])).all())


def _glance(photo: Photo, prepared: Prepared, box: Box) -> Fit | None:
    if box_fault(photo, box):
        return None
    window = window_on_box(photo.camera, box, prepared.extractor.size)
    hypotheses, _ = propose(prepared, prepared.extractor.taps(photo.crop(window)[None]), window, GLANCE)
    fits = step(photo, prepared.part, hypotheses)
    for count in GLANCE.survivors:
        if fits and fits[0].doubt < HOPELESS_DOUBT:
            fits = step(photo, prepared.part, [fit.pose for fit in fits[:count]])
    return fits[0] if fits else None
