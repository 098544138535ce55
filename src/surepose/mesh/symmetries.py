"""A part's symmetries, and the twins that they give a pose."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose, angle_between, nearest_rotation, unit

STEPS_PER_TURN = 315  # as in BOP: no point moves by more than 1% of the diameter in a step
SAME_TURN_DEG = 15.0
DISTINCT_DEG = 25.0  # the refiner closes a gap of this size, so nearer starts would end as one pose


@dataclass(frozen=True, eq=False)
class Symmetries:
    """`discrete` is (n, 4, 4), without the identity. `axes` is (m, 2, 3): a direction and a point on it."""

    discrete: Array = field(default_factory=lambda: np.zeros((0, 4, 4)))
    axes: Array = field(default_factory=lambda: np.zeros((0, 2, 3)))

    @staticmethod
    def from_bop(info: dict[str, Any]) -> "Symmetries":
        discrete = np.array(info.get("symmetries_discrete", []), float).reshape(-1, 4, 4)
        discrete[:, :3, :3] = nearest_rotation(discrete[:, :3, :3])
        axes = [
            (unit(np.array(turn["axis"], float)), turn["offset"])
            for turn in info.get("symmetries_continuous", [])
        ]
        return Symmetries(discrete, np.array(axes, float).reshape(-1, 2, 3))

    def to_bop(self) -> dict[str, Any]:
        return {
            "symmetries_discrete": self.discrete.reshape(-1, 16).tolist(),
            "symmetries_continuous": [{"axis": a.tolist(), "offset": o.tolist()} for a, o in self.axes],
        }

    @cached_property
    def transforms(self) -> Array:
        """(n, 4, 4), the identity first, with each continuous axis sampled."""
        discrete = np.concatenate([np.eye(4)[None], self.discrete])
        angles = np.arange(1, STEPS_PER_TURN) * 2 * np.pi / STEPS_PER_TURN
        turns = [np.eye(4)]
        for axis, offset in self.axes:
            rotations = Rotation.from_rotvec(angles[:, None] * axis).as_matrix()
            turns += [Pose(R, offset - R @ offset).matrix for R in rotations]
        return (np.array(turns)[:, None] @ discrete).reshape(-1, 4, 4)

    def twins(self, pose: Pose) -> tuple[Array, Array]:
        """Rotations (n, 3, 3) and translations (n, 3) of the poses that look like `pose`, itself first."""
        twins = pose.matrix @ self.transforms
        return twins[:, :3, :3], twins[:, :3, 3]

    def seen_from(self, origin: Array) -> "Symmetries":
        """The same symmetries in a frame whose origin is this frame's point `origin`."""
        discrete = Pose.shift(-origin).matrix @ self.discrete @ Pose.shift(origin).matrix
        return Symmetries(discrete, self.axes - np.array([np.zeros(3), origin]))

    def distinct_from(self, motions: Array) -> Array:
        """Those of (n, 4, 4) `motions` that lead to no twin of the identity or of an earlier one."""
        kept = [np.eye(4)]
        for motion in motions:
            twins = (motion @ self.transforms)[:, None, :3, :3]
            if angle_between(twins, np.array(kept)[:, :3, :3]).min() > SAME_TURN_DEG:
                kept.append(motion)
        return np.array(kept)[1:]


def distinct_rotations(rotations: Array, symmetries: Symmetries, count: int) -> list[int]:
    """The indices of the first `count` that are unlike every twin of those before."""
    chosen: list[int] = []
    free = np.ones(len(rotations), bool)
    while free.any() and len(chosen) < count:
        chosen.append(int(free.argmax()))
        twins = rotations[chosen[-1]] @ symmetries.transforms[:, :3, :3]
        free &= angle_between(rotations[:, None], twins).min(1) > DISTINCT_DEG
    return chosen
