"""The one engine: a photo and any number of parts in, a verified pose or a reason for each out.

`Engine.estimate` takes the steps in turn. The workflow's rules take the same steps, one each, from files to
files. They are plain functions, so that each rule reruns only for the code that its own step reaches.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from surepose.geometry.crops import Photo, box_around
from surepose.io.keypoint_detections import KeypointDetection
from surepose.pose.appearance import appearance
from surepose.pose.coarse.propose import propose
from surepose.pose.detection.boxes import cut
from surepose.pose.detection.search import detect
from surepose.pose.keypoints import find_keypoints
from surepose.pose.multiview.joint import joint_fits
from surepose.pose.multiview.view import View
from surepose.pose.onboarding.prepared import Prepared
from surepose.pose.outcomes import (
    DISAGREEMENT,
    NO_POSE,
    NOT_FOUND,
    in_order,
    of_search,
    verdict,
    verdict_in_box,
    with_unboxed,
)
from surepose.pose.presets import PRESETS, Preset
from surepose.pose.records import Candidate, Detection, Outcome, Proposal, Scene
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.hypotheses import HypothesisRefiner
from surepose.pose.scene.together import Attempt, resolve_scene
from surepose.settings.estimation import PoseSettings
from surepose.status import Status
from surepose.threads import serial_numpy

Parts = Mapping[int, Prepared]  # by object id


@dataclass(frozen=True)
class Request:
    """What is known of a photo, and asked of it, beyond its boxes."""

    searched: bool
    expected: Mapping[int, int] = field(default_factory=dict)  # how many copies of a part are known to show
    with_keypoints: bool = False
    offered: Mapping[int, Sequence[KeypointDetection]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Engine:
    parts: Parts
    settings: PoseSettings

    @property
    def ids(self) -> dict[str, int]:
        return {prepared.entry["name"]: obj_id for obj_id, prepared in self.parts.items()}

    def estimate(
        self,
        photo: Photo,
        detections: Sequence[Detection] | None = None,
        *,
        table: Collection[int] | None = None,
        expected: Mapping[int, int] | None = None,
        with_keypoints: bool = False,
    ) -> Scene[Outcome]:
        """Without `detections` it searches. `table` names the parts that may show the table, if not all."""
        request = Request(detections is None, expected or {}, with_keypoints)
        with serial_numpy():
            candidates, failures = self.candidates(photo, detections, table)
            return observe(photo, self.parts, self.settings, request, candidates, failures)

    def candidates(
        self, photo: Photo, detections: Sequence[Detection] | None, table: Collection[int] | None = None
    ) -> tuple[Scene[Candidate], list[Outcome]]:
        """Every refined pose, verified or not, and the boxes that could not be worked on."""
        preset, searched = PRESETS[self.settings.preset], detections is None
        if detections is None:
            detections = [found for prepared in self.parts.values() for found in detect(photo, prepared)]
        crops, failures = cut(photo, detections, self.settings.features.size)
        proposals = [propose(self.parts[crop.detection.obj_id], crop, preset) for crop in crops]
        voters = (self.parts.keys() if table is None else table) if self.settings.together else None
        return refine(photo, self.parts, proposals, preset, searched, voters), failures


def refine(
    photo: Photo,
    parts: Parts,
    proposals: Sequence[Proposal],
    preset: Preset,
    searched: bool,
    table: Collection[int] | None,
) -> Scene[Candidate]:
    """A candidate for each proposal. With `table` None, the parts do not affect each other at all."""
    attempts: dict[int, Attempt] = {}
    for number, proposal in enumerate(proposals):
        prepared = parts[proposal.detection.obj_id]
        refiner = HypothesisRefiner(photo, prepared.part, prepared.refiner, prepared.verifier)
        if fit := refiner.best_fit(proposal.hypotheses, preset):
            attempts[number] = Attempt(prepared.obj_id, refiner, fit, proposal.camera, proposal.ranking)

    def candidates(fits: list[Fit]) -> list[Candidate]:
        by_number = dict(zip(attempts, fits, strict=True))
        return [
            Candidate(each.detection, each.template, by_number.get(n)) for n, each in enumerate(proposals)
        ]

    alone, together = resolve_scene(list(attempts.values()), preset, searched, table)
    return Scene(candidates(alone), None if together == alone else candidates(together))


def observe(
    photo: Photo,
    parts: Parts,
    settings: PoseSettings,
    request: Request,
    scene: Scene[Candidate],
    failures: list[Outcome],
) -> Scene[Outcome]:
    """Each candidate's status, and all that a bound needs to know of it."""

    def judged(number: int, candidate: Candidate) -> Outcome:
        obj_id, box = candidate.detection.obj_id, candidate.detection.box
        if not (fit := candidate.fit):
            return Outcome(obj_id, Status.NO_POSE, NO_POSE, box)
        if request.searched:
            status, message = verdict(fit.score, settings.decline_below)
        else:
            posed = box_around(photo.camera.pixels(fit.pose.apply(fit.points)))
            status, message = verdict_in_box(fit.score, settings.decline_below, box, posed)
        return Outcome(
            obj_id, status, message, box, fit.observed(photo.camera.K), {}, number, candidate.template
        )

    def measured(outcome: Outcome, candidates: list[Candidate]) -> Outcome:
        if outcome.crop is None or not (fit := candidates[outcome.crop].fit):
            return outcome
        prepared = parts[outcome.obj_id]
        if request.with_keypoints:
            offered = request.offered.get(outcome.obj_id, [])
            seen = find_keypoints(photo, prepared, fit, settings.keypoints, offered)
            outcome = replace(outcome, observation=fit.observed(photo.camera.K, prepared.keypoints, seen))
        return replace(outcome, appearance=appearance(photo, prepared.part, fit.pose))

    def outcomes(candidates: list[Candidate]) -> list[Outcome]:
        found = [judged(*each) for each in enumerate(candidates)]
        if request.searched:
            found = of_search(found, parts, request.expected)
        else:
            found = with_unboxed(found + failures, request.expected)
        return in_order(measured(each, candidates) for each in found)

    return Scene(outcomes(scene.alone), outcomes(scene.together) if scene.together else None)


def join(
    views: Sequence[View], parts: Parts, decline_below: float, scenes: Sequence[Scene[Outcome]]
) -> list[Outcome]:
    """One pose for each copy from all `views` and their own results, in the first view's frame."""
    outcomes = []
    for obj_id, prepared in parts.items():
        starts = [
            [
                seen.pose
                for each in scene.alone
                if each.obj_id == obj_id and each.status != Status.NOT_FOUND and (seen := each.observation)
            ]
            for scene in scenes
        ]
        own = []
        for joint in joint_fits(views, prepared.part, starts):
            seen = joint.observed(views)
            agreed = joint.agreeing > 1
            status = verdict(seen.score, decline_below) if agreed else (Status.VIEWS_DISAGREE, DISAGREEMENT)
            own.append(
                Outcome(obj_id, *status, None, seen, appearance(views[0].photo, prepared.part, seen.pose))
            )
        outcomes += own or [Outcome(obj_id, Status.NOT_FOUND, NOT_FOUND)]
    return in_order(outcomes)
