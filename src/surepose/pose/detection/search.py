"""Finding a part with no box given: dense features propose boxes, and the refiner confirms them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from surepose.geometry.crops import Box, Photo, box_around
from surepose.geometry.poses import Array
from surepose.pose.coarse.propose import propose
from surepose.pose.detection.boxes import box_fault, cut
from surepose.pose.detection.voting import Level, candidate_boxes, feature_pyramid
from surepose.pose.onboarding.prepared import Prepared
from surepose.pose.presets import Preset
from surepose.pose.records import Detection
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.hypotheses import HypothesisRefiner

MAX_CANDIDATES = 100
PROPOSAL_CHECK = Preset(templates=2, matched=2, survivors=(2, 1))
PROMISING_FLOW_SCALE, CERTAIN_FLOW_SCALE = 0.5, 0.0
# After each step of a proposal check. Once the part is certain, only copies matter.
HOPELESS_FLOW_SCALES, HOPELESS_FOR_COPY = (1.8, 1.8), (1.3, 0.7)
MIDDLE = 0.6  # of a box's width and height


class Search(NamedTuple):
    patience: int  # candidates in a row that may fail; one fewer once the part is certain
    least_support: float  # of a candidate, as a share of the last sure one's
    sure: float  # the log flow scale under which a pose is
    behind: float  # in log flow scale: a box that is further behind the best is no copy of it


# By whether the mesh has colour. Without, votes mean less, and more things look like the part.
SEARCHES = {True: Search(3, 0.12, PROMISING_FLOW_SCALE, 1.5), False: Search(9, 0.06, -1.4, 0.9)}
# All the parts that are looked for in one photo share its feature pyramid.
_pyramids: WeakKeyDictionary[Photo, dict[str, list[Level]]] = WeakKeyDictionary()


def detect(photo: Photo, prepared: Prepared) -> list[Detection]:
    """Poses worth a full refinement, the best first. If none is promising, the least doubtful one."""
    pyramids, extractor = _pyramids.setdefault(photo, {}), prepared.extractor
    if (key := f"{extractor.key} {extractor.settings.matching}") not in pyramids:
        pyramids[key] = feature_pyramid(extractor, photo.image)
    coloured, long_side = prepared.part.mesh.has_colour, max(photo.image.shape[:2])
    candidates = candidate_boxes(pyramids[key], prepared.gallery, prepared.objectness, coloured, long_side)
    search, failures, least = SEARCHES[coloured], 0, 0.0
    fits: dict[Box, Fit] = {}

    def under(limit: float) -> list[Box]:
        return [box for box, fit in fits.items() if fit.log_flow_scale < limit]

    def lead() -> float:
        return min((fit.log_flow_scale for fit in fits.values()), default=np.inf)

    for support, candidate in itertools.islice(candidates, MAX_CANDIDATES):
        certain = under(min(CERTAIN_FLOW_SCALE, search.sure))
        if failures >= search.patience - bool(certain) or support < least:
            break
        if any(_is_same(candidate, box) for box in under(search.sure)):
            continue
        if any(_is_centred_on(candidate, box) for box in certain):
            continue
        failures += 1
        hopeless = HOPELESS_FOR_COPY if certain else HOPELESS_FLOW_SCALES
        if not (fit := _check_proposal(photo, prepared, candidate, hopeless)):
            continue
        box = box_around(photo.camera.pixels(fit.pose.apply(prepared.part.hull)))
        same = [other for other in fits if _is_same(box, other)]
        if box_fault(photo, box) or any(fits[other].log_flow_scale <= fit.log_flow_scale for other in same):
            continue
        for other in same:
            del fits[other]
        fits[box] = fit
        if fit.log_flow_scale < min(search.sure, lead() + search.behind):
            least = search.least_support * support
        if not same and fit.log_flow_scale < min(PROMISING_FLOW_SCALE, lead() + search.behind / 3):
            failures = 0
    promising = under(min(PROMISING_FLOW_SCALE, lead() + search.behind))
    boxes = sorted(fits, key=lambda box: fits[box].log_flow_scale)[: max(1, len(promising))]
    return [Detection(prepared.obj_id, box, fits[box].pose) for box in boxes]


def _offset(one: Box, other: Box) -> Array:
    return np.add(one[:2], np.divide(one[2:], 2)) - np.add(other[:2], np.divide(other[2:], 2))


def _is_same(one: Box, other: Box) -> bool:
    """Whether they would give nearly one crop."""
    smaller, larger = sorted([max(one[2:]), max(other[2:])])
    return bool(np.linalg.norm(_offset(one, other)) < 0.2 * larger and larger < 1.35 * smaller)


def _is_centred_on(candidate: Box, box: Box) -> bool:
    """A part's own patches also vote for larger and smaller boxes around it."""
    return bool((np.abs(_offset(candidate, box)) < np.multiply(box[2:], MIDDLE / 2)).all())


def _check_proposal(photo: Photo, prepared: Prepared, box: Box, hopeless: Sequence[float]) -> Fit | None:
    crops, _ = cut(photo, [Detection(prepared.obj_id, box)], prepared.extractor.size)
    if not crops:
        return None
    refiner = HypothesisRefiner(photo, prepared.part, prepared.refiner)
    fits = refiner.step(propose(prepared, crops[0], PROPOSAL_CHECK).hypotheses)
    for count, limit in zip(PROPOSAL_CHECK.survivors, hopeless, strict=True):
        if not fits or fits[0].log_flow_scale >= limit:
            break
        fits = refiner.rounds(fits, [count])
    return fits[0] if fits else None
