"""Points on a mesh's surface, each given by a face and three barycentric weights."""

import numpy as np

from surepose.geometry.poses import Array
from surepose.mesh.mesh import Mesh


def spread_by_area(areas: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Faces (N,) and weights (N, 3) of evenly spread points, in random order."""
    shares = (rng.permutation(count) + 0.5) / count
    return np.searchsorted(np.cumsum(areas), shares * areas.sum()), rng.dirichlet(np.ones(3), count)


def interpolate(values: Array, corners: Array, weights: Array) -> Array:
    """Per-vertex `values` at points in the triangles `corners` (N, 3)."""
    return np.einsum("nc,nci->ni", weights, values[corners])


def surface_colours(mesh: Mesh, faces: Array, weights: Array) -> Array:
    """(N, 3) sRGB in [0, 1]; zero on bare geometry."""
    corners = mesh.faces[faces]
    colours = (
        np.zeros((len(faces), 3)) if mesh.colours is None else interpolate(mesh.colours, corners, weights)
    )
    if mesh.uv is None:
        return colours
    numbers = np.zeros(len(faces)) if mesh.face_textures is None else mesh.face_textures[faces]
    for number, texture in enumerate(mesh.textures):
        on = numbers == number
        u, v = interpolate(mesh.uv, corners[on], weights[on]).T
        height, width = texture.shape[:2]
        rows, columns = np.floor((1 - v) * height).astype(int), np.floor(u * width).astype(int)
        colours[on] = texture[rows % height, columns % width] / 255
    return colours
