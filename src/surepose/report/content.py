"""What the report says, from a run's results."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from surepose.cache.store import Record
from surepose.calibration.bounder import Bounder
from surepose.evaluation.bound_checks import Outcomes, matched
from surepose.evaluation.recall import KEYS
from surepose.io.bop.truth import Instance, PhotoId
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.tables import read_table
from surepose.pose.onboarding.prepared import Prepared, prepared_parts
from surepose.report.chance import Scores, coverage_curves
from surepose.report.figures import (
    METHOD_TITLES,
    MOST_POINTS,
    accuracy_against_occlusion,
    coverage_against_epsilon,
    training_curves,
)
from surepose.report.gallery import Shown, gallery_cards
from surepose.report.levels import levels_of
from surepose.report.panels import SIDE, SIMILARITY_RANGE
from surepose.report.published import LMO_NAMES, is_lmo, published_figures
from surepose.report.selection import MOST_CARDS, capped, worst_first
from surepose.report.timing import time_per_stage
from surepose.settings.estimation import METHODS
from surepose.settings.run import TRUE_BOXES, RunSettings
from surepose.status import Status
from surepose.uncertainty.bounds import can_score, score

MOST_PHOTOS_FOR_CURVES = 500
MOST_EXAMPLES = 5
DETECTION_KEYS = [*KEYS, "instance"]
OUTCOME_COLUMNS = [*DETECTION_KEYS, "status", "message", "score"]


@dataclass(frozen=True, eq=False)
class Results:
    settings: RunSettings
    objects: list[ObjectEntry]
    photos: dict[PhotoId, PhotoEntry]
    test: set[PhotoId]
    truth: dict[PhotoId, list[Instance]]
    bounders: dict[int, Bounder]
    drift: str | None
    detections: Path
    bounds: Path
    tables: dict[str, Path]  # by their names; none without labels
    plot: Path | None
    curve: Path | None
    views: Path | None
    logs: Path
    sample: Outcomes  # of about MOST_PHOTOS_FOR_CURVES photos at most
    shown: Callable[[PhotoId, Prepared, int], Shown]  # a part's pose in a photo, by its instance


def content_of(run: Results) -> Record:
    settings, bounders = run.settings, run.bounders
    scores: Scores = {
        (n, method): own for n, each in bounders.items() for method in METHODS if (own := each.scores(method))
    }
    found = _columns(run.detections, [*OUTCOME_COLUMNS, "box", "R", "t"])
    limits = _columns(
        run.bounds,
        [*OUTCOME_COLUMNS, "method", "epsilon", "rotation_deg", "translation_mm", "within_tolerance"],
    )
    checks = read_table(run.tables["bound_checks"]) if run.tables else None
    on_lmo = is_lmo({n: each.part.mesh.diameter for n, each in bounders.items()}, list(run.photos.values()))
    is_posed = found.status.isin([Status.OK, Status.DECLINED])
    content: Record = {
        "config": settings,
        "box_file": Path(settings.boxes).name,
        "true_boxes": settings.boxes in TRUE_BOXES,
        "drift": run.drift,
        "label_notes": {obj_id: each.label_note for obj_id, each in bounders.items() if each.label_note},
        "views": run.views and _by_views(read_table(run.views)),
        "names": {
            str(entry["obj_id"]): LMO_NAMES[entry["obj_id"]] if on_lmo else _title(entry)
            for entry in run.objects
        },
        "method_titles": METHOD_TITLES,
        "photos": len(run.photos),
        "test_photos": len(run.test),
        "poses": int(found.R.notna().sum()),
        "median_score": found.score.median(),
        "levels": levels_of(limits, checks, scores, settings),
        "no_pose": _reasons(found[~is_posed], run.photos),
        "no_bound": _reasons(_unbounded(limits, found[is_posed]), run.photos),
        "published": published_figures(settings.boxes == "gt") if on_lmo else None,
        "training": training_curves(read_table(run.curve)) if run.curve else None,
        "stages": time_per_stage(run.logs).to_dict("records"),
    }
    if checks is not None:
        content |= _accuracy(run.tables) | _curves(run, checks, scores)
    if run.plot:
        content |= {"scatter": run.plot.read_bytes(), "most_points": MOST_POINTS}

    candidates = _candidates(found, run.test)
    ranked = worst_first(candidates, {obj_id: each.part for obj_id, each in bounders.items()}, run.truth)
    chosen = _with_bounds(capped(ranked, settings.decline_below), limits, checks, settings.methods[0])
    # One part's gallery is in memory at a time.
    parts = (prepared_parts([entry], settings)[entry["obj_id"]] for entry in run.objects)
    cards = gallery_cards(chosen, parts, run.shown, run.photos, bounders, run.truth)
    content["gallery"] = {
        "cards": cards,
        "only_test": len(candidates) < content["poses"],
        "thinned": len(cards) < len(candidates),
        "side": SIDE,
        "similarity_range": SIMILARITY_RANGE,
    }
    return content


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
    posed = found[DETECTION_KEYS]
    return limits[limits.status != "ok"].merge(posed).drop_duplicates([*DETECTION_KEYS, "status"])


def _reasons(rows: pd.DataFrame, sources: dict[PhotoId, PhotoEntry]) -> list[Record]:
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
                "examples": [Path(sources[photo_id]["path"]).name for photo_id in examples],
            }
        )
    return sorted(reasons, key=lambda reason: (reason["status"] != Status.NO_CALIBRATION, -reason["count"]))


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


def _curves(run: Results, checks: pd.DataFrame, calibration: Scores) -> Record:
    """No table holds the test photos' scores, so they are worked out here, on a spread of the shards."""
    if not calibration or checks.empty:
        return {}
    fair, used = set(zip(checks.scene_id, checks.im_id)), 0
    test: dict[tuple[int, str], list[float]] = defaultdict(list)
    for ids, outcomes in run.sample:
        if ids not in fair:
            continue
        used += 1
        for outcome, seen, pose in matched(run.bounders, outcomes, run.truth[ids]):
            for method in run.settings.methods:
                if (key := (outcome.obj_id, method)) in calibration and can_score(seen, method):
                    test[key].append(score(run.bounders[outcome.obj_id].part, seen, method, pose))
    curves = coverage_curves(calibration, test, run.settings.confidence)
    if curves.empty:
        return {}
    return {"curves": {"figure": coverage_against_epsilon(curves), "photos": used, "of": len(fair)}}


def _candidates(found: pd.DataFrame, test: set[PhotoId]) -> pd.DataFrame:
    """Where not all poses fit, those of calibration photos are left out: they have no bounds to show."""
    posed = found[found.R.notna()]
    posed = posed.assign(is_test=[photo_id in test for photo_id in zip(posed.scene_id, posed.im_id)])
    return posed[posed.is_test] if len(posed) > MOST_CARDS and posed.is_test.any() else posed


def _with_bounds(
    chosen: pd.DataFrame, limits: pd.DataFrame, checks: pd.DataFrame | None, method: str
) -> pd.DataFrame:
    """With a column of each detection's bounds by `method`."""
    if chosen.empty:
        return chosen
    rows = limits[limits.method == method].merge(chosen[DETECTION_KEYS])
    if checks is not None and not checks.empty:
        rows = rows.merge(checks[[*DETECTION_KEYS, "method", "epsilon", "covered"]], "left")
    own = {key: group.to_dict("records") for key, group in rows.groupby(DETECTION_KEYS)}
    keys = chosen[DETECTION_KEYS].itertuples(index=False, name=None)
    return chosen.assign(bounds=pd.Series([own.get(key, []) for key in keys], chosen.index))
