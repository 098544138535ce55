"""Stage: score the poses and the bounds against the ground truth."""

from pathlib import Path

import pandas as pd

from surepose.cache.store import Record, Store
from surepose.calibration.bounder import Bounder, bounders_of
from surepose.calibration.file import Calibration, read_calibration
from surepose.evaluation.recall import KEYS, Model, models_of, score_targets
from surepose.evaluation.summaries import accuracy_by_object, accuracy_by_visibility, coverage_by_object
from surepose.io.bop.truth import Instance, PhotoId, read_truth
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.tables import read_table, write_table
from surepose.stages.calibrate import accepted_with_truth
from surepose.stages.observed import observed_photos, photos_with_role
from surepose.uncertainty.bounds import Bound, can_score, score
from surepose.uncertainty.pose_bound import Limits, nearest_twins_error, twin_errors

CHECK_COLUMNS = ["matched", "covered", "in_set", "true_rotation_deg", "true_translation_mm"]


def tabulate_accuracy(
    poses: Path,
    errors: Path,
    accuracy: Path,
    visibility: Path,
    objects: list[ObjectEntry],
    photos: list[PhotoEntry],
    labels: dict[int, str],
) -> None:
    targets = score_targets(read_table(poses), photos, read_truth(labels), models_of(objects))
    write_table(errors, targets)
    write_table(accuracy, accuracy_by_object(targets))
    write_table(visibility, accuracy_by_visibility(targets))


def tabulate_bounds(
    observations: list[Path],
    bounds: Path,
    calibration: Path,
    split: Path,
    errors: Path,
    checks: Path,
    coverage: Path,
    averages: Path,
    objects: list[ObjectEntry],
    photos: list[PhotoEntry],
    labels: dict[int, str],
    config: Record,
    store: str | None,
) -> None:
    calibrated, truth = read_calibration(calibration), read_truth(labels)
    bounders = bounders_of(calibration, objects, config, Store(store))
    test = _fair_test_photos(observations, calibrated, photos_with_role(split, "test") & truth.keys())
    rows, targets = (_on_photos(read_table(path), test) for path in (bounds, errors))
    checked = _checked(rows, observations, truth, bounders)
    write_table(
        checks,
        checked[[*KEYS, "instance", "method", "epsilon", "status", *Limits._fields[:2], *CHECK_COLUMNS]],
    )
    write_table(coverage, coverage_by_object(checked, targets))
    test_photos = [photo for photo in photos if (photo["scene_id"], photo["im_id"]) in test]
    write_table(averages, _success_of_averages(rows, targets, test_photos, truth, models_of(objects)))


def _fair_test_photos(observations: list[Path], calibration: Calibration, test: set[PhotoId]) -> set[PhotoId]:
    """An earlier run's calibration may have been made on some of this run's photos."""
    seen = {
        ids for ids, photo, _ in observed_photos(observations) if photo.get("digest") in calibration.photos
    }
    return test - seen


def _on_photos(table: pd.DataFrame, photos: set[PhotoId]) -> pd.DataFrame:
    return table.loc[[ids in photos for ids in zip(table.scene_id, table.im_id)]]


def _checked(
    rows: pd.DataFrame,
    observations: list[Path],
    truth: dict[PhotoId, list[Instance]],
    bounders: dict[int, Bounder],
) -> pd.DataFrame:
    """The limits are checked as they were written, with nothing of the calibration's arithmetic."""
    by_detection = rows.groupby([*KEYS, "instance"]).groups
    checks = {}
    for photo_id, _, outcomes in observed_photos(observations):
        for obj_id, bounder in bounders.items():
            part, limit = bounder.part, bounder.config["decline_below"]
            for outcome, seen, pose in accepted_with_truth(
                part, obj_id, outcomes, truth.get(photo_id, []), limit
            ):
                errors = twin_errors(part, seen.pose, pose) if pose else None
                for index in by_detection.get((*photo_id, obj_id, outcome.instance), []):
                    row = rows.loc[index]
                    stated = Bound(row.method, row.epsilon, row.status, **row[list(Limits._fields)].dropna())
                    check: Record = {
                        "matched": errors is not None,
                        "covered": errors is not None and stated.holds(errors),
                    }
                    threshold = bounder.threshold(row.method, row.epsilon)
                    if threshold is not None and can_score(seen, row.method):
                        check["in_set"] = score(part, seen, row.method, pose) <= threshold
                    if errors is not None:
                        check["true_rotation_deg"], check["true_translation_mm"] = nearest_twins_error(errors)
                    checks[index] = check
    return rows.join(pd.DataFrame(checks.values(), list(checks), CHECK_COLUMNS))


def _success_of_averages(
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
