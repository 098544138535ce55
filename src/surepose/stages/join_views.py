"""Stage: one pose for each part in each of a batch's groups of views."""

import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np

from surepose.cache.store import Record, Store, save
from surepose.errors import InputError
from surepose.geometry.poses import Pose
from surepose.io.dataset import GroupEntry, ObjectEntry
from surepose.io.photos import open_photo, photo_key
from surepose.mesh.part import Part
from surepose.pose.multiview.joint import DISAGREEMENT, joint_fits
from surepose.pose.multiview.view import View
from surepose.pose.onboarding.parts import part_of
from surepose.stages.observed import Outcome, observed_photos, outcomes_alone

log = logging.getLogger(__name__)


def join_views(
    observations: list[Path],
    joint: Path,
    groups: list[GroupEntry],
    objects: list[ObjectEntry],
    store: str | None,
) -> None:
    """Each group is recorded as if it were its first photo, so that it is calibrated and checked like one."""
    parts = {entry["obj_id"]: part_of(Store(store), entry) for entry in objects}
    outcomes = {photo_id: outcomes_alone(photo) for photo_id, photo, _ in observed_photos(observations)}
    records = {}
    for group in groups:
        found = [outcomes[photo["scene_id"], photo["im_id"]] for photo in group["photos"]]
        detections: list[Record]
        try:
            views = [
                View(open_photo(photo), Pose.from_matrix(np.array(matrix)))
                for photo, matrix in zip(group["photos"], group["camera_poses"])
            ]
        except InputError as error:
            log.warning("%s", error)
            detections = [
                {"obj_id": each, "status": "unreadable_photo", "message": str(error)} for each in parts
            ]
        else:
            detections = [
                row for obj_id, part in parts.items() for row in _joined(views, obj_id, part, found)
            ]
        records[photo_key(group["photos"][0])] = {
            "detections": dict(zip(map(str, range(len(detections))), detections))
        }
    save(joint, records)


def _joined(views: list[View], obj_id: int, part: Part, found: list[list[Outcome]]) -> list[Record]:
    poses = [
        [
            seen.pose
            for each in own
            if (each.obj_id, each.status) == (obj_id, "ok") and (seen := each.observation)
        ]
        for own in found
    ]
    return [
        {"obj_id": obj_id, "observation": asdict(joint.observed(views))}
        | ({"status": "ok"} if joint.agreeing > 1 else {"status": "views_disagree", "message": DISAGREEMENT})
        for joint in joint_fits(views, part, poses)
    ] or [{"obj_id": obj_id, "status": "not_found"}]
