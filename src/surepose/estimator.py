"""The Python API: meshes and a photo in, poses and bounds out."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from surepose.arguments import File, as_pose, checked_box, object_settings
from surepose.calibration.bounder import Bounder
from surepose.calibration.calibration import Calibration
from surepose.calibration.cameras import CameraRecord
from surepose.calibration.drift import MOST_PHOTOS, Signals, drift, signals_of
from surepose.calibration.estimate import ORIGINS, Estimate, Origin
from surepose.calibration.fingerprint import check_version, settings_of
from surepose.calibration.teamwork import teamwork_of
from surepose.errors import InputError
from surepose.geometry.crops import Photo
from surepose.geometry.poses import Array, Pose
from surepose.pose.detection.boxes import Boxes, detections_in
from surepose.pose.engine import join
from surepose.pose.multiview.view import View
from surepose.pose.records import Detection, Outcome
from surepose.preparation import engine_for
from surepose.settings.estimation import BoundSettings
from surepose.settings.run import WORKFLOW_ONLY, Settings
from surepose.status import Status
from surepose.threads import serial_numpy

Meshes = File | Mapping[str, Any] | Sequence[File | Mapping[str, Any]]
Limits = Mapping[str, float] | Sequence[float]  # some of a bound's five limits, or degrees and mm


class Estimator:
    """One part or several, prepared once. A part is a mesh file, or the keys of one of `dataset.objects`.

    `settings` are keys of the config file, such as `preset` or `epsilon`. What is not given follows the
    calibration, so that its promise applies.
    """

    def __init__(
        self,
        mesh: Meshes,
        units: str | None = None,
        *,
        calibration: File | Calibration | None = None,
        symmetries: str | dict[str, Any] | None = None,
        point: Sequence[float] | None = None,
        **settings: Any,
    ):
        if unused := [key for key in settings if key in WORKFLOW_ONLY]:
            raise InputError(f"`{unused[0]}` is a setting of `surepose run` alone. Leave it out here.")
        self.calibration: Calibration | None = None
        if calibration:
            self.calibration = (
                calibration if isinstance(calibration, Calibration) else Calibration.load(calibration)
            )
            check_version(self.calibration)
        inherited = settings_of(self.calibration) if self.calibration else {}
        self.settings = Settings.checked({"methods": "pose"}, inherited, settings)
        self.engine = engine_for(
            object_settings(mesh, units, symmetries, point), self.settings, self.calibration
        )
        self.parts = {name: self.engine.parts[obj_id].part for name, obj_id in self.engine.ids.items()}
        self.part = next(iter(self.parts.values()))
        entries = [each.entry for each in self.engine.parts.values()]
        self._teamwork = teamwork_of(entries, self.settings.together, self.calibration)
        self._signals: deque[Signals] = deque(maxlen=MOST_PHOTOS)
        self._drift: str | None = None

    def estimate(
        self,
        photo: Photo,
        box: Sequence[float] | None = None,
        mask: File | Array | None = None,
        *,
        boxes: Boxes | None = None,
        epsilon: float | None = None,
        method: str | None = None,
        tolerance: Limits | None = None,
        camera_pose: File | Pose | None = None,
    ) -> list[Estimate]:
        """The best first, and at least one for each part. With no box or mask, all copies are searched for.

        `box` is x, y, width, height, and each part is tried in it. `boxes` has each part's own, by its name.
        """
        settings = self._asked(epsilon=epsilon, methods=method, tolerance=tolerance)
        to_robot = None if camera_pose is None else as_pose(camera_pose)
        detections = self._in_box(photo, box, mask)
        # One box shows no table, so its poses are bounded as those of parts alone are.
        table = self._teamwork.table if detections is None else []
        if boxes is not None:
            if detections is not None:
                raise InputError("`boxes` came with a box or a mask. Give one.")
            detections = detections_in(boxes, self.engine.ids)
        origin = self._checked([photo], detections is None, table, settings)
        scene = self.engine.estimate(
            photo,
            detections,
            table=table,
            expected=None if detections is None else dict.fromkeys(self.engine.parts, 1),
            with_keypoints=settings.methods != ["pose"],
        )
        return self._estimates(scene.final, origin, settings, to_robot)

    def estimate_views(
        self,
        photos: Sequence[Photo],
        camera_poses: Sequence[File | Pose],
        boxes: Sequence[Sequence[float]] | None = None,
        *,
        epsilon: float | None = None,
        tolerance: Limits | None = None,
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
        settings = self._asked(epsilon=epsilon, methods="pose", tolerance=tolerance)
        detections = [self._in_box(photo, box, None) for photo, box in zip(photos, wanted)]
        views = [View(photo, as_pose(pose)) for photo, pose in zip(photos, camera_poses)]
        origin = self._checked(photos, boxes is None, [], settings)
        scenes = [self.engine.estimate(photo, own, table=[]) for photo, own in zip(photos, detections)]
        with serial_numpy():
            outcomes = join(views, self.engine.parts, self.settings.decline_below, scenes)
        return self._estimates(outcomes, origin, settings, views[0].camera_pose)

    def drift(self) -> str | None:
        """How the photos estimated since the last call are unlike the calibration's, if they plainly are.

        After such an answer, bounds have the status `drifted` until further photos pass this check.
        """
        signals, self._signals = list(self._signals), deque(maxlen=MOST_PHOTOS)
        if not (self.calibration and signals):
            return None
        self._drift = drift(self.calibration.signals, signals)
        return self._drift

    def _asked(self, **given: Any) -> BoundSettings:
        own = self.settings.subset(BoundSettings)
        return BoundSettings.checked(own | {key: value for key, value in given.items() if value is not None})

    def _in_box(
        self, photo: Photo, box: Sequence[float] | None, mask: File | Array | None
    ) -> list[Detection] | None:
        given = checked_box(photo, box, mask)
        return None if given is None else [Detection(obj_id, given) for obj_id in self.engine.parts]

    def _checked(
        self, photos: Sequence[Photo], searched: bool, table: list[int], settings: BoundSettings
    ) -> Origin:
        cameras = [CameraRecord.of(photo.camera, photo.image) for photo in photos]
        if self.calibration:
            self.calibration.check(self.engine, searched, cameras, settings.methods)
        return Origin(self.engine, cameras, searched, table, self._drift)

    def _estimates(
        self, outcomes: list[Outcome], origin: Origin, settings: BoundSettings, to_robot: Pose | None
    ) -> list[Estimate]:
        bounders = (self.calibration or Calibration({}, {}, {})).bounders(self.engine, origin.table, settings)
        names = {obj_id: each.own.name for obj_id, each in bounders.items() if each.own}
        self._signals += filter(None, [signals_of(outcomes, names)])
        estimates = [self._estimate(each, origin, bounders[each.obj_id], to_robot) for each in outcomes]
        ORIGINS.update(dict.fromkeys(estimates, origin))
        return sorted(
            estimates, key=lambda each: (each.status != Status.OK, -(each.score or 0), not each.pose)
        )

    def _estimate(
        self, outcome: Outcome, origin: Origin, bounder: Bounder, to_robot: Pose | None
    ) -> Estimate:
        settings, seen = bounder.settings, outcome.observation
        bounds = tuple(
            bounder.bound(outcome, method, epsilon, origin.drift)
            for method in settings.methods
            for epsilon in sorted(settings.epsilon)
        )
        lead, pose = bounds[0], bounder.part.to_file_frame(seen.pose) if seen else None
        note = self._teamwork.note if seen and seen.views == 1 and len(self.parts) > 1 else ""
        return Estimate(
            lead.status if self.calibration else outcome.status,
            f"{lead.message} {note}".strip(),
            seen.score if seen else None,
            pose,
            to_robot @ pose if to_robot and pose else None,
            lead if lead.status == Status.OK else None,
            self.engine.parts[outcome.obj_id].entry["name"],
            bounder.meets_tolerance(lead),
            bounds,
            outcome,
        )
