"""The exact nearest point on a mesh, among the faces that lie the same way as the query."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from surepose.geometry.poses import Array

LEAF_FACES = 4


class Nearest(NamedTuple):
    distances: Array  # (N,), the reach where nothing was found
    faces: Array  # (N,), -1 where nothing was found
    weights: Array  # (N, 3) barycentric


class FaceTree:
    """Bounding boxes in a complete binary tree: node n has children 2n and 2n + 1."""

    def __init__(self, corners: Array, normals: Array) -> None:
        leaves = 1 << int(np.ceil(np.log2(max(len(corners) / LEAF_FACES, 1))))
        # With some faces repeated to fill the leaves, a balanced k-d tree's order is the order of the leaves.
        padded = np.arange(leaves * LEAF_FACES) * len(corners) // (leaves * LEAF_FACES)
        jitter = np.random.default_rng(0).random((len(padded), 3)) * 1e-9  # ties would unbalance the splits
        self.order = padded[KDTree(corners.mean(1)[padded] + jitter, LEAF_FACES).indices]
        self.corners, self.normals = corners[self.order], normals[self.order]
        by_leaf = self.corners.reshape(leaves, -1, 3)
        lows, highs = [by_leaf.min(1)], [by_leaf.max(1)]
        while len(lows[0]) > 1:
            lows.insert(0, np.minimum(lows[0][::2], lows[0][1::2]))
            highs.insert(0, np.maximum(highs[0][::2], highs[0][1::2]))
        self.boxes = np.c_[np.concatenate(lows[:1] + lows), np.concatenate(highs[:1] + highs)]

    def nearest(self, points: Array, normals: Array, reach: float, max_tilt_deg: float) -> Nearest:
        """Faces further than `reach`, or tilted from the normal by more than the limit, do not count."""
        found = Nearest(np.empty(len(points)), np.empty(len(points), np.int64), np.zeros((len(points), 3)))
        queries = np.ascontiguousarray(np.c_[points, normals], float)
        cosine = np.cos(np.radians(max_tilt_deg))
        _search(self.boxes, self.corners, self.normals, queries, float(reach), cosine, *found)
        return found._replace(faces=np.where(found.faces < 0, -1, self.order[found.faces]))


@njit(cache=True)
def _search(
    boxes: Array,
    corners: Array,
    normals: Array,
    queries: Array,
    reach: float,
    least_cosine: float,
    distances: Array,
    faces: Array,
    weights: Array,
) -> None:
    leaves = len(boxes) // 2
    nodes, gaps = np.empty(64, np.int64), np.empty(64)
    for index in range(len(queries)):
        x, y, z, nx, ny, nz = queries[index]
        best, faces[index] = reach * reach, -1
        nodes[0], gaps[0], waiting = 1, 0.0, 1
        while waiting:
            waiting -= 1
            node = nodes[waiting]
            if gaps[waiting] >= best:
                continue
            if node < leaves:
                left, right = _box_gap(boxes, 2 * node, x, y, z), _box_gap(boxes, 2 * node + 1, x, y, z)
                nodes[waiting], gaps[waiting] = 2 * node + (left < right), max(left, right)
                nodes[waiting + 1], gaps[waiting + 1] = 2 * node + (left >= right), min(left, right)
                waiting += 2
                continue
            for face in range((node - leaves) * LEAF_FACES, (node - leaves + 1) * LEAF_FACES):
                if abs(nx * normals[face, 0] + ny * normals[face, 1] + nz * normals[face, 2]) >= least_cosine:
                    gap, s, t = _face_gap(corners, face, x, y, z)
                    if gap < best:
                        best, faces[index] = gap, face
                        weights[index, 0], weights[index, 1], weights[index, 2] = 1 - s - t, s, t
        distances[index] = np.sqrt(best)


@njit(cache=True, inline="always")
def _box_gap(boxes: Array, node: int, x: float, y: float, z: float) -> float:
    dx = max(boxes[node, 0] - x, x - boxes[node, 3], 0.0)
    dy = max(boxes[node, 1] - y, y - boxes[node, 4], 0.0)
    dz = max(boxes[node, 2] - z, z - boxes[node, 5], 0.0)
    return dx * dx + dy * dy + dz * dz


@njit(cache=True, inline="always")
def _face_gap(corners: Array, face: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The squared distance, and the nearest point as s and t along the first corner's edges."""
    ax, ay, az = corners[face, 0, 0], corners[face, 0, 1], corners[face, 0, 2]
    ux, uy, uz = corners[face, 1, 0] - ax, corners[face, 1, 1] - ay, corners[face, 1, 2] - az
    vx, vy, vz = corners[face, 2, 0] - ax, corners[face, 2, 1] - ay, corners[face, 2, 2] - az
    px, py, pz = x - ax, y - ay, z - az
    uu, uv, vv = ux * ux + uy * uy + uz * uz, ux * vx + uy * vy + uz * vz, vx * vx + vy * vy + vz * vz
    pu, pv = px * ux + py * uy + pz * uz, px * vx + py * vy + pz * vz
    s, t, determinant = pu * vv - pv * uv, pv * uu - pu * uv, uu * vv - uv * uv
    if s > 0 and t > 0 and s + t < determinant:
        s, t = s / determinant, t / determinant
    else:
        along_u, along_v = min(max(pu / (uu + 1e-30), 0.0), 1.0), min(max(pv / (vv + 1e-30), 0.0), 1.0)
        across = min(max((pv - pu + uu - uv) / (abs(uu - 2 * uv + vv) + 1e-30), 0.0), 1.0)
        least = np.inf
        for i, j in ((along_u, 0.0), (0.0, along_v), (1 - across, across)):
            relative = i * i * uu + 2 * i * j * uv + j * j * vv - 2 * (i * pu + j * pv)
            if relative < least:
                least, s, t = relative, i, j
    dx, dy, dz = px - s * ux - t * vx, py - s * uy - t * vy, pz - s * uz - t * vz
    return dx * dx + dy * dy + dz * dz, s, t
