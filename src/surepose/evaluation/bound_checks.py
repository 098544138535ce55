"""Whether bounds held, against the ground truth."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from surepose.calibration.bounder import Bounder
from surepose.calibration.samples import with_truth
from surepose.evaluation.recall import KEYS, Model, score_targets
from surepose.evaluation.summaries import accuracy_by_object
from surepose.geometry.poses import Pose
from surepose.io.bop.truth import Instance, PhotoId
from surepose.io.dataset import PhotoEntry
from surepose.mesh.part import Part
from surepose.pose.records import Outcome
from surepose.status import Status
from surepose.uncertainty.bounds import Bound, can_score, score
from surepose.uncertainty.observation import Observation
from surepose.uncertainty.pose_bound import Limits, nearest_twins_error, twin_errors

CHECK_COLUMNS = ["matched", "covered", "in_set", "true_rotation_deg", "true_translation_mm"]
Outcomes = Iterable[tuple[PhotoId, list[Outcome]]]


def true_poses(part: Part, obj_id: int, instances: Iterable[Instance]) -> list[Pose]:
    return [part.from_file_frame(each.rigid_pose) for each in instances if each.obj_id == obj_id]


def matched(
    bounders: Mapping[int, Bounder], outcomes: Sequence[Outcome], instances: Sequence[Instance]
) -> Iterator[tuple[Outcome, Observation, Pose | None]]:
    """One photo's accepted poses, each with its true pose, if it has one."""
    for obj_id, bounder in bounders.items():
        own = (each for each in outcomes if each.obj_id == obj_id)
        yield from with_truth(bounder.part, own, true_poses(bounder.part, obj_id, instances))


def checked(
    rows: pd.DataFrame,
    photos: Outcomes,
    truth: dict[PhotoId, list[Instance]],
    bounders: Mapping[int, Bounder],
) -> pd.DataFrame:
    """The limits are checked as they were written, with nothing of the calibration's arithmetic."""
    by_detection, checks = rows.groupby([*KEYS, "instance"]).groups, {}
    for ids, outcomes in photos:
        for outcome, seen, pose in matched(bounders, outcomes, truth.get(ids, [])):
            bounder = bounders[outcome.obj_id]
            errors = twin_errors(bounder.part, seen.pose, pose) if pose else None
            for index in by_detection.get((*ids, outcome.obj_id, outcome.instance), []):
                row = rows.loc[index]
                stated = Bound(row.method, row.epsilon, row.status, **row[list(Limits._fields)].dropna())
                check = {
                    "matched": errors is not None,
                    "covered": errors is not None and stated.holds(errors),
                }
                threshold = bounder.threshold(row.method, row.epsilon)
                if threshold.status == Status.OK and can_score(seen, row.method):
                    check["in_set"] = score(bounder.part, seen, row.method, pose) <= threshold.value
                if errors is not None:
                    check["true_rotation_deg"], check["true_translation_mm"] = nearest_twins_error(errors)
                checks[index] = check
    return rows.join(pd.DataFrame(checks.values(), list(checks), CHECK_COLUMNS))


def success_of_averages(
    rows: pd.DataFrame,
    targets: pd.DataFrame,
    photos: list[PhotoEntry],
    truth: dict[PhotoId, list[Instance]],
    models: dict[int, Model],
) -> pd.DataFrame:
    """Yang and Pavone's measure: the share of targets within 5 px."""
    refined = accuracy_by_object(targets)
    table = refined[["obj_id", "targets"]].assign(refined_pose=refined.projection_5px)
    for (method, epsilon), group in rows.dropna(subset="average_R").groupby(["method", "epsilon"]):
        averaged = score_targets(group.assign(R=group.average_R, t=group.average_t), photos, truth, models)
        table[f"{method}_{epsilon:g}"] = accuracy_by_object(averaged).projection_5px
    return table
