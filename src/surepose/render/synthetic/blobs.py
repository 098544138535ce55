"""The made-up shapes that the refiner learns from: a few warped superquadrics and rings, stuck together."""

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, unit
from surepose.mesh.mesh import Mesh
from surepose.mesh.topology import area_vectors
from surepose.render.synthetic.patterns import random_colour

RADIUS_MM = 75.0
SIDE = 20  # vertices around a piece, and from one of its ends to the other
SQUARENESS = (0.15, 0.4, 1, 1)


def waves(rng: np.random.Generator, points: Array, frequency: float, channels: int = 3) -> Array:
    """(N, channels) smooth noise over space, of about unit size."""
    phases = [points @ rng.normal(0, frequency, (3, channels)) + rng.uniform(0, 6.3, channels) for _ in "xyz"]
    return np.sin(np.array(phases, np.float32)).sum(0) / 1.7


def random_blob(rng: np.random.Generator) -> Mesh:
    """Centred, and RADIUS_MM from its origin at most. Its pieces are open at their ends."""
    base_colour, aligned = random_colour(rng), rng.random() < 0.5
    pieces, paints, place = [], [], np.zeros(3)
    for number in range(rng.integers(2, 9)):
        piece = _piece(rng, may_be_ring=number > 0) * rng.uniform(0.25, 1, 3)
        piece *= rng.uniform(0.2, 0.9) if number else 1
        turn = np.roll(np.eye(3), rng.integers(3), 0) if aligned else Rotation.random(None, rng).as_matrix()
        pieces.append(piece @ turn + place)
        paints.append(random_colour(rng) if rng.random() < 0.15 else base_colour)
        place = pieces[rng.integers(len(pieces))][rng.integers(SIDE**2)]

    vertices, faces = np.concatenate(pieces), _faces(len(pieces))
    bends = waves(rng, vertices, 1.5) * rng.choice([0, 0.08])
    vertices += bends + waves(rng, vertices, 8) * rng.choice([0, 0.015])
    colours = np.repeat(paints, SIDE**2, 0) * (1 + rng.uniform(0, 0.12) * waves(rng, vertices, 4, 1))
    if rng.random() < 0.35:
        patches = waves(rng, vertices, rng.uniform(2, 8), 1)[:, 0] > rng.uniform(0.3, 1.3)
        colours[patches] = random_colour(rng)
    vertices -= (vertices.min(0) + vertices.max(0)) / 2
    vertices *= RADIUS_MM / np.linalg.norm(vertices, axis=1).max()
    return Mesh(vertices, faces, _smooth_normals(vertices, faces), colours.clip(0, 1).astype(np.float32))


def _piece(rng: np.random.Generator, may_be_ring: bool) -> Array:
    def squared(values: Array, exponent: float) -> Array:
        return np.sign(values) * np.abs(values) ** exponent

    along, around = rng.choice(SQUARENESS, 2)
    if rng.random() < 0.15 and may_be_ring:
        latitudes, thickness = np.linspace(-np.pi, np.pi, SIDE), rng.uniform(0.1, 0.35)
        heights = thickness * squared(np.sin(latitudes), along)
        radii = 1 + thickness * squared(np.cos(latitudes), along)
    else:
        latitudes, taper = np.linspace(-1, 1, SIDE) * (np.pi / 2 - 1e-3), rng.uniform(-0.6, 0.6)
        heights = squared(np.sin(latitudes), along)
        radii = squared(np.cos(latitudes), along) * (1 + rng.choice([0, taper]) * heights)
    longitudes = np.linspace(0, 2 * np.pi, SIDE, endpoint=False)
    outline = squared(np.c_[np.cos(longitudes), np.sin(longitudes)], around)
    return np.c_[(radii[:, None, None] * outline).reshape(-1, 2), heights.repeat(SIDE)]


def _faces(pieces: int) -> Array:
    here = np.arange(pieces * SIDE**2, dtype=np.int32).reshape(pieces, SIDE, SIDE)[:, :-1]
    beside = np.roll(here, -1, 2)
    return np.stack([here, beside, beside + SIDE, here, beside + SIDE, here + SIDE], -1).reshape(-1, 3)


def _smooth_normals(vertices: Array, faces: Array) -> Array:
    corners = vertices[faces]
    crossed = area_vectors(corners)
    summed = np.stack([np.bincount(faces.ravel(), part.repeat(3)) for part in crossed.T], 1)
    return unit(summed).astype(np.float32)[faces]
