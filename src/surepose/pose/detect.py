"""Finding a part with no box given: dense features propose boxes, and the refiner confirms them."""

import itertools
from weakref import WeakKeyDictionary

import numpy as np

from surepose.geometry.crops import Box, Photo, box_around
from surepose.pose.boxes import box_fault
from surepose.pose.fit import Fit
from surepose.pose.prepared import Prepared
from surepose.pose.presets import Preset
from surepose.pose.propose import propose_in_box
from surepose.pose.tournament import Tournament
from surepose.pose.voting import Level, candidate_boxes, survey

MAX_CANDIDATES = 100
# The search ends when this many candidates in a row fail, or at one with this share of the support of the
# last that did not. By whether the mesh has colour: without, the votes are less sure.
PATIENCE = {True: 3, False: 6}
LEAST_SUPPORT = {True: 0.12, False: 0.04}
GLANCE = Preset(templates=2, matched=2, survivors=(2, 1))
HOPELESS_DOUBT = 1.8
PROMISING_DOUBT = 0.5
# All the parts that are looked for in one photo share its survey.
_surveys: WeakKeyDictionary[Photo, dict[str, list[Level]]] = WeakKeyDictionary()


def detect(photo: Photo, prepared: Prepared) -> list[Box]:
    """Boxes worth a full estimate, the best first. If none is promising, the least doubtful one."""
    surveys, extractor = _surveys.setdefault(photo, {}), prepared.extractor
    if (key := f"{extractor.key} {extractor.settings['matching']}") not in surveys:
        surveys[key] = survey(extractor, photo.image)
    coloured, long_side = prepared.part.mesh.has_colour, max(photo.image.shape[:2])
    candidates = candidate_boxes(surveys[key], prepared.gallery, prepared.spotter, coloured, long_side)
    promising: list[tuple[float, Box]] = []
    others: list[tuple[float, Box]] = []
    failures, least = 0, 0.0
    for support, candidate in itertools.islice(candidates, MAX_CANDIDATES):
        if failures == PATIENCE[coloured] or (promising and support < least):
            break
        if any(_is_same(candidate, box) for _, box in promising):
            continue
        fit = _glance(photo, prepared, candidate)
        box = box_around(photo.camera.pixels(fit.pose.apply(prepared.part.hull))) if fit else candidate
        failures += 1
        if not fit or box_fault(photo, box) or any(_is_same(box, other) for _, other in promising):
            continue
        (promising if fit.doubt < PROMISING_DOUBT else others).append((fit.doubt, box))
        if fit.doubt < PROMISING_DOUBT and (coloured or fit.doubt < -0.8):
            failures, least = 0, LEAST_SUPPORT[coloured] * support
    return [box for _, box in sorted(promising) or sorted(others)[:1]]


def _is_same(one: Box, other: Box) -> bool:
    """Whether they would give nearly one crop."""
    offset = np.add(one[:2], np.divide(one[2:], 2)) - np.add(other[:2], np.divide(other[2:], 2))
    smaller, larger = sorted([max(one[2:]), max(other[2:])])
    return bool(np.linalg.norm(offset) < 0.2 * larger and larger < 1.35 * smaller)


def _glance(photo: Photo, prepared: Prepared, box: Box) -> Fit | None:
    if box_fault(photo, box):
        return None
    tournament = Tournament(photo, prepared.part, prepared.refiner)
    fits = tournament.step(propose_in_box(photo, prepared, box, GLANCE).hypotheses)
    for count in GLANCE.survivors:
        if fits and fits[0].doubt < HOPELESS_DOUBT:
            fits = tournament.rounds(fits, [count])
    return fits[0] if fits else None
