"""Stage: views.csv, with each group's poses in the world's frame, their bounds, and whether those held."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from surepose.cache.store import Record
from surepose.calibration.bounder import bounders_of
from surepose.calibration.file import CalibrationFile
from surepose.evaluation.bound_checks import matched
from surepose.geometry.poses import Pose
from surepose.io.bop.truth import read_truth
from surepose.io.dataset import GroupEntry, ObjectEntry
from surepose.io.tables import FORMS, form_cells, pose_cells, write_table
from surepose.settings.estimation import BoundSettings
from surepose.stages.drift import Verdict
from surepose.stages.shards import final_outcomes, photos_with_role
from surepose.status import Status
from surepose.uncertainty.bounds import Bound
from surepose.uncertainty.pose_bound import Limits, nearest_twins_error, twin_errors

COLUMNS = [
    *("group", "scene_id", "im_id", "photo", "views", "obj_id", "name", "instance", "score", "epsilon"),
    *("status", "R", "t", *Limits._fields, "within_tolerance", "calibrated_on", "message", *FORMS),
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
    settings: BoundSettings,
    store: str | None,
    joints: list[Path] | None = None,
) -> None:
    bounders = bounders_of(CalibrationFile.load(calibration), objects, settings, False, store)
    names, test = {entry["obj_id"]: entry["name"] for entry in objects}, photos_with_role(split, "test")
    truth, verdict, rows = read_truth(labels), Verdict.read(drift), []
    for group, (ids, outcomes) in zip(groups, final_outcomes(joints or []), strict=True):
        to_world = Pose.from_matrix(np.array(group["camera_poses"][0]))
        true_poses = (
            {o: pose for o, _, pose in matched(bounders, outcomes, truth[ids])} if ids in truth else {}
        )
        for outcome in outcomes:
            seen, bounder = outcome.observation, bounders[outcome.obj_id]
            row: Record = dict(zip(("scene_id", "im_id"), ids)) | {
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
            for epsilon in settings.epsilon:
                if outcome.accepted and ids not in test:
                    bound = Bound("pose", epsilon, Status.CALIBRATES, CALIBRATES)
                else:
                    bound = bounder.bound(outcome, "pose", epsilon, verdict.on(ids))
                rows.append(row | asdict(bound) | {"within_tolerance": bounder.meets_tolerance(bound)})
                if bound.status == Status.OK and outcome in true_poses:
                    rows[-1]["covered"] = errors is not None and bound.holds(errors)
    write_table(table, pd.DataFrame(rows, columns=COLUMNS))
