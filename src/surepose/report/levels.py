"""For each method and epsilon: how tight the bounds are and, given labels, whether they held."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from surepose.cache.store import Record
from surepose.evaluation.summaries import median, per_object_and_overall
from surepose.report.chance import Scores, chance_range, verdict
from surepose.settings.estimation import BoundSettings
from surepose.uncertainty.conformal import coverage_range


@dataclass(frozen=True)
class Level:
    method: str
    epsilon: float
    objects: list[Record]
    overall: Record


def levels_of(
    bounds: pd.DataFrame, checks: pd.DataFrame | None, calibration: Scores, settings: BoundSettings
) -> list[Level]:
    """In the order of the settings. A level at which nothing was bounded is left out."""
    levels = []
    for method in settings.methods:
        for epsilon in settings.epsilon:
            rows = _at_level(bounds, method, epsilon)
            if (rows.status == "ok").any():
                held = None if checks is None else _at_level(checks, method, epsilon).query("status == 'ok'")
                samples = {
                    obj_id: len(scores) for (obj_id, of), scores in calibration.items() if of == method
                }
                *objects, overall = _summaries(rows, held, samples, epsilon, settings.confidence)
                levels.append(Level(method, epsilon, objects, overall))
    return levels


def _at_level(table: pd.DataFrame, method: str, epsilon: float) -> pd.DataFrame:
    return table[(table.method == method) & (table.epsilon == epsilon)]


def _summaries(
    bounds: pd.DataFrame,
    checks: pd.DataFrame | None,
    samples: dict[int, int],
    epsilon: float,
    confidence: float | None,
) -> list[Record]:
    def summarise(rows: pd.DataFrame, obj_id: Any) -> Record:
        bounded = rows[rows.status == "ok"]
        summary: Record = {
            "detections": int(rows.score.notna().sum()),
            "bounded": len(bounded),
            "rotation_deg": median(bounded.rotation_deg),
            "translation_mm": median(bounded.translation_mm),
            "within_tolerance": int(rows.within_tolerance.sum()),
        }
        if obj_id != "all" and len(bounded):
            low, high = coverage_range(samples[obj_id], epsilon, confidence)
            summary |= {"samples": samples[obj_id], "long_run_low": low, "long_run_high": high}
        if checks is not None and len(own := checks if obj_id == "all" else checks[checks.obj_id == obj_id]):
            summary |= _judged(own, samples, epsilon, confidence)
        return summary

    table = per_object_and_overall(bounds, summarise)
    return [row.dropna().to_dict() for _, row in table.iterrows()]


def _judged(
    checks: pd.DataFrame, samples: dict[int, int], epsilon: float, confidence: float | None
) -> Record:
    sizes = [(samples[obj_id], count) for obj_id, count in checks.groupby("obj_id").size().items()]
    low, high = chance_range(sizes, epsilon, confidence)
    covered = checks.covered.astype(float)
    tightest = checks.translation_mm <= checks.translation_mm.quantile(0.25)
    return {
        "checked": len(checks),
        "coverage": covered.mean(),
        "tightest_coverage": covered[tightest].mean(),
        "low": low,
        "high": high,
        "verdict": verdict(covered.mean(), epsilon, low),
    }
