"""Stage: report.html."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from surepose.cache.store import Record, Store
from surepose.calibration.bounder import Bounder, bounders_of
from surepose.evaluation.recall import KEYS
from surepose.io.bop.truth import Instance, PhotoId, read_truth
from surepose.io.config import TRUE_BOXES
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.documents import read_json
from surepose.io.files import replacing
from surepose.io.tables import read_table
from surepose.pose.onboarding.prepared import Preparer
from surepose.report.chance import Scores, coverage_curves
from surepose.report.figures import (
    METHOD_TITLES,
    MOST_POINTS,
    accuracy_against_occlusion,
    coverage_against_epsilon,
    training_curves,
)
from surepose.report.gallery import Source, gallery_cards
from surepose.report.levels import levels_of
from surepose.report.page import render_page
from surepose.report.panels import SIDE, SIMILARITY_RANGE
from surepose.report.published import LMO_NAMES, is_lmo, published_figures
from surepose.report.selection import MOST_CARDS, capped, worst_first
from surepose.report.timing import time_per_stage
from surepose.stages.calibrate import accepted_with_truth
from surepose.stages.observed import observed_photos, photos_with_role
from surepose.uncertainty.bounds import METHODS, can_score, score

MOST_PHOTOS_FOR_CURVES = 500
MOST_EXAMPLES = 5
DETECTION_KEYS = [*KEYS, "instance"]
OUTCOME_COLUMNS = [*DETECTION_KEYS, "status", "message", "score"]


def write_report(
    crops: list[Path],
    observations: list[Path],
    detections: Path,
    bounds: Path,
    calibration: Path,
    split: Path,
    page: Path,
    logs: str,
    objects: list[ObjectEntry],
    shards: list[list[PhotoEntry]],
    labels: dict[int, str],
    config: Record,
    store: str | None,
    tables: list[Path] | None = None,
    plot: Path | None = None,
    curve: Path | None = None,
    drift: Path | None = None,
    views: Path | None = None,
) -> None:
    """`tables` and `plot` exist only for a dataset with labels, and `curve` only after training."""
    sources = {
        (photo["scene_id"], photo["im_id"]): Source(photo, *files)
        for photos, *files in zip(shards, crops, observations, strict=True)
        for photo in photos
    }
    bounders, truth = bounders_of(calibration, objects, config, Store(store)), read_truth(labels)
    scores = {
        (obj_id, method): values
        for obj_id, bounder in bounders.items()
        if bounder.calibration
        for method, values in bounder.calibration.scores.items()
        if method in METHODS
    }
    found = _columns(detections, [*OUTCOME_COLUMNS, "box", "R", "t"])
    limits = _columns(
        bounds, [*OUTCOME_COLUMNS, "method", "epsilon", "rotation_deg", "translation_mm", "within_tolerance"]
    )
    files = {path.stem: path for path in tables or []}
    checks = read_table(files["bound_checks"]) if files else None
    test = photos_with_role(split, "test")
    on_lmo = is_lmo(
        {obj_id: bounder.part.mesh.diameter for obj_id, bounder in bounders.items()},
        [source.photo for source in sources.values()],
    )
    content: Record = {
        "config": config,
        "box_file": Path(config["boxes"]).name,
        "true_boxes": config["boxes"] in TRUE_BOXES,
        "drift": drift and read_json(drift)["message"],
        "label_notes": {obj_id: each.label_note for obj_id, each in bounders.items() if each.label_note},
        "views": views and _by_views(read_table(views)),
        "names": {
            str(entry["obj_id"]): LMO_NAMES[entry["obj_id"]] if on_lmo else _title(entry) for entry in objects
        },
        "method_titles": METHOD_TITLES,
        "photos": len(sources),
        "test_photos": len(test),
        "poses": int(found.R.notna().sum()),
        "median_score": found.score.median(),
        "levels": levels_of(limits, checks, scores, config),
        "no_pose": _reasons(found[found.status != "ok"], sources),
        "no_bound": _reasons(_unbounded(limits, found), sources),
        "published": published_figures(config["boxes"] == "gt") if on_lmo else None,
        "training": training_curves(read_table(curve)) if curve else None,
        "stages": time_per_stage(Path(logs)).to_dict("records"),
    }
    if checks is not None:
        content |= _accuracy(files)
        content |= _curves(observations, len(sources), checks, truth, bounders, scores, config)
    if plot:
        content |= {"scatter": plot.read_bytes(), "most_points": MOST_POINTS}

    candidates = _candidates(found, test)
    ranked = worst_first(candidates, {obj_id: each.part for obj_id, each in bounders.items()}, truth)
    chosen = _with_bounds(capped(ranked, config["decline_below"]), limits, checks, config)
    preparer = Preparer(Store(store), config["templates"], config["features"])
    cards = gallery_cards(chosen, sources, objects, preparer, bounders, truth)
    content["gallery"] = {
        "cards": cards,
        "only_test": len(candidates) < content["poses"],
        "thinned": len(cards) < len(candidates),
        "side": SIDE,
        "similarity_range": SIMILARITY_RANGE,
    }
    with replacing(page) as draft:
        # A file's name need not be valid Unicode.
        draft.write_text(render_page(**content), "utf-8", "replace")


def _title(entry: ObjectEntry) -> str:
    """BOP's objects have only numbers."""
    return f"Object {entry['name']}" if entry["name"] == str(entry["obj_id"]) else entry["name"]


