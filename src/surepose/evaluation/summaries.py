"""From a row per target or per bound to the tables that people read."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from surepose.evaluation.recall import RECALLS

VISIBILITY_EDGES = [0, 0.3, 0.5, 0.7, 0.9, 1.0]


def per_object_and_overall(
    rows: pd.DataFrame, summarise: Callable[[pd.DataFrame, Any], dict[str, Any]]
) -> pd.DataFrame:
    groups = [*rows.groupby("obj_id"), ("all", rows)]
    return pd.DataFrame([{"obj_id": obj_id, **summarise(group, obj_id)} for obj_id, group in groups])


def median(values: Any) -> float:
    """The upper one of two middle values, so that it stays defined among infinities."""
    return float(np.sort(values)[len(values) // 2]) if len(values) else np.nan


def _accuracy(targets: pd.DataFrame, _: Any = None) -> dict[str, Any]:
    found = targets[np.isfinite(targets.rotation_deg.astype(float))]
    return {
        "targets": len(targets),
        "estimated": len(found),
        **targets[RECALLS].mean(),
        "mean_rotation_deg": found.rotation_deg.mean(),
        **{
            f"median_{name}": median(targets[name])
            for name in ("rotation_deg", "translation_mm", "projection_px")
        },
    }


def accuracy_by_object(targets: pd.DataFrame) -> pd.DataFrame:
    return per_object_and_overall(targets, _accuracy)


def visibility_bins(fractions: pd.Series) -> pd.Series:
    labels = [f"{low:g} to {high:g}" for low, high in pairwise(VISIBILITY_EDGES)]
    return pd.cut(fractions.astype(float), VISIBILITY_EDGES, labels=labels, include_lowest=True)


def accuracy_by_visibility(targets: pd.DataFrame) -> pd.DataFrame:
    groups = targets.groupby(visibility_bins(targets.visible_fraction), observed=True)
    return pd.DataFrame([{"visible_fraction": label, **_accuracy(group)} for label, group in groups])


def median_over_targets(limits: Any, targets: int) -> float:
    """A target that was missed or declined counts as an infinite bound."""
    return median([*limits, *[np.inf] * (targets - len(limits))])


def coverage_by_object(checks: pd.DataFrame, targets: pd.DataFrame) -> pd.DataFrame:
    """`checks` are rows of bounds.csv with `covered` and `in_set`; `targets` are those of the same photos."""

    def summarise(rows: pd.DataFrame, obj_id: Any) -> dict[str, Any]:
        count = len(targets) if obj_id == "all" else int((targets.obj_id == obj_id).sum())
        posed, bounded = rows[rows.R.notna() & (rows.status != "not_found")], rows[rows.status == "ok"]
        true = bounded[bounded.matched.astype(bool)]
        return {
            "method": rows.method.iloc[0],
            "epsilon": rows.epsilon.iloc[0],
            "targets": count,
            "detections": len(posed),
            "declined_share": (posed.status == "declined").mean(),
            "bounded": len(bounded),
            "coverage": bounded.covered.astype(float).mean(),
            "set_coverage": rows.in_set.astype(float).mean(),
            **{f"median_{name}": median(bounded[name]) for name in ("rotation_deg", "translation_mm")},
            **{
                f"median_{n}_all_targets": median_over_targets(true[n], count)
                for n in ("rotation_deg", "translation_mm")
            },
        }

    tables = [per_object_and_overall(rows, summarise) for _, rows in checks.groupby(["method", "epsilon"])]
    return pd.concat(tables) if tables else pd.DataFrame(columns=["obj_id", "method", "epsilon", "coverage"])
