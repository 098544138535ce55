"""A triangle mesh in mm, in the one form that every renderer takes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from surepose.geometry.poses import Array, Pose, unit
from surepose.mesh.topology import (
    area_vectors,
    components,
    next_corner,
    shared_edges,
    weld,
    winding_signs,
)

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
    """(F, 3, 3) normals that are smooth on curved surfaces and flat beside sharp edges.

    Corners at one place share a normal where no sharp edge parts them, whatever their winding and however
    the vertices are duplicated. A face counts by its angle there, which makes the result independent of how
    a facet is cut into triangles, and by its facet's area, which keeps a plane flat beside a fillet.
    """
    corners = vertices[faces]
    edges = (corners[:, [1, 2, 0]] - corners).astype(np.float32)
    crossed = area_vectors(corners)
    areas = np.linalg.norm(crossed, axis=1)
    flat = np.where(areas[:, None] > 0, unit(crossed), [0, 0, 1]).astype(np.float32)
    angles = np.arctan2(areas[:, None], -np.einsum("fci,fci->fc", edges, edges[:, [2, 0, 1]]))

    first, second, alike = shared_edges(weld(vertices)[1][faces])
    cosines = np.einsum("ei,ei->e", flat[first // 3], flat[second // 3]) * np.where(alike, 1, -1)
    level = cosines > 1 - 1e-6
    facets = components(len(faces), first[level] // 3, second[level] // 3)
    smooth = cosines > np.cos(np.radians(SHARP_EDGE_DEG))
    first, second, alike = first[smooth], second[smooth], alike[smooth]
    signs = winding_signs(len(faces), first // 3, second // 3, alike)

    after = next_corner(second)
    partners = np.r_[np.where(alike, after, second), np.where(alike, second, after)]
    fans = components(faces.size, np.r_[first, next_corner(first)], partners)
    weights = angles * (signs * np.bincount(facets, areas)[facets])[:, None]
    summed = np.stack([np.bincount(fans, (weights * part[:, None]).ravel()) for part in flat.T], axis=1)
    normals = unit(summed).astype(np.float32)[fans].reshape(-1, 3, 3) * signs[:, None, None]
    # At a cone's tip the faces meet smoothly but have no normal in common.
    astray = np.einsum("fci,fi->fc", normals, flat) < np.cos(np.radians(SHARP_EDGE_DEG))
    return np.where(astray[..., None], flat[:, None], normals)


def farthest_points(points: Array, count: int) -> Array:
    """Indices of up to `count` points that are spread as widely as possible."""
    chosen = [int(np.linalg.norm(points - points.mean(0), axis=1).argmax())]
    distance = np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        distance = np.minimum(distance, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return np.array(chosen)
