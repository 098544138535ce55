"""Stage: one pose for each part in each of a batch's groups of views."""

from pathlib import Path

import numpy as np

from surepose.cache.records import save_records
from surepose.geometry.poses import Pose
from surepose.io.dataset import GroupEntry, ObjectEntry
from surepose.io.photos import open_photo, photo_id
from surepose.pose.engine import join
from surepose.pose.multiview.view import View
from surepose.pose.onboarding.prepared import prepared_parts
from surepose.pose.records import Outcome, Scene
from surepose.settings.estimation import PoseSettings
from surepose.stages.shards import Observed, observed


def join_views(
    observations: list[Path],
    joint: Path,
    groups: list[GroupEntry],
    objects: list[ObjectEntry],
    settings: PoseSettings,
) -> None:
    """Each group is recorded as if it were its first photo, so that it is calibrated and checked like one."""
    parts = prepared_parts(objects, settings)
    by_id = {photo.info.id: photo for photo in observed(observations)}

    def joined(group: GroupEntry) -> Observed:
        own = [by_id[photo_id(entry)] for entry in group["photos"]]
        if lost := [each.info.failures[0] for each in own if not each.info.camera]:
            return own[0].then(Scene([Outcome(obj_id, lost[0].status, lost[0].message) for obj_id in parts]))
        views = [
            View(open_photo(entry), Pose.from_matrix(np.array(matrix)))
            for entry, matrix in zip(group["photos"], group["camera_poses"])
        ]
        return own[0].then(Scene(join(views, parts, settings.decline_below, [each.work for each in own])))

    save_records(joint, map(joined, groups))
