"""Stages: the bounds of one shard's test photos, and bounds.csv from all shards."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from surepose.cache.store import Record
from surepose.calibration.bounder import Bounder, bounders_of
from surepose.calibration.file import CalibrationFile
from surepose.io.dataset import ObjectEntry
from surepose.io.tables import pose_cells, read_table, write_table
from surepose.mesh.part import Part
from surepose.pose.records import Outcome
from surepose.settings.estimation import BoundSettings
from surepose.stages.drift import Verdict
from surepose.stages.shards import final_outcomes, photos_with_role
from surepose.status import Status
from surepose.uncertainty.bounds import SET_KINDS, purse_of
from surepose.uncertainty.pose_bound import Limits
from surepose.uncertainty.ransag import Average, ransag

RANSAG_TRIALS = 500
COLUMNS = [
    *("scene_id", "im_id", "obj_id", "instance", "score", "method", "epsilon", "status", "R", "t"),
    *Limits._fields,
    *("within_tolerance", "message", "average_status", "average_R", "average_t", "calibrated_on"),
]


def bound_shard(
    observations: Path,
    calibration: Path,
    split: Path,
    drift: Path,
    rows: Path,
    objects: list[ObjectEntry],
    settings: BoundSettings,
    together: bool,
    store: str | None,
) -> None:
    bounders = bounders_of(CalibrationFile.load(calibration), objects, settings, together, store)
    test, verdict = photos_with_role(split, "test"), Verdict.read(drift)
    table = [
        {"scene_id": ids[0], "im_id": ids[1]}
        | _row(bounders[outcome.obj_id], outcome, method, epsilon, verdict.on(ids))
        for ids, outcomes in tqdm(final_outcomes([observations]), "bounds", mininterval=2, delay=2)
        if ids in test
        for outcome in outcomes
        for method in settings.methods
        for epsilon in settings.epsilon
    ]
    write_table(rows, pd.DataFrame(table, columns=COLUMNS))


def _row(bounder: Bounder, outcome: Outcome, method: str, epsilon: float, drift: str | None) -> Record:
    part, bound = bounder.part, bounder.bound(outcome, method, epsilon, drift)
    row: Record = {"obj_id": outcome.obj_id, "instance": outcome.instance}
    if seen := outcome.observation:
        row |= {"score": seen.score, **pose_cells(part.to_file_frame(seen.pose))}
        threshold = bounder.threshold(method, epsilon)
        if method in SET_KINDS and seen.keypoints and threshold.status == Status.OK:
            row |= _average(part, ransag(purse_of(part, seen, method, threshold.value), trials=RANSAG_TRIALS))
    return row | asdict(bound) | {"within_tolerance": bounder.meets_tolerance(bound)}


def _average(part: Part, average: Average) -> Record:
    cells = pose_cells(part.to_file_frame(average.pose)) if average.pose else {}
    return {f"average_{name}": value for name, value in (cells | {"status": average.status}).items()}


def collect_bounds(rows: list[Path], bounds: Path) -> None:
    write_table(bounds, pd.concat([read_table(path).astype(object) for path in rows]))
