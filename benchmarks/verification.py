"""How well verification tells right poses from wrong, each object judged by a verifier that has not seen it.

usage: python benchmarks/verification.py BOP_FOLDER DETECTIONS_FILE VERIFIERS_FOLDER [boxes] [search]

`python -m surepose.training.verifier` writes the folder. Each object may show at most once in a photo.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from surepose.evaluation.errors import pose_errors
from surepose.evaluation.recall import models_of
from surepose.io.photos import open_photo, photo_id
from surepose.pose.verification.verifier import read_verifier
from surepose.training.verifier import left_out_file
from surepose.training.verifier_photos import LabelledPhotos
from surepose.uncertainty.bounds import expected_errors, match_to_truth, score
from surepose.uncertainty.conformal import quantile

WRONG_PX, EPSILON, CONFIDENCE, SPLITS = 25, 0.1, 0.9, 200
STEPS = np.arange(1, 11)


def estimated(photos: LabelledPhotos, verifiers: Path, searched: bool) -> pd.DataFrame:
    """A row for each pose."""
    engine = photos.engine({n: read_verifier(left_out_file(verifiers, n)) for n in photos.parts})
    models, rows, seconds = models_of(photos.dataset.objects), [], []
    for place, entry in enumerate(tqdm(photos.dataset.photos, "photos", mininterval=10)):
        photo, started = open_photo(entry), time.process_time()
        outcomes = engine.estimate(photo, None if searched else photos.detections(entry)).final
        seconds.append(time.process_time() - started)
        labels = {each.obj_id: each.pose for each in photos.truth[photo_id(entry)]}
        for each in (each for each in outcomes if each.observation):
            seen, part, model = each.observation, engine.parts[each.obj_id].part, models[each.obj_id]
            (truth,) = match_to_truth(part, [seen], photos.poses(entry, each.obj_id))
            row = {
                "photo": place,
                "obj_id": each.obj_id,
                "ok": bool(each.accepted),
                "mspd": np.inf,
                "mssd": np.inf,
            }
            row |= {
                "target": str(each.obj_id) in entry["targets"],
                "nonconformity": score(part, seen, "pose", truth),
            }
            row |= dict(zip(("degrees", "mm"), expected_errors(part, seen)))
            if label := labels.get(each.obj_id):
                diameter, symmetries = model.info
                errors = pose_errors(part.to_file_frame(seen.pose), label, model.vertices, symmetries, seen.K)
                row |= {"mspd": errors.mspd_px, "mssd": errors.mssd_mm / diameter}
            rows.append(row)
    print(f"Median CPU seconds a photo: {np.median(seconds):.2f}")
    return pd.DataFrame(rows)


def halves(poses: pd.DataFrame, targets: np.ndarray):
    yield "all photos", poses, targets.sum()
    yield "photos that no fit has seen", poses[poses.photo % 2 == 1], targets[1::2].sum()


def from_boxes(poses: pd.DataFrame, targets: np.ndarray) -> None:
    for name, some, count in halves(poses, targets):
        right = some.mspd <= WRONG_PX
        mssd = np.mean([(some.mssd < 0.05 * step).sum() / count for step in STEPS])
        mspd = np.mean([(some.mspd < 5 * step).sum() / count for step in STEPS])
        print(
            f"Boxes, {name}: {(some.ok & ~right).sum()} of {some.ok.sum()} ok poses are wrong "
            f"({(~right[some.ok]).mean():.2%}); {(some.ok & right).sum()} of {right.sum()} right ones are ok "
            f"({some.ok[right].mean():.1%}); AR_MSSD {mssd:.3f}, AR_MSPD {mspd:.3f}"
        )


def bounds(accepted: pd.DataFrame, targets: np.ndarray) -> None:
    """A target without a bound counts as one with an infinite bound."""
    rng, medians, by_object = np.random.default_rng(0), [], []
    for _ in range(SPLITS):
        calibrating, tested = np.array_split(rng.permutation(len(targets)), 2)
        scores = accepted[accepted.photo.isin(calibrating)].groupby("obj_id").nonconformity
        test = accepted[accepted.photo.isin(tested)]
        limit = test.obj_id.map(scores.agg(quantile, EPSILON, CONFIDENCE))
        sizes = test[["degrees", "mm"]].mul(limit, axis=0)
        medians.append(np.median(np.r_[sizes, np.full((targets[tested].sum() - len(test), 2), np.inf)], 0))
        coverage = (test.nonconformity <= limit).groupby(test.obj_id).mean()
        by_object.append(sizes.groupby(test.obj_id).median().assign(coverage=coverage))
    grouped = pd.concat(by_object).groupby(level=0)
    reached = grouped.coverage.agg(lambda coverages: (coverages >= 1 - EPSILON).mean())
    print("Median `pose` bound over all targets: {:.1f} deg, {:.1f} mm".format(*np.median(medians, 0)))
    print(grouped.median().assign(splits_that_cover=reached).round(2).T.to_string())


def from_search(poses: pd.DataFrame, targets: np.ndarray) -> None:
    """A second find of one instance is a wrong one."""
    for name, some, count in halves(poses[poses.ok], targets):
        right = some[some.mspd <= WRONG_PX].drop_duplicates(["photo", "obj_id"])
        wrong = len(some) - len(right)
        print(
            f"Search, {name}: {right.target.sum() / count:.3f} of {count} targets are found; "
            f"{wrong} of {len(some)} finds are wrong ({wrong / len(some):.2%})"
        )
        print("  by object:", right[right.target].groupby("obj_id").size().to_dict())


def main(dataset: str, detections: str, verifiers: str, *which: str) -> None:
    photos = LabelledPhotos(Path(dataset), Path(detections))
    targets = np.array([sum(entry["targets"].values()) for entry in photos.dataset.photos])
    if "boxes" in which or not which:
        poses = estimated(photos, Path(verifiers), searched=False)
        from_boxes(poses, targets)
        bounds(poses[poses.ok], targets)
    if "search" in which or not which:
        from_search(estimated(photos, Path(verifiers), searched=True), targets)


if __name__ == "__main__":
    main(*sys.argv[1:])
