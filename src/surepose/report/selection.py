"""Which detections the gallery shows, worst first."""

import math

import numpy as np
import pandas as pd

from surepose.evaluation.bound_checks import true_poses
from surepose.geometry.poses import Pose
from surepose.io.bop.truth import Instance, PhotoId
from surepose.io.tables import pose_from_cells
from surepose.mesh.part import Part

MOST_CARDS = 96


def true_error(part: Part, pose: Pose, truths: list[Pose]) -> tuple[float, Pose | None]:
    """The most that a corner of the part's box is off, for the nearest twin of any instance; and that twin.

    Eight corners keep this cheap enough to rank every detection of a run.
    """
    low, high = part.hull.min(0), part.hull.max(0)
    corners = np.where(np.indices((2, 2, 2)).reshape(3, -1).T, high, low)
    least, nearest = math.inf, None
    for truth in truths:
        rotations, translations = part.symmetries.twins(truth)
        shifts = corners @ (rotations - pose.R).swapaxes(1, 2) + (translations - pose.t)[:, None]
        errors = np.linalg.norm(shifts, axis=2).max(1)
        if errors.min() < least:
            least, nearest = (
                float(errors.min()),
                Pose(rotations[errors.argmin()], translations[errors.argmin()]),
            )
    return least, nearest


def worst_first(
    detections: pd.DataFrame, parts: dict[int, Part], truth: dict[PhotoId, list[Instance]]
) -> pd.DataFrame:
    """By true error, which is infinite for a false detection. Unlabelled ones follow, by rising score."""

    def error(scene_id: int, im_id: int, obj_id: int, R: str, t: str) -> float:
        if (scene_id, im_id) not in truth:
            return math.nan
        part = parts[obj_id]
        pose = part.from_file_frame(pose_from_cells(R, t))
        return true_error(part, pose, true_poses(part, obj_id, truth[scene_id, im_id]))[0]

    rows = detections[["scene_id", "im_id", "obj_id", "R", "t"]].itertuples(index=False)
    ranked = detections.assign(error_mm=[error(*row) for row in rows])
    return ranked.sort_values(
        ["error_mm", "score"], ascending=[False, True], kind="stable", ignore_index=True
    )


def capped(ranked: pd.DataFrame, decline_below: float, most: int = MOST_CARDS) -> pd.DataFrame:
    """Of each object: its worst, its worst that were not declined, and even steps down to its best."""
    if len(ranked) <= most:
        return ranked
    quota, chosen = max(most // ranked.obj_id.nunique(), 1), []
    for _, own in ranked.groupby("obj_id"):
        worst = own.index[: max(quota // 6, 1)].union(own.index[own.score >= decline_below][: quota // 4])
        rest = own.index.difference(worst)
        steps = np.linspace(len(rest) - 1, 0, min(quota - len(worst), len(rest)))
        chosen += [*worst, *rest[steps.round().astype(int)]]
    return ranked[ranked.index.isin(chosen)].head(most)
