"""Stage: views.csv, with each group's poses in the world's frame, their bounds, and whether those held."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from surepose.cache.store import Record, Store
from surepose.calibration.bounder import bounders_of
from surepose.geometry.poses import Pose
from surepose.io.bop.truth import read_truth
from surepose.io.dataset import GroupEntry, ObjectEntry
from surepose.io.documents import read_json
from surepose.io.tables import FORMS, form_cells, pose_cells, write_table
from surepose.stages.bounds import marked
from surepose.stages.calibrate import accepted_with_truth
from surepose.stages.observed import observed_photos, photos_with_role
from surepose.uncertainty.bounds import Bound
from surepose.uncertainty.pose_bound import Limits, nearest_twins_error, twin_errors

COLUMNS = [
    *(
        "group",
        "scene_id",
        "im_id",
        "photo",
        "views",
        "obj_id",
        "name",
        "instance",
        "score",
        "epsilon",
        "status",
    ),
    *("R", "t", *Limits._fields, "within_tolerance", "calibrated_on", "message", *FORMS),
    *("covered", "true_rotation_deg", "true_translation_mm"),
]
CALIBRATES = "This group is one of the calibration's."


def collect_views(
    calibration: Path,
    split: Path,
    drift: Path,
    table: Path,
    groups: list[GroupEntry],
    objects: list[ObjectEntry],
    labels: dict[int, str],
    config: Record,
    store: str | None,
    joints: list[Path] | None = None,
) -> None:
    bounders, truth = bounders_of(calibration, objects, config, Store(store)), read_truth(labels)
    names, test = {entry["obj_id"]: entry["name"] for entry in objects}, photos_with_role(split, "test")
    rows = []
    for group, (photo_id, _, outcomes) in zip(groups, observed_photos(joints or []), strict=True):
        to_world = Pose.from_matrix(np.array(group["camera_poses"][0]))
        true_poses = {
            outcome: pose
            for obj_id, each in (bounders if photo_id in truth else {}).items()
            for outcome, _, pose in accepted_with_truth(
                each.part, obj_id, outcomes, truth[photo_id], config["decline_below"]
            )
        }
        for outcome in outcomes:
            seen, bounder = outcome.observation, bounders[outcome.obj_id]
            row: Record = dict(zip(("scene_id", "im_id"), photo_id)) | {
                "group": group["name"],
                "photo": " | ".join(Path(photo["path"]).name for photo in group["photos"]),
                "views": len(group["photos"]),
                "obj_id": outcome.obj_id,
                "name": names[outcome.obj_id],
                "instance": outcome.instance,
            }
            errors = None
            if seen:
                pose = to_world @ bounder.part.to_file_frame(seen.pose)
                row |= {"score": seen.score, **pose_cells(pose), **form_cells(pose)}
                if true_pose := true_poses.get(outcome):
                    errors = twin_errors(bounder.part, seen.pose, true_pose)
                    row["true_rotation_deg"], row["true_translation_mm"] = nearest_twins_error(errors)
            for epsilon in config["epsilon"]:
                if seen is None or outcome.status != "ok":
                    bound = Bound("pose", epsilon, outcome.status, outcome.message)
                elif photo_id not in test:
                    bound = Bound("pose", epsilon, "calibrates", CALIBRATES)
                else:
                    bound = bounder.bound(seen, "pose", epsilon)
                rows.append(row | asdict(bound))
                if tolerance := config.get("tolerance"):
                    rows[-1]["within_tolerance"] = bound.meets(tolerance)
                if bound.status == "ok" and outcome in true_poses:
                    rows[-1]["covered"] = errors is not None and bound.holds(errors)
    write_table(table, marked(pd.DataFrame(rows, columns=COLUMNS), read_json(drift)))
