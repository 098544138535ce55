"""Where a part's symmetries can be: axes and rotations suggested by its moments and its hull."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, nearest_rotation, unit
from surepose.mesh.symmetry_search.self_overlap import SelfOverlap
from surepose.mesh.topology import area_vectors

EQUAL_MOMENTS = 0.8  # moments closer than this ratio say little about where the axes are
MAX_SIDES = 20  # an icosahedron's


@dataclass(frozen=True, eq=False)
class Candidates:
    frame: Array  # (3, 3), the principal axes as columns
    axes: Array  # (n, 3)
    turning_axes: Array  # (m, 3), those about which any turn keeps the moments, as all but half-turns must
    rotations: Array  # (k, 3, 3), those that take the hull's large sides to one another


def find_candidates(overlap: SelfOverlap) -> Candidates:
    frame = np.linalg.eigh(overlap.moments)[1]
    sides, areas = _hull_sides(overlap.vertices)
    axes: list[Array] = []
    # A flat side gives an axis exactly, while the moments feel every uneven facet, so sides go first.
    for axis in [*sides[:3], *frame.T]:
        if all(abs(axis @ other) < np.cos(np.radians(0.02)) for other in axes):
            axes.append(axis)
    turning = [axis for axis in axes if _keeps_moments(overlap.moments, axis)]
    return Candidates(frame, np.array(axes), np.reshape(turning, (-1, 3)), _side_matches(sides, areas))


def turn(axis: Array, angle: float) -> Array:
    return Rotation.from_rotvec(axis * angle).as_matrix()


def across(axis: Array) -> Array:
    other = np.eye(3)[np.abs(axis).round(3).argmin()]
    return unit(other - (other @ axis) * axis)


def flip(axis: Array, angle: float) -> Array:
    """The half-turn about a direction across `axis`, which `angle` selects."""
    direction = turn(axis, angle) @ across(axis)
    return 2 * np.outer(direction, direction) - np.eye(3)


def lowest_dips(costs: Array) -> Array:
    """Indices of the local minima of a circular scan, lowest first."""
    dips = np.flatnonzero((costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1)))
    return dips[np.argsort(costs[dips], kind="stable")]


def _keeps_moments(moments: Array, axis: Array) -> bool:
    R = turn(axis, np.pi / 2)
    spread = np.trace(moments) - axis @ moments @ axis
    return bool(np.linalg.norm(R @ moments @ R.T - moments, 2) < (1 - EQUAL_MOMENTS) * spread / 2)


def _hull_sides(vertices: Array) -> tuple[Array, Array]:
    """Outward normals and areas of the convex hull's largest flat sides, largest first."""
    points = vertices[:: len(vertices) // 20_000 + 1]
    hull = ConvexHull(points, qhull_options="QJ")
    corners = points[hull.simplices]
    crossed = area_vectors(corners)
    areas = np.linalg.norm(crossed, axis=1) / 2
    normals = unit(crossed) * np.sign((crossed * hull.equations[:, :3]).sum(1, keepdims=True))
    left = areas.copy()
    sides: list[list[float]] = []
    while left.max() > 1e-4 * areas.sum() and len(sides) < 4 * MAX_SIDES:
        normal = normals[left.argmax()]
        on_side = normals @ normal > np.cos(np.radians(0.5))
        sides.append([*normal, left[on_side].sum()])
        left[on_side] = 0
    found = np.reshape(sorted(sides, key=lambda side: -side[3])[:MAX_SIDES], (-1, 4))
    return found[:, :3], found[:, 3]


def _side_matches(sides: Array, areas: Array) -> Array:
    cosines = sides @ sides.T
    askew = np.flatnonzero(np.abs(cosines[:1]) < 0.9)
    if not len(askew):
        return np.zeros((0, 3, 3))
    second = askew[0]
    alike = (areas[:, None] > 0.8 * areas[0]) & (np.abs(areas / areas[second] - 1) < 0.2)
    pairs = np.argwhere(alike & (np.abs(cosines - cosines[0, second]) < 0.02))

    def frame(first: int, second: int) -> Array:
        return np.c_[sides[first], sides[second], np.cross(sides[first], sides[second])]

    return nearest_rotation(np.array([frame(*pair) @ frame(0, second).T for pair in pairs]))
