"""Sets of viewpoints around an object."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose, unit


def sphere_directions(splits: int) -> Array:
    """The 12, 42, 162, 642... vertices of a split icosahedron with a vertex at each pole."""
    azimuth = np.radians(36 * np.arange(1, 11))
    rings = np.c_[2 * np.cos(azimuth), 2 * np.sin(azimuth), np.resize([1, -1], 10)]
    directions = unit(np.vstack([[0, 0, 1], rings, [0, 0, -1]]))
    for _ in range(splits):
        triangles = ConvexHull(directions).simplices
        edges = sorted({edge for face in triangles for edge in itertools.combinations(sorted(face), 2)})
        directions = np.vstack([directions, unit(directions[np.array(edges)].sum(1))])
    return directions


def view_directions(name: str) -> Array:
    """Unit vectors from the object to the camera, in the model's frame."""
    if name == "hemisphere":
        directions = sphere_directions(3)
        return directions[directions[:, 2] > 1e-6]
    return sphere_directions({"coarse_sphere": 1, "sphere": 2}[name])


def look_from(directions: Array) -> Array:
    """Model-to-camera rotations (N, 3, 3) of cameras that face the origin with the model's +z up."""
    forward = -directions
    right = np.cross(forward, [0, 0, 1])
    right[np.linalg.norm(right, axis=1) < 1e-9] = (-1, 0, 0)
    right = unit(right)
    return np.stack([right, np.cross(forward, right), forward], 1)


def in_plane_turns(count: int) -> Array:
    return Rotation.from_rotvec(np.arange(count)[:, None] * [0, 0, 2 * np.pi / count]).as_matrix()


def view_direction(pose: Pose) -> Array:
    """Where the camera is, seen from the model."""
    return unit(-pose.R.T @ pose.t)
