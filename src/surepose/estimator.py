"""The Python API: a mesh and a photo in, poses and bounds out."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surepose.arguments import File, as_pose, check_request
from surepose.cache.store import Record, Store
from surepose.calibration.bounder import Bounder
from surepose.calibration.drift import MOST_PHOTOS, Signals, drift, far_outside
from surepose.calibration.file import Calibration, ObjectCalibration, read_calibration
from surepose.calibration.fingerprint import (
    KEYPOINT_SOURCES,
    check_fingerprint,
    check_object,
    find_object,
    fingerprint,
    same_numbers,
    settings_of,
)
from surepose.errors import InputError
from surepose.estimate import Estimate
from surepose.geometry.crops import Box, Photo
from surepose.geometry.poses import Array, Pose
from surepose.io.config import defaults
from surepose.io.dataset import ObjectEntry, object_entry
from surepose.mesh.symmetries import Symmetries
from surepose.pose.appearance import object_signals, photo_signals
from surepose.pose.coarse.propose import propose_in_box
from surepose.pose.detection.boxes import REASONS
from surepose.pose.detection.search import detect
from surepose.pose.multiview.joint import DISAGREEMENT, joint_fits
from surepose.pose.multiview.view import View
from surepose.pose.onboarding.parts import part_of
from surepose.pose.onboarding.prepared import Preparer
from surepose.pose.presets import PRESETS
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.heatmaps import keypoints_of
from surepose.pose.refinement.hypotheses import HypothesisRefiner
from surepose.pose.trained import read_trained
from surepose.pose.verification.found import evidence, found_among
from surepose.threads import serial_numpy
from surepose.uncertainty.observation import Observation

GIVEN_BOX = "a given box"


class Estimator:
    """One part, prepared once. `settings` are keys of the config file, such as `preset` or `confidence`.

    What is not given follows the calibration, so that its promise applies.
    """

    def __init__(
        self,
        mesh: File,
        units: str | None = None,
        *,
        calibration: File | None = None,
        symmetries: str | dict[str, Any] | None = None,
        point: Sequence[float] | None = None,
        **settings: Any,
    ):
        self._path = Path(calibration or "")
        self._calibration = read_calibration(self._path) if calibration else None
        self._signals: deque[Signals] = deque(maxlen=MOST_PHOTOS)
        given = {
            "mesh": str(mesh),
            "units": units,
            "symmetries": symmetries,
            "point": None if point is None else list(map(float, point)),
        }
        dataset = {
            "objects": [{key: value for key, value in given.items() if value is not None}],
            "camera": ".",
            "images": ".",
        }
        inherited = settings_of(self._path, self._calibration) if self._calibration else {}
        self._config = config = defaults(inherited, settings | {"dataset": dataset})
        store, item = Store(config.get("store")), config["dataset"]["objects"][0]
        entry = object_entry(
            1, Path(mesh).stem, Path(mesh), item.get("units"), item["symmetries"], item.get("point")
        )

        made_with = self._calibration and find_object(
            self._path, self._calibration, entry, part_of(store, entry)
        )
        if made_with:
            entry = _following(made_with, entry, store, given)
            check_object(self._path, made_with, part_of(store, entry), None)
        weights = config["aggregator"].get("weights")
        preparer = Preparer(store, config["templates"], config["features"], weights and Path(weights))
        self._prepared = preparer.prepare(entry)
        self.part = self._prepared.part
        self._bounder = Bounder(
            self.part, made_with or None, bool(self._calibration and self._calibration.objects), config
        )
        if self._calibration:
            current = fingerprint(store, config, "", {self._prepared.templates.renderer}, preparer.aggregator)
            del current["box source"], current["keypoint source"]  # these depend on each call
            check_fingerprint(self._path, self._calibration, current)
        if config["preset"] == "trained":
            from surepose.training.weights import trained_weights

            file = trained_weights(self._prepared, entry, config, self._path if calibration else None)
            self._prepared = replace(self._prepared, trained=read_trained(file))

    def estimate(
        self,
        photo: Photo,
        box: Sequence[float] | None = None,
        mask: File | Array | None = None,
        *,
        epsilon: float = 0.1,
        method: str = "pose",
        camera_pose: File | Pose | None = None,
    ) -> list[Estimate]:
        """The best first, never empty. With no `box` (x, y, width, height) or mask, all copies are found."""
        given = check_request(photo, box, mask, epsilon, method)
        to_robot = None if camera_pose is None else as_pose(camera_pose)
        fits = self._found(photo, given, method)
        observations = [self._observed(fit, photo, method) for fit in fits]
        hint = self._watch(photo, observations)
        if not fits:
            status = "no_pose" if given else "not_found"
            return [Estimate(status, REASONS[status])]
        return [self._bounded(seen, epsilon, method, to_robot, hint) for seen in observations]

    def estimate_views(
        self,
        photos: Sequence[Photo],
        camera_poses: Sequence[File | Pose],
        boxes: Sequence[Sequence[float]] | None = None,
        *,
        epsilon: float = 0.1,
    ) -> list[Estimate]:
        """One estimate for each copy from all `photos` of a still scene, the best first, never empty.

        Each camera's pose leads from its frame to the world's. An estimate's `pose` is in the first
        camera's frame, and its `robot_pose` in the world's.
        """
        wanted: Sequence[Sequence[float] | None] = [None] * len(photos) if boxes is None else boxes
        if not 2 <= len(photos) == len(camera_poses) == len(wanted):
            raise InputError(
                f"{len(photos)} photos came with {len(camera_poses)} camera poses"
                + ("" if boxes is None else f" and {len(boxes)} boxes")
                + ". Give at least two photos, and one of each for every photo."
            )
        given = [check_request(photo, box, None, epsilon, "pose") for photo, box in zip(photos, wanted)]
        views = [View(photo, as_pose(pose)) for photo, pose in zip(photos, camera_poses)]
        found = [self._found(photo, box, "pose") for photo, box in zip(photos, given)]
        hint = self._watch(photos[0], [fit.observed(photos[0].camera.K) for fit in found[0]])
        estimates = []
        for joint in joint_fits(views, self.part, [[fit.pose for fit in fits] for fits in found]):
            estimate = self._bounded(joint.observed(views), epsilon, "pose", views[0].camera_pose, hint)
            if joint.agreeing < 2:
                estimate = replace(estimate, status="views_disagree", message=DISAGREEMENT, bound=None)
            estimates.append(estimate)
        status = "not_found" if boxes is None else "no_pose"
        return estimates or [Estimate(status, REASONS[status])]

    def drift(self) -> str | None:
        """How the photos estimated since the last call are unlike the calibration's, if they plainly are."""
        signals, self._signals = list(self._signals), deque(maxlen=MOST_PHOTOS)
        return drift(self._calibration.signals, signals) if self._calibration else None

    def guesses(self, photo: Photo, box: Box | None = None) -> list[Fit]:
        """A fit for `box` or for each box of the search, before any is confirmed."""
        with serial_numpy():
            boxes = [box] if box else detect(photo, self._prepared)
            return [fit for each in boxes if (fit := self._fit(photo, each))]

    def _found(self, photo: Photo, box: Box | None, method: str) -> list[Fit]:
        if self._calibration:
            _check_sources(self._path, self._calibration, box is not None, method, self._config)
        fits = self.guesses(photo, box)
        if box:
            return fits
        return [fits[index] for index in found_among(fits, [evidence(photo, self.part, fit) for fit in fits])]

    def _fit(self, photo: Photo, box: Box) -> Fit | None:
        prepared, preset = self._prepared, PRESETS[self._config["preset"]]
        hypotheses = propose_in_box(photo, prepared, box, preset).hypotheses
        return HypothesisRefiner(photo, self.part, prepared.refiner).best_fit(hypotheses, preset)

    def _observed(self, fit: Fit, photo: Photo, method: str) -> Observation:
        K, trained = photo.camera.K, self._prepared.trained
        if method == "pose" or not (made_with := self._bounder.calibration):
            return fit.observed(K)
        points = np.array(made_with.keypoints)
        if trained and self._config["keypoints"]["source"] == "head":
            seen = trained.keypoints_around(self._prepared.extractor, photo, fit.pose, self.part)
            return fit.observed(K, points, seen)
        return fit.observed(K, points, keypoints_of(self.part, fit, points, K))

    def _watch(self, photo: Photo, seen: list[Observation]) -> str:
        """Note the photo's signals for `drift`, and give a warning if they are far out."""
        if not (self._calibration and (made_with := self._bounder.calibration)):
            return ""
        self._signals.append(photo_signals(photo) | object_signals(made_with.name, seen))
        return far_outside(self._calibration.signals, self._signals[-1])

    def _bounded(
        self, seen: Observation, epsilon: float, method: str, to_robot: Pose | None, hint: str
    ) -> Estimate:
        bound, pose = self._bounder.bound(seen, method, epsilon), self.part.to_file_frame(seen.pose)
        return Estimate(
            bound.status if self._calibration else "ok",
            f"{bound.message} {hint}".strip(),
            seen.score,
            pose,
            to_robot and to_robot @ pose,
            bound if bound.status == "ok" else None,
        )


def _following(made_with: ObjectCalibration, entry: ObjectEntry, store: Store, given: Record) -> ObjectEntry:
    part, entry = part_of(store, entry), entry.copy()
    calibrated = Symmetries.from_bop(made_with.symmetries)
    if given["symmetries"] is None and not same_numbers(calibrated.transforms, part.symmetries.transforms):
        entry["symmetries"] = calibrated.seen_from(-part.centre).to_bop()
    if given["point"] is None:
        entry["point"] = (part.centre + made_with.point).tolist()
    return entry


def _check_sources(
    path: Path, calibration: Calibration, box_is_given: bool, method: str, config: Record
) -> None:
    """Where a given box comes from cannot be checked, beyond that it is not from our detector."""
    source = calibration.fingerprint["box source"]
    current = {"box source": (GIVEN_BOX if source == "detect" else source) if box_is_given else "detect"}
    if method != "pose":
        current["keypoint source"] = KEYPOINT_SOURCES[config["keypoints"]["source"]]
    check_fingerprint(path, calibration, current)