def _by_views(rows: pd.DataFrame) -> list[Record]:
    summaries = []
    for key, own in rows.groupby(["obj_id", "views", "epsilon"]):
        bounded, others = own[own.status == "ok"], own.status[own.status != "ok"]
        summaries.append(
            dict(zip(("obj_id", "views", "epsilon"), key))
            | bounded[["rotation_deg", "translation_mm"]].median().to_dict()
            | {
                "groups": own.group.nunique(),
                "bounded": len(bounded),
                "coverage": bounded.covered.astype(float).mean(),
                "true_translation_mm": own.true_translation_mm.median(),
                "reason": "".join(others.mode()[:1]),
            }
        )
    return summaries


def _columns(path: Path, columns: list[str]) -> pd.DataFrame:
    """Most of these files' bytes are poses that the page does not need."""
    types = {"message": "object", "within_tolerance": "boolean"}
    return pd.read_csv(path, usecols=columns, dtype=types, float_precision="round_trip")


def _unbounded(limits: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """Poses that lack a bound by some method at some epsilon, once for each reason."""
    posed = found.loc[found.status == "ok", DETECTION_KEYS]
    return limits[limits.status != "ok"].merge(posed).drop_duplicates([*DETECTION_KEYS, "status"])


def _reasons(rows: pd.DataFrame, sources: dict[PhotoId, Source]) -> list[Record]:
    reasons = []
    for status, group in rows.groupby("status"):
        photos = group[["scene_id", "im_id"]].drop_duplicates()
        examples = photos.head(MOST_EXAMPLES).itertuples(index=False, name=None)
        reasons.append(
            {
                "status": status,
                "count": len(group),
                "message": group.message.fillna("").iloc[0],
                "photos": len(photos),
                "examples": [Path(sources[photo_id].photo["path"]).name for photo_id in examples],
            }
        )
    return sorted(reasons, key=lambda reason: -reason["count"])


def _accuracy(files: dict[str, Path]) -> Record:
    accuracy = read_table(files["accuracy"])
    if not accuracy.targets.any():
        return {}
    averages = read_table(files["ransag"])
    return {
        "accuracy": accuracy.to_dict("records"),
        "averages": averages.to_dict("records"),
        "average_columns": [name for name in averages if name not in ("obj_id", "targets", "refined_pose")],
        "occlusion": accuracy_against_occlusion(read_table(files["accuracy_by_visibility"])),
    }


def _curves(
    observations: list[Path],
    photo_count: int,
    checks: pd.DataFrame,
    truth: dict[PhotoId, list[Instance]],
    bounders: dict[int, Bounder],
    calibration: Scores,
    config: Record,
) -> Record:
    """No table holds the test photos' scores, so they are worked out here, on a spread of the shards."""
    if not calibration or checks.empty:
        return {}
    stride = int(np.ceil(photo_count / MOST_PHOTOS_FOR_CURVES))
    fair, used = set(zip(checks.scene_id, checks.im_id)), 0
    test: dict[tuple[int, str], list[float]] = defaultdict(list)
    for photo_id, _, outcomes in observed_photos(observations[::stride]):
        if photo_id not in fair:
            continue
        used += 1
        for obj_id, bounder in bounders.items():
            part, limit = bounder.part, config["decline_below"]
            for _, seen, pose in accepted_with_truth(part, obj_id, outcomes, truth[photo_id], limit):
                for method in config["methods"]:
                    if (obj_id, method) in calibration and can_score(seen, method):
                        test[obj_id, method].append(score(part, seen, method, pose))
    curves = coverage_curves(calibration, test, config.get("confidence"))
    if curves.empty:
        return {}
    return {"curves": {"figure": coverage_against_epsilon(curves), "photos": used, "of": len(fair)}}


def _candidates(found: pd.DataFrame, test: set[PhotoId]) -> pd.DataFrame:
    """Where not all poses fit, those of calibration photos are left out: they have no bounds to show."""
    posed = found[found.R.notna()]
    posed = posed.assign(is_test=[photo_id in test for photo_id in zip(posed.scene_id, posed.im_id)])
    return posed[posed.is_test] if len(posed) > MOST_CARDS and posed.is_test.any() else posed


def _with_bounds(
    chosen: pd.DataFrame, limits: pd.DataFrame, checks: pd.DataFrame | None, config: Record
) -> pd.DataFrame:
    """With a column of each detection's bounds by the first method."""
    if chosen.empty:
        return chosen
    rows = limits[limits.method == config["methods"][0]].merge(chosen[DETECTION_KEYS])
    if checks is not None and not checks.empty:
        rows = rows.merge(checks[[*DETECTION_KEYS, "method", "epsilon", "covered"]], "left")
    own = {key: group.to_dict("records") for key, group in rows.groupby(DETECTION_KEYS)}
    keys = chosen[DETECTION_KEYS].itertuples(index=False, name=None)
    return chosen.assign(bounds=pd.Series([own.get(key, []) for key in keys], chosen.index))
