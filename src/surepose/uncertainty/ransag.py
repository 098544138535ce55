"""Random sample averaging (RANSAG): one pose that stands for a PURSE."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import poselib

from surepose.errors import InputError
from surepose.geometry.poses import Array, Pose, nearest_rotation, unit
from surepose.uncertainty.purse import Purse

TRIALS_PER_FALLBACK_POSE = 20
MOST_ALIGNMENTS = 30


@dataclass(frozen=True, eq=False)
class Average:
    """The mean of sampled poses, which need not itself be in the PURSE.

    With status "fallback" no sample was in the PURSE, and `pose` averages those that came closest.
    With "failed" there was nothing to average. Neither proves the PURSE empty.
    """

    pose: Pose | None
    status: Literal["ok", "fallback", "failed"]
    rotations: Array  # (n, 3, 3) the samples in the PURSE, each as its twin nearest the mean
    translations: Array  # (n, 3)


def ransag(purse: Purse, trials: int = 1000, seed: int = 0) -> Average:
    """Solve P3P on random pixels of three random sets, `trials` times, and average the poses that fit all."""
    if trials < 1:
        raise InputError(f"trials is {trials}, but must be at least 1.")
    rotations, translations = _sample(purse, trials, np.random.default_rng(seed))
    camera_points = purse.model_points @ rotations.swapaxes(1, 2) + translations[:, None]
    levels = purse.sets.worst_level(camera_points, purse.K)
    if (kept := levels <= 1).any():
        pose, rotations, translations = _average(purse, rotations[kept], translations[kept])
        return Average(pose, "ok", rotations, translations)

    closest = np.argsort(levels)[: max(trials // TRIALS_PER_FALLBACK_POSE, 1)]
    closest = closest[np.isfinite(levels[closest])]
    if not len(closest):
        return Average(None, "failed", rotations[:0], translations[:0])
    pose, _, _ = _average(purse, rotations[closest], translations[closest])
    return Average(pose, "fallback", rotations[:0], translations[:0])


def _sample(purse: Purse, trials: int, rng: np.random.Generator) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(purse.sets.shapes)
    bounded = np.flatnonzero(values[:, 0] > 0)
    solutions = []
    if len(bounded) >= 3:
        triples = bounded[rng.random((trials, len(bounded))).argsort(1)[:, :3]]
        # A uniform radius favours the centres, where the true keypoints mostly are.
        in_disc = unit(rng.normal(size=(trials, 3, 2))) * rng.random((trials, 3, 1))
        offsets = (vectors[triples] @ (in_disc / np.sqrt(values[triples]))[..., None])[..., 0]
        pixels = np.concatenate([purse.sets.centres[triples] + offsets, np.ones((trials, 3, 1))], axis=2)
        bearings = unit(pixels @ np.linalg.inv(purse.K).T)
        solutions = [
            pose.Rt for triple in zip(bearings, purse.model_points[triples]) for pose in poselib.p3p(*triple)
        ]
    poses = np.array(solutions).reshape(-1, 3, 4)
    poses = poses[np.isfinite(poses).all((1, 2))]
    # Keypoints on one line leave P3P with matrices that are not rotations.
    poses = poses[np.abs(poses[:, :, :3] @ poses[:, :, :3].swapaxes(1, 2) - np.eye(3)).max((1, 2)) < 1e-6]
    return poses[:, :, :3], poses[:, :, 3]


def _average(purse: Purse, rotations: Array, translations: Array) -> tuple[Pose, Array, Array]:
    """The chordal mean, and the samples as the twins that went into it."""
    turns, shifts = purse.symmetries.transforms[:, :3, :3], purse.symmetries.transforms[:, :3, 3]
    mean = rotations[0]
    for _ in range(MOST_ALIGNMENTS):
        nearest = ((rotations.swapaxes(1, 2) @ mean).reshape(-1, 9) @ turns.reshape(-1, 9).T).argmax(1)
        aligned = rotations @ turns[nearest]
        previous, mean = mean, nearest_rotation(aligned.sum(0))
        if np.array_equal(previous, mean):
            break
    translations = translations + (rotations @ shifts[nearest, :, None])[..., 0]
    # Averaging where the keypoints are keeps the result the same wherever the mesh has its origin.
    centre = purse.model_points.mean(0)
    return Pose(mean, (aligned @ centre + translations).mean(0) - mean @ centre), aligned, translations
