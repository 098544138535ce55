"""Stage: gather the shards into poses.csv, and into detections.csv with a row for every box and target."""

from pathlib import Path

import numpy as np
import pandas as pd

from surepose.cache.store import Store
from surepose.geometry.poses import Pose
from surepose.io.bop.syntax import spaced
from surepose.io.cameras.poses import read_pose
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.tables import FORMS, POSE_COLUMNS, form_cells, pose_cells, write_table
from surepose.pose.onboarding.parts import part_of
from surepose.stages.shards import observed

COLUMNS = [
    "scene_id",
    "im_id",
    "photo",
    "obj_id",
    "name",
    "instance",
    "status",
    "message",
    "box",
    "score",
    "R",
    "t",
]


def collect_poses(
    observations: list[Path],
    poses: Path,
    detections: Path,
    objects: list[ObjectEntry],
    photos: list[PhotoEntry],
    camera_pose: str | None,
    store: str | None,
) -> None:
    parts = {entry["obj_id"]: part_of(Store(store), entry) for entry in objects}
    names = {entry["obj_id"]: entry["name"] for entry in objects}
    files = {(entry["scene_id"], entry["im_id"]): Path(entry["path"]).name for entry in photos}
    frames = {"": Pose.from_matrix(np.eye(4))} | (
        {"robot_": read_pose(Path(camera_pose))} if camera_pose else {}
    )
    rows = []
    for photo in observed(observations):
        scene_id, im_id = photo.info.id
        for outcome in photo.work.final:
            row = {
                "scene_id": scene_id,
                "im_id": im_id,
                "photo": files[scene_id, im_id],
                "name": names[outcome.obj_id],
                "time": photo.seconds,
                **vars(outcome),
                "box": spaced(outcome.box or []),
            }
            if outcome.observation:
                pose = parts[outcome.obj_id].to_file_frame(outcome.observation.pose)
                row |= {"score": outcome.observation.score, **pose_cells(pose)}
                for prefix, frame in frames.items():
                    row |= form_cells(frame @ pose, prefix)
            rows.append(row)
    write_table(poses, pd.DataFrame([row for row in rows if "R" in row], columns=POSE_COLUMNS))
    write_table(
        detections, pd.DataFrame(rows, columns=COLUMNS + [p + name for p in frames for name in FORMS])
    )
