"""Finding a part with no box given: dense features propose boxes, and the refiner confirms them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from surepose.geometry.crops import Box, Photo, box_around
from surepose.geometry.poses import Array
from surepose.pose.boxes import box_fault
from surepose.pose.fit import Fit
from surepose.pose.prepared import Prepared
from surepose.pose.presets import Preset
from surepose.pose.propose import propose_in_box
from surepose.pose.tournament import Tournament
from surepose.pose.voting import Level, candidate_boxes, survey

MAX_CANDIDATES = 100
GLANCE = Preset(templates=2, matched=2, survivors=(2, 1))
PROMISING_DOUBT, CERTAIN_DOUBT = 0.5, 0.0
# After each step of a glance. Once the part is certain, no best guess is needed, and only copies matter.
HOPELESS_DOUBTS, HOPELESS_FOR_COPY = (1.8, 1.8), (1.3, 0.7)
MIDDLE = 0.6  # of a box's width and height


class Search(NamedTuple):
    patience: int  # candidates in a row that may fail; one fewer once the part is certain
    least_support: float  # of a candidate, as a share of the last sure one's
    sure_doubt: float
    behind: float  # in doubt: a box that is further behind the best is no copy of it


# By whether the mesh has colour. Without, votes mean less, and more things look like the part.
SEARCHES = {True: Search(3, 0.12, PROMISING_DOUBT, 1.5), False: Search(9, 0.06, -1.4, 0.9)}
# All the parts that are looked for in one photo share its survey.
_surveys: WeakKeyDictionary[Photo, dict[str, list[Level]]] = WeakKeyDictionary()


def detect(photo: Photo, prepared: Prepared) -> list[Box]:
    """Boxes worth a full estimate, the best first. If none is promising, the least doubtful one."""
    surveys, extractor = _surveys.setdefault(photo, {}), prepared.extractor
    if (key := f"{extractor.key} {extractor.settings['matching']}") not in surveys:
        surveys[key] = survey(extractor, photo.image)
    coloured, long_side = prepared.part.mesh.has_colour, max(photo.image.shape[:2])
    candidates = candidate_boxes(surveys[key], prepared.gallery, prepared.spotter, coloured, long_side)
    search, failures, least = SEARCHES[coloured], 0, 0.0
    doubts: dict[Box, float] = {}
    for support, candidate in itertools.islice(candidates, MAX_CANDIDATES):
        certain = [box for box, doubt in doubts.items() if doubt < min(CERTAIN_DOUBT, search.sure_doubt)]
        if failures >= search.patience - bool(certain) or support < least:
            break
        if any(_is_same(candidate, box) for box, doubt in doubts.items() if doubt < search.sure_doubt):
            continue
        if any(_is_centred_on(candidate, box) for box in certain):
            continue
        failures += 1
        hopeless = HOPELESS_FOR_COPY if certain else HOPELESS_DOUBTS
        if not (fit := _glance(photo, prepared, candidate, hopeless)):
            continue
        box = box_around(photo.camera.pixels(fit.pose.apply(prepared.part.hull)))
        same = [doubt for other, doubt in doubts.items() if _is_same(box, other)]
        if box_fault(photo, box) or min(same, default=np.inf) <= fit.doubt:
            continue
        doubts = {other: doubt for other, doubt in doubts.items() if not _is_same(box, other)}
        doubts[box] = fit.doubt
        if fit.doubt < min(search.sure_doubt, min(doubts.values()) + search.behind):
            least = search.least_support * support
        if not same and fit.doubt < min(PROMISING_DOUBT, min(doubts.values()) + search.behind / 3):
            failures = 0
    boxes = sorted(doubts, key=doubts.__getitem__)
    return boxes[:1] + [
        box for box in boxes[1:] if doubts[box] < min(PROMISING_DOUBT, doubts[boxes[0]] + search.behind)
    ]


def _offset(one: Box, other: Box) -> Array:
    return np.add(one[:2], np.divide(one[2:], 2)) - np.add(other[:2], np.divide(other[2:], 2))


def _is_same(one: Box, other: Box) -> bool:
    """Whether they would give nearly one crop."""
    smaller, larger = sorted([max(one[2:]), max(other[2:])])
    return bool(np.linalg.norm(_offset(one, other)) < 0.2 * larger and larger < 1.35 * smaller)


def _is_centred_on(candidate: Box, box: Box) -> bool:
    """A part's own cells also vote for larger and smaller boxes around it."""
    return bool((np.abs(_offset(candidate, box)) < np.multiply(box[2:], MIDDLE / 2)).all())


def _glance(photo: Photo, prepared: Prepared, box: Box, hopeless: Sequence[float]) -> Fit | None:
    if box_fault(photo, box):
        return None
    tournament = Tournament(photo, prepared.part, prepared.refiner)
    fits = tournament.step(propose_in_box(photo, prepared, box, GLANCE).hypotheses)
    for count, limit in zip(GLANCE.survivors, hopeless, strict=True):
        if not fits or fits[0].doubt >= limit:
            break
        fits = tournament.rounds(fits, [count])
    return fits[0] if fits else None
