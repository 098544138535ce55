"""A triangle mesh in mm, in the one form that every renderer takes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from surepose.geometry.poses import Array, Pose, unit

SHARP_EDGE_DEG = 40.0


@dataclass(frozen=True, eq=False)
class Mesh:
    """Faces are two-sided, so neither winding nor the sign of a normal matters to a renderer."""

    vertices: Array  # (V, 3) float64
    faces: Array  # (F, 3) int32
    normals: Array  # (F, 3, 3) float32, per face corner, on the side that the face's winding gives
    colours: Array | None = None  # (V, 3) float32 sRGB in [0, 1]; None for bare geometry
    uv: Array | None = None  # (V, 2) float32, v up; textures repeat
    textures: tuple[Array, ...] = ()  # (H, W, 3) uint8 sRGB; they replace the colours on their faces
    face_textures: Array | None = None  # (F,) int32 into `textures`, or -1

    @property
    def has_colour(self) -> bool:
        return self.colours is not None or bool(self.textures)

    @cached_property
    def centre(self) -> Array:
        """The centre of the bounding box."""
        return (self.vertices.min(0) + self.vertices.max(0)) / 2

    @cached_property
    def hull(self) -> Array:
        """The convex hull's vertices. Joggling lets flat parts through."""
        return self.vertices[ConvexHull(self.vertices - self.centre, qhull_options="QJ").vertices]

    @cached_property
    def diameter(self) -> float:
        blocks = np.array_split(self.hull, len(self.hull) // 512 + 1)
        return float(max(cdist(block, self.hull).max() for block in blocks))

    def moved(self, pose: Pose, scale: float = 1.0) -> "Mesh":
        normals = (self.normals @ pose.R.T).astype(np.float32)
        return replace(self, vertices=pose.apply(self.vertices) * scale, normals=normals)


def corner_normals(vertices: Array, faces: Array) -> Array:
    """(F, 3, 3) normals that are smooth on curved surfaces and flat beside sharp edges."""
    corners = vertices[faces]
    weighted = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    summed = np.zeros_like(vertices)
    np.add.at(summed, faces, weighted[:, None])
    smooth, flat = unit(summed)[faces], unit(weighted)[:, None]
    sharp = (smooth * flat).sum(-1, keepdims=True) < np.cos(np.radians(SHARP_EDGE_DEG))
    return np.where(sharp, flat, smooth).astype(np.float32)


def farthest_points(points: Array, count: int) -> Array:
    """Indices of up to `count` points that are spread as widely as possible."""
    chosen = [int(np.linalg.norm(points - points.mean(0), axis=1).argmax())]
    distance = np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        distance = np.minimum(distance, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return np.array(chosen)
