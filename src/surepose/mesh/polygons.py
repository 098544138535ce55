"""Polygons cut into triangles. trimesh only cuts fans, which spill over a concave outline."""

import numpy as np

from surepose.geometry.poses import Array
from surepose.mesh.topology import area_vectors


def triangulate(vertices: Array, indices: Array, sizes: Array) -> tuple[Array, Array]:
    """Triangles (F, 3) as places in `indices`, the polygons' corners in turn, and each one's polygon."""
    starts = np.cumsum(sizes) - sizes
    counts = np.maximum(sizes - 2, 0)
    first_triangle = np.cumsum(counts) - counts
    polygon = np.repeat(np.arange(len(sizes)), counts)
    step = np.arange(len(polygon)) - first_triangle[polygon]
    triangles = starts[polygon, None] + np.c_[np.zeros_like(step), step + 1, step + 2]
    if not (sizes > 3).any():
        return triangles, polygon

    # A fan is right unless one of its triangles is turned over, as in most concave outlines.
    corners = vertices[indices[triangles]]
    normals = area_vectors(corners)
    facing = np.stack([np.bincount(polygon, column, len(sizes)) for column in normals.T], axis=1)
    for concave in np.unique(polygon[(normals * facing[polygon]).sum(1) < 0]):
        outline = vertices[indices[starts[concave] : starts[concave] + sizes[concave]]]
        rows = slice(first_triangle[concave], first_triangle[concave] + counts[concave])
        triangles[rows] = starts[concave] + _clip_ears(outline, facing[concave])
    return triangles, polygon


def _clip_ears(outline: Array, normal: Array) -> Array:
    axis = int(np.abs(normal).argmax())
    points = outline[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * outline[:, (axis + 2) % 3]
    left, triangles = list(range(len(points))), []
    place = misses = 0
    while len(left) > 2:
        place %= len(left)
        ear = [left[place - 1], left[place], left[(place + 1) % len(left)]]
        # An outline that crosses itself may have no ear, and is then cut anywhere.
        if misses >= len(left) or _is_ear(points[ear], points[left]):
            triangles.append(ear)
            del left[place]
            misses = 0
        else:
            place, misses = place + 1, misses + 1
    return np.array(triangles)


def _is_ear(corners: Array, outline: Array) -> bool:
    edges = corners[[1, 2, 0]] - corners
    offsets = outline[:, None] - corners
    inside = ((edges.conj() * offsets).imag >= 0).all(1) & (offsets != 0).all(1)
    return bool((edges[0].conj() * edges[1]).imag > 0 and not inside.any())
