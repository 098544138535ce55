"""The public calibration: it fits, saves, loads and bounds."""

import itertools
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from surepose.calibration.bounder import Bounder
from surepose.calibration.cameras import CameraRecord
from surepose.calibration.estimate import ORIGINS, Estimate
from surepose.calibration.file import AGGREGATOR_FILE, CalibrationFile, trained_file
from surepose.calibration.fingerprint import (
    GIVEN_BOX,
    boxes_digests,
    check_cameras,
    check_fingerprint,
    check_objects,
    find_object,
    fingerprint,
    refusal,
)
from surepose.calibration.fitting import LabelledScene, fitted
from surepose.calibration.teamwork import teamwork_of
from surepose.errors import InputError
from surepose.geometry.crops import Photo
from surepose.geometry.poses import Pose
from surepose.io.bop.labels import LabelPrecision
from surepose.io.digests import digest, file_digest
from surepose.io.files import replacing
from surepose.pose.detection.boxes import Boxes, by_id, detections_in
from surepose.pose.engine import Engine, join
from surepose.pose.multiview.view import View
from surepose.pose.records import Scene
from surepose.settings.estimation import BoundSettings
from surepose.threads import serial_numpy
from surepose.uncertainty.bounds import Bound


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    photo: Photo
    poses: Mapping[str, Sequence[Pose]]  # of every copy, by the part's name: mesh file to camera, in mm
    boxes: Boxes | None = None  # from the source that will be used afterwards; None for the search
    placement: str = "1"  # photos of one still arrangement share it
    camera_pose: Pose | None = None  # camera to world, in a group of views


class HasEngine(Protocol):
    engine: Engine


class Calibration(CalibrationFile):
    @classmethod
    def fit(
        cls,
        estimator: HasEngine,
        photos: Iterable[LabelledPhoto | Sequence[LabelledPhoto]],
        *,
        box_source: str = GIVEN_BOX,
        precision: Mapping[int, LabelPrecision] | None = None,
    ) -> "Calibration":
        """For the estimator's parts and settings. A list among `photos` is a group of views."""
        engine, groups = (
            estimator.engine,
            ([each] if isinstance(each, LabelledPhoto) else each for each in photos),
        )
        if not (first := next(groups, None)):
            raise InputError("There are no labelled photos to calibrate on.")
        searched = first[0].boxes is None
        scenes = (
            each for group in itertools.chain([first], groups) for each in _run(engine, group, searched)
        )
        made = fitted(
            engine.parts, engine.settings, "detect" if searched else box_source, scenes, precision or {}
        )
        weights = {trained_file(str(n)): each.trained_file for n, each in engine.parts.items()}
        weights[AGGREGATOR_FILE] = next(iter(engine.parts.values())).aggregator
        return cls(**vars(replace(made, weights={name: path for name, path in weights.items() if path})))

    def save(self, path: str | PathLike[str]) -> None:
        """With any trained weights beside it. Those of another calibration are not overwritten."""
        copies = {Path(path).parent / name: self.weights_file(name) for name in self.weights_needed}
        for copy, source in copies.items():
            if copy.exists() and file_digest(copy) != file_digest(source):
                raise InputError(f"{copy}: holds other weights. Save the calibration into another folder.")
        for copy in (copy for copy in copies if not copy.exists()):
            with replacing(copy) as draft:
                shutil.copyfile(copies[copy], draft)
        super().save(path)

    def bound(
        self, estimate: Estimate, epsilon: float = 0.1, method: str = "pose", confidence: float | None = 0.9
    ) -> Bound:
        """For an estimate that was made with this calibration or without one."""
        if not ((origin := ORIGINS.get(estimate)) and estimate.outcome):
            raise InputError("Only an estimate that an Estimator gave in this process can be bounded.")
        settings = BoundSettings.checked({"epsilon": epsilon, "methods": method, "confidence": confidence})
        engine = origin.engine
        check_objects(self, engine.parts)
        self.check(engine, origin.searched, origin.cameras, settings.methods)
        return self.bounders(engine, origin.table, settings)[estimate.outcome.obj_id].bound(
            estimate.outcome, settings.methods[0], settings.epsilon[0], origin.drift
        )

    def check(
        self, engine: Engine, searched: bool, cameras: Iterable[CameraRecord], methods: Sequence[str]
    ) -> None:
        """Refuse a call that the calibration does not apply to."""
        current = engine_fingerprint(engine) | {"box source": "detect" if searched else GIVEN_BOX}
        if set(methods) == {"pose"}:
            del current["keypoint source"]
        check_fingerprint(self, current)
        check_cameras(self, cameras)

    def bounders(self, engine: Engine, table: Sequence[int], settings: BoundSettings) -> dict[int, Bounder]:
        """For poses that were made with the parts in `table` showing the table."""
        entries = [each.entry for each in engine.parts.values()]
        if table and list(table) != teamwork_of(entries, True, self).table:
            raise refusal(self, ["other parts showed the table. Give the Estimator this calibration"])
        return {
            obj_id: Bounder(each.part, self, find_object(self, each.entry, each.part), settings, bool(table))
            for obj_id, each in engine.parts.items()
        }


_fingerprints: WeakKeyDictionary[Engine, dict[str, Any]] = WeakKeyDictionary()


def engine_fingerprint(engine: Engine) -> dict[str, Any]:
    """Remembered, since it digests the weights."""
    if engine not in _fingerprints:
        _fingerprints[engine] = fingerprint(engine.parts, engine.settings, None)
    return _fingerprints[engine]


def _run(engine: Engine, group: Sequence[LabelledPhoto], searched: bool) -> Iterator[LabelledScene]:
    labelled = []
    for each in group:
        if (each.boxes is None) != searched:
            raise InputError("Some labelled photos have boxes and some have none. Give all of one kind.")
        detections = None if each.boxes is None else detections_in(each.boxes, engine.ids)
        labelled.append(
            LabelledScene(
                engine.estimate(each.photo, detections, with_keypoints=True),
                by_id(each.poses, engine.ids),
                digest(each.photo.image),
                CameraRecord.of(each.photo.camera, each.photo.image),
                str(each.placement),
                boxes_digests(detections or [], engine.parts),
            )
        )
    yield from labelled
    if len(group) > 1:
        views = [View(each.photo, each.camera_pose) for each in group if each.camera_pose]
        if len(views) < len(group):
            raise InputError("Each photo in a group of views needs its `camera_pose`.")
        with serial_numpy():
            joint = join(
                views, engine.parts, engine.settings.decline_below, [each.scene for each in labelled]
            )
        yield replace(labelled[0], scene=Scene(joint), views=len(views))
