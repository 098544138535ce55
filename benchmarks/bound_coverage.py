"""Coverage and bound sizes over many random splits of a finished run's photos.

usage: python benchmarks/bound_coverage.py CONFIG [SPLITS [CONFIDENCE]]

CONFIDENCE, a number or `none`, replaces the config's. Every accepted detection is a sample.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from finished_run import FinishedRun

from surepose.evaluation.summaries import median_over_targets, visibility_bins
from surepose.settings.estimation import METHODS
from surepose.uncertainty.bounds import bound, expected_errors, score
from surepose.uncertainty.conformal import quantile

EPSILONS = (0.05, 0.1, 0.2, 0.4)
# A PURSE's bound must be solved for, so its size is taken from fewer splits.
SPLITS_FOR_SIZES = {"pose": 60, "purse_ball": 3, "purse_ellipse": 3}


@dataclass
class Scored:
    table: pd.DataFrame  # a row for each accepted detection
    run: FinishedRun

    def thresholds(self, calibrating: pd.Series, method: str, epsilon: float) -> pd.Series:
        by_object = (
            self.table[calibrating]
            .groupby("obj_id")[method]
            .agg(quantile, epsilon, self.run.plan.settings.confidence)
        )
        return self.table.obj_id.map(by_object).fillna(np.inf)

    def outcomes(self, calibration_photos: set[int]) -> pd.DataFrame:
        """Test detections that get a bound, and whether their set holds the truth."""
        calibrating = self.table.photo.isin(calibration_photos)
        frames = []
        for method in METHODS:
            for epsilon in EPSILONS:
                limit = self.thresholds(calibrating, method, epsilon)
                frame = self.table.assign(
                    method=method, epsilon=epsilon, limit=limit, covered=self.table[method] <= limit
                )
                frames.append(frame[~calibrating & np.isfinite(limit)])
        return pd.concat(frames)

    def median_bounds(self, calibration_photos: set[int], method: str, epsilon: float) -> list[float]:
        calibrating = self.table.photo.isin(calibration_photos)
        table = self.table.assign(limit=self.thresholds(calibrating, method, epsilon))
        bounds = [
            bound(self.run.parts[row.obj_id], row.seen, method, row.limit, epsilon)
            for row in table[~calibrating & np.isfinite(table.pose) & np.isfinite(table.limit)].itertuples()
        ]
        targets = int((~self.run.targets.photo.isin(calibration_photos)).sum())
        given = [each for each in bounds if each.status == "ok"]
        return [
            median_over_targets([getattr(each, name) for each in given], targets)
            for name in ("rotation_deg", "translation_mm")
        ]


def scored(run: FinishedRun) -> Scored:
    rows = []
    for photo, obj_id, seen, truth in run.accepted():
        part = run.parts[obj_id]
        scales = expected_errors(part, seen)
        scores = {method: score(part, seen, method, truth) for method in METHODS}
        rows.append(
            {
                "photo": photo,
                "obj_id": obj_id,
                "seen": seen,
                "rotation": scales[0],
                "translation": scales[1],
                **scores,
            }
        )
    visible = run.targets.groupby(["photo", "obj_id"]).visible_fraction.max()
    return Scored(pd.DataFrame(rows).join(visible, ["photo", "obj_id"]), run)


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title}\n{table.round(3).to_string()}")


def main(config: Path, count: int, *confidence: str) -> None:
    data = scored(FinishedRun(config, **dict(zip(["confidence"], confidence))))
    photos, rng = np.arange(len(data.run.dataset.photos)), np.random.default_rng(0)
    splits = [set(rng.permutation(photos)[: len(photos) // 2].tolist()) for _ in range(count)]
    outcomes = pd.concat(
        [data.outcomes(split).drop(columns="seen").assign(split=n) for n, split in enumerate(splits)]
    )
    print(
        f"{len(data.table)} accepted detections, {np.isinf(data.table.pose).sum()} of them unmatched; "
        f"{len(data.run.targets)} targets"
    )

    per_split = outcomes.groupby(["method", "epsilon", "obj_id", "split"]).covered.mean()
    by_object = per_split.groupby(level=[0, 1, 2])
    show(f"Mean coverage over {count} splits, by object", by_object.mean().unstack())
    show("Over all objects", outcomes.groupby(["method", "epsilon"]).covered.mean().unstack())
    reaching = (per_split >= 1 - per_split.index.get_level_values("epsilon")).groupby(level=[0, 1, 2]).mean()
    show("The share of splits whose test photos reach 1 - epsilon", reaching.unstack())
    margins = (by_object.mean() - (1 - by_object.mean().index.get_level_values("epsilon"))) / by_object.sem()
    print(f"\nThe worst mean lies {margins.min():+.1f} standard errors from 1 - epsilon.")

    pose = outcomes.query("method == 'pose' and epsilon == 0.1")
    sizes = {
        name: (pose[name] * pose.limit).groupby(pose.split.to_numpy()).rank(pct=True)
        for name in ("rotation", "translation")
    }
    show(
        "`pose` at 0.1: coverage of the tightest quarter, by",
        pd.Series({name: pose.covered[(rank <= 0.25).to_numpy()].mean() for name, rank in sizes.items()}),
    )
    show(
        "`pose` at 0.1: by visible fraction",
        pose.groupby(visibility_bins(pose.visible_fraction).to_numpy()).covered.mean(),
    )
    show("`pose` at 0.1: on even and odd photos", pose.groupby((pose.photo % 2).to_numpy()).covered.mean())
    halves = {
        "early frames on late": photos[: len(photos) // 2],
        "late frames on early": photos[len(photos) // 2 :],
    }
    shifted = {
        name: data.outcomes(set(half)).query("epsilon == 0.1").groupby("method").covered.mean()
        for name, half in halves.items()
    }
    show("Calibrated on one half of the video, at 0.1", pd.DataFrame(shifted))

    medians = {
        (method, epsilon): np.median(
            [data.median_bounds(s, method, epsilon) for s in splits[: SPLITS_FOR_SIZES[method]]], 0
        )
        for method in METHODS
        for epsilon in (0.1, 0.4)
    }
    show("Median bound over all targets", pd.DataFrame(medians, ["degrees", "mm"]).T)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 200, *sys.argv[3:])
