"""Stage: score the poses and the bounds against the ground truth."""

from pathlib import Path

import pandas as pd

from surepose.calibration.bounder import bounders_of
from surepose.calibration.file import CalibrationFile
from surepose.evaluation.bound_checks import CHECK_COLUMNS, checked, success_of_averages
from surepose.evaluation.recall import KEYS, models_of, score_targets
from surepose.evaluation.summaries import accuracy_by_object, accuracy_by_visibility, coverage_by_object
from surepose.io.bop.truth import PhotoId, read_truth
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.tables import read_table, write_table
from surepose.settings.estimation import BoundSettings
from surepose.stages.shards import final_outcomes, observed, photos_with_role
from surepose.uncertainty.pose_bound import Limits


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
    settings: BoundSettings,
    together: bool,
    store: str | None,
) -> None:
    calibrated, truth = CalibrationFile.load(calibration), read_truth(labels)
    bounders = bounders_of(calibrated, objects, settings, together, store)
    # An earlier run's calibration may have been made on some of this run's photos.
    seen = {photo.info.id for photo in observed(observations) if photo.info.digest in calibrated.photos}
    test = (photos_with_role(split, "test") & truth.keys()) - seen
    rows, targets = (_on_photos(read_table(path), test) for path in (bounds, errors))
    held = checked(rows, final_outcomes(observations), truth, bounders)
    write_table(
        checks,
        held[[*KEYS, "instance", "method", "epsilon", "status", *Limits._fields[:2], *CHECK_COLUMNS]],
    )
    write_table(coverage, coverage_by_object(held, targets))
    test_photos = [photo for photo in photos if (photo["scene_id"], photo["im_id"]) in test]
    write_table(averages, success_of_averages(rows, targets, test_photos, truth, models_of(objects)))


def _on_photos(table: pd.DataFrame, photos: set[PhotoId]) -> pd.DataFrame:
    return table.loc[[ids in photos for ids in zip(table.scene_id, table.im_id)]]
