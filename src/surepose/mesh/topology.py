"""Which vertices, edges and faces of a triangle mesh belong together."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from surepose.geometry.poses import Array

WELD_BITS = 20  # points within about a millionth of the mesh's size are one point


def unique_rows(*tables: Array) -> tuple[Array, Array]:
    """For tables side by side: the first row of each kind, in order, and each row's kind.

    Sorting a 64-bit hash is ten times faster than sorting rows. Two of 15 million different rows share one
    in under one mesh of 100,000.
    """
    hashes = np.zeros(len(tables[0]), np.uint64)
    for table in tables:
        for column in table.reshape(len(table), -1).T:
            hashes ^= (column.astype(float) + 0.0).view(np.uint64)  # adding zero makes -0 and 0 the same
            for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
                hashes ^= hashes >> np.uint64(31)
                hashes *= np.uint64(multiplier)
    _, first, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    is_first = np.zeros(len(hashes), bool)
    is_first[first] = True
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first][kinds]


def weld(vertices: Array) -> tuple[Array, Array]:
    """The first vertex at each place, and each vertex's place."""
    low = vertices.min(0)
    cell = max(float((vertices.max(0) - low).max()), 1e-30) / 2**WELD_BITS
    return unique_rows(np.rint((vertices - low) / cell))


def shared_edges(faces: Array) -> tuple[Array, Array, Array]:
    """Pairs of half-edges between the same vertices, and whether their faces are wound alike.

    Half-edge 3f + i runs from corner i of face f to its next corner.
    """
    start, end = faces.ravel().astype(np.int64), faces[:, [1, 2, 0]].ravel().astype(np.int64)
    keys = np.minimum(start, end) << 32 | np.maximum(start, end)
    order = np.argsort(keys, kind="stable").astype(np.int32)
    keys = keys[order]
    same = keys[1:] == keys[:-1]
    first, second = order[:-1][same], order[1:][same]
    return first, second, start[first] != start[second]


def area_vectors(corners: Array) -> Array:
    """For triangles (F, 3, 3): along each one's normal, and twice as long as its area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def next_corner(corners: Array) -> Array:
    return corners + np.where(corners % 3 == 2, -2, 1).astype(corners.dtype)


def components(count: int, first: Array, second: Array) -> Array:
    """A label for each of `count` nodes, the same where links join them."""
    links = coo_matrix((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def winding_signs(face_count: int, first: Array, second: Array, alike: Array) -> Array:
    """+1 or -1 for each face, so that the linked faces `first` and `second` agree on their front side."""
    if alike.all():
        return np.ones(face_count, np.float32)
    # Each face is two nodes, one for each side, and a surface's two sides become two components.
    front, back = second + face_count * ~alike, second + face_count * alike
    sides = components(2 * face_count, np.r_[first, first + face_count], np.r_[front, back])
    return np.where(sides[:face_count] <= sides[face_count:], 1, -1).astype(np.float32)
