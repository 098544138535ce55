"""The edges that a rendering shows, and the photo's contrast across them."""

from typing import NamedTuple

import cv2
import numba
import numpy as np

from surepose.geometry.poses import Array
from surepose.render.raster import Surface

# The least changes from one pixel to the next that make an edge.
STEP_PIXELS, CREASE, PRINT = 6.0, 0.5, 0.2
ALONG = np.array([-1.5, 0, 1.5], np.float32)  # averaging along an edge weakens noise and crossing edges


class Edges(NamedTuple):
    points: Array  # (N, 3) in the model's frame
    pixels: Array  # (N, 2) where each point is drawn
    places: Array  # (N, 2) of the edge itself, half a pixel from there
    normals: Array  # (N, 2) across the edge
    all_pixels: Array  # (M, 2) on edges, of which the N are a sample


def edges_of(surface: Surface, pixel_mm: float, most: int) -> Edges:
    """Outlines, steps in depth, creases and print."""
    depth = surface.depth / np.float32(STEP_PIXELS * pixel_mm)
    pairs = _edge_pairs(depth, surface.normals, surface.albedo)
    sample = pairs[np.linspace(0, len(pairs) - 1, min(most, len(pairs))).astype(int)]
    normals = _normals(depth, surface.normals, surface.albedo, sample)
    points = surface.points[sample[:, 0, 1], sample[:, 0, 0]].astype(float)
    return Edges(points, sample[:, 0].astype(float), sample.mean(1), normals, pairs[:, 0])


def contrast_across(crop: Array, edges: Edges, offsets: Array, gap: int) -> Array:
    """(N, offsets - 2 gap): the colour's change between the `offsets` that lie `gap` before and after."""
    normals = edges.normals.astype(np.float32)
    across = edges.places.astype(np.float32)[:, None] + offsets.astype(np.float32)[:, None] * normals[:, None]
    along = ALONG[:, None, None, None] * (normals[:, None, ::-1] * np.array([1, -1], np.float32))
    places = (across + along).reshape(-1, len(offsets), 2)
    colours = cv2.remap(crop, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    colours = colours.reshape(len(ALONG), -1, len(offsets), 3).mean(0)
    change = colours[:, 2 * gap :] - colours[:, : -2 * gap]
    return np.sqrt(np.einsum("noc,noc->no", change, change) / 3)


@numba.njit(cache=True, inline="always")
def _unlikeness(depth: Array, normals: Array, albedo: Array, y: int, x: int, v: int, u: int) -> float:
    total = (depth[y, x] - depth[v, u]) ** 2
    for k in range(3):
        total += ((normals[y, x, k] - normals[v, u, k]) / CREASE) ** 2
        total += ((albedo[y, x, k] - albedo[v, u, k]) / PRINT) ** 2
    return total


@numba.njit(cache=True, fastmath=True)
def _edge_pairs(depth: Array, normals: Array, albedo: Array) -> Array:
    """(M, 2, 2): the neighbouring pixels (x, y) that an edge parts, the nearer first."""
    pairs, count = np.empty((2 * depth.size, 2, 2), np.int32), 0
    for y in range(3, depth.shape[0] - 4):
        for x in range(3, depth.shape[1] - 4):
            for down in range(2):
                v, u = y + down, x + 1 - down
                if depth[y, x] == depth[v, u] == 0:
                    continue
                change = _unlikeness(depth, normals, albedo, y, x, v, u)
                if (
                    change > 1
                    and change > _unlikeness(depth, normals, albedo, y, x, 2 * y - v, 2 * x - u)
                    and change >= _unlikeness(depth, normals, albedo, v, u, 2 * v - y, 2 * u - x)
                ):
                    first = int(depth[y, x] == 0 or 0 < depth[v, u] < depth[y, x])
                    pairs[count, first], pairs[count, 1 - first] = (x, y), (u, v)
                    count += 1
    return pairs[:count].copy()


@numba.njit(cache=True, fastmath=True)
def _normals(depth: Array, normals: Array, albedo: Array, pairs: Array) -> Array:
    """From the pixels around each pair that are like its first, towards those that are like its second."""
    found = np.empty((len(pairs), 2))
    for n in range(len(pairs)):
        x, y, u, v = pairs[n, 0, 0], pairs[n, 0, 1], pairs[n, 1, 0], pairs[n, 1, 1]
        nx, ny = 1e-3 * (u - x), 1e-3 * (v - y)
        for row in range(max(y, v) - 3, min(y, v) + 4):
            for column in range(max(x, u) - 3, min(x, u) + 4):
                dx, dy = column - (x + u) / 2, row - (y + v) / 2
                to_first = _unlikeness(depth, normals, albedo, y, x, row, column)
                to_second = _unlikeness(depth, normals, albedo, v, u, row, column)
                weight = max(12 - dx * dx - dy * dy, 0) * (1 if to_second < to_first else -1)
                nx, ny = nx + weight * dx, ny + weight * dy
        found[n, 0], found[n, 1] = nx / np.hypot(nx, ny), ny / np.hypot(nx, ny)
    return found
