"""Stages: the bounds of one shard's test photos, and bounds.csv from all shards."""

import logging
from dataclasses import asdict, fields
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from surepose.cache.store import Record, Store
from surepose.calibration.bounder import Bounder, bounders_of
from surepose.calibration.drift import drift as drift_between
from surepose.calibration.file import read_calibration
from surepose.io.dataset import ObjectEntry
from surepose.io.files import write_json
from surepose.io.tables import pose_cells, read_table, write_table
from surepose.mesh.part import Part
from surepose.stages.observed import Outcome, later_views, observed_photos, photos_with_role, signals_of
from surepose.uncertainty.bounds import SET_KINDS, Bound, purse_of
from surepose.uncertainty.ransag import Average, ransag

log = logging.getLogger(__name__)
RANSAG_TRIALS = 500

COLUMNS = [
    *("scene_id", "im_id", "obj_id", "instance", "score", "method", "epsilon", "status", "R", "t"),
    *(field.name for field in fields(Bound) if field.name.endswith(("_deg", "_mm"))),
    *("within_tolerance", "message", "average_status", "average_R", "average_t", "calibrated_on"),
]


def bound_shard(
    observations: Path,
    calibration: Path,
    split: Path,
    rows: Path,
    objects: list[ObjectEntry],
    config: Record,
    store: str | None,
) -> None:
    bounders = bounders_of(calibration, objects, config, Store(store))
    test = photos_with_role(split, "test")
    table = [
        {
            "scene_id": photo_id[0],
            "im_id": photo_id[1],
            **_row(bounders[outcome.obj_id], outcome, method, epsilon),
        }
        for photo_id, _, outcomes in tqdm(
            list(observed_photos([observations])), "bounds", mininterval=2, delay=2
        )
        if photo_id in test
        for outcome in outcomes
        for method in config["methods"]
        for epsilon in config["epsilon"]
    ]
    write_table(rows, pd.DataFrame(table, columns=COLUMNS))


def _row(bounder: Bounder, outcome: Outcome, method: str, epsilon: float) -> Record:
    seen, part = outcome.observation, bounder.part
    row: Record = {"obj_id": outcome.obj_id, "instance": outcome.instance}
    if seen is None or outcome.status != "ok":
        bound = Bound(method, epsilon, outcome.status, outcome.message)
    else:
        bound = bounder.bound(seen, method, epsilon)
    if seen is not None:
        row |= {"score": seen.score, **pose_cells(part.to_file_frame(seen.pose))}
        if (
            method in SET_KINDS
            and seen.keypoints
            and (threshold := bounder.threshold(method, epsilon)) is not None
        ):
            row |= _average(part, ransag(purse_of(part, seen, method, threshold), trials=RANSAG_TRIALS))
    if tolerance := bounder.config.get("tolerance"):
        row["within_tolerance"] = bound.meets(tolerance)
    return row | asdict(bound)


def _average(part: Part, average: Average) -> Record:
    cells = pose_cells(part.to_file_frame(average.pose)) if average.pose else {}
    return {f"average_{name}": value for name, value in (cells | {"status": average.status}).items()}


def collect_bounds(
    rows: list[Path],
    observations: list[Path],
    calibration: Path,
    bounds: Path,
    drift: Path,
    objects: list[ObjectEntry],
    groups: list[list[list[int]]],
    split_scenes: list[int],
    store: str | None,
) -> None:
    """`split_scenes` are not checked for drift: a random split makes them like the calibration's photos."""
    calibrated, bounders = read_calibration(calibration), bounders_of(calibration, objects, {}, Store(store))
    names = {obj_id: each.calibration.name for obj_id, each in bounders.items() if each.calibration}
    later = later_views(groups)
    new = [
        signals_of(photo, outcomes, names)
        for photo_id, photo, outcomes in (observed_photos(observations) if calibrated.signals else [])
        if photo_id[0] not in split_scenes and photo_id not in later
        if "signals" in photo and photo["digest"] not in calibrated.photos
    ]
    verdict = {
        "photos": len(new),
        "message": drift_between(calibrated.signals, new),
        "spared_scenes": split_scenes,
    }
    if verdict["message"]:
        log.warning("%s", verdict["message"])
    write_json(drift, verdict)
    write_table(bounds, marked(pd.concat([read_table(path).astype(object) for path in rows]), verdict))


def marked(rows: pd.DataFrame, drift: Record) -> pd.DataFrame:
    """After drift, rows keep their limits but lose the status that promises them."""
    if not drift["message"]:
        return rows
    lost = ((rows.status == "ok") & ~rows.scene_id.isin(drift["spared_scenes"])).to_numpy()
    rows = rows.astype(object)
    rows.loc[lost, ["status", "message"]] = "drifted", drift["message"]
    rows.loc[lost & rows.within_tolerance.notna().to_numpy(), "within_tolerance"] = False
    return rows
