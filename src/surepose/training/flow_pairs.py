"""Pairs for the refiner: a mesh as a photo might show it, its rendering at a nearby pose, and the flow."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.crops import crop_camera_around
from surepose.geometry.poses import Array, Pose, project
from surepose.mesh.mesh import Mesh
from surepose.pose.refinement.flownet import CELLS, CROP, PADDING, STRIDE, network_input
from surepose.render.raster import Light, Surface, draw
from surepose.render.synthetic.blobs import random_blob, waves
from surepose.render.synthetic.patterns import clutter_picture, random_colour

PAIRS_PER_SHAPE = 8
# How far off the reference is, in units of about 15°, and how often.
OFFSETS = {0.1: 0.15, 0.25: 0.25, 0.5: 0.2, 1: 0.2, 1.5: 0.14, 3: 0.06}
# A network that has learnt one part grows too sure of wrong hypotheses, unless it meets some.
WITH_WRONG_POSES = {0.1: 0.15, 0.25: 0.23, 0.5: 0.2, 1: 0.18, 1.5: 0.13, 3: 0.07, 6: 0.04}


class Pair(NamedTuple):
    cutout: Array  # (CROP, CROP, 4) uint8: the photo's object alone, with its mask
    reference: Array  # (CROP, CROP, 6) uint8
    flow: Array  # (CROP / STRIDE, CROP / STRIDE, 2) float16, from the reference to the photo


def blob_pairs(seed: tuple[int, ...]) -> list[Pair]:
    rng = np.random.default_rng(seed)
    blob = random_blob(rng)
    return [
        random_pair(blob, Rotation.random(None, rng).as_matrix(), rng, OFFSETS, one_sided=True)
        for _ in range(PAIRS_PER_SHAPE)
    ]


def background(seed: tuple[int, ...]) -> Array:
    rng = np.random.default_rng(seed)
    picture = clutter_picture(rng, 2 * CROP, int(rng.integers(20, 400)))
    return cv2.resize(picture, (CROP, CROP), interpolation=cv2.INTER_AREA)


def random_pair(
    mesh: Mesh, R: Array, rng: np.random.Generator, offsets: dict[float, float], one_sided: bool = False
) -> Pair:
    """Of a centred mesh of a blob's size, which the photo shows under `R`."""
    true = Pose(R, np.array([0, 0, rng.uniform(450, 1200)]))
    offset = rng.choice(list(offsets), p=list(offsets.values()))
    turn = Rotation.from_rotvec(rng.normal(0, 0.17 * offset, 3) * [1, 1, 0.7]).as_matrix()
    guess = Pose(turn @ R, true.t + rng.normal(0, min(offset, 1.5), 3) * [4, 4, 0.05 * true.t[2]])
    K = crop_camera_around(guess.apply(mesh.hull), np.eye(3), CROP, PADDING).K

    def drawn(mesh: Mesh, pose: Pose) -> Surface:
        return draw(_front(mesh, pose) if one_sided else mesh, pose, K, (CROP, CROP))

    reference, seen = drawn(mesh, guess), drawn(_imperfect(mesh, rng), true)
    flow = project(true.apply(reference.points[::STRIDE, ::STRIDE]), K) - CELLS
    return Pair(
        (np.dstack([_lit(seen, rng), seen.mask]) * 255).astype(np.uint8),
        (
            (network_input(np.zeros((CROP, CROP, 3), np.uint8), reference)[..., 3:] + 0.5).clip(0, 1) * 255
        ).astype(np.uint8),
        (flow * reference.mask[::STRIDE, ::STRIDE, None]).astype(np.float16),
    )


def _front(mesh: Mesh, pose: Pose) -> Mesh:
    """Without the faces that look away, so that a blob's open ends are holes to see through."""
    first, second, third = mesh.vertices[mesh.faces.T]
    facing = np.einsum("fi,fi->f", np.cross(second - first, third - first), pose.inverse.t - first) > 0
    return replace(mesh, faces=mesh.faces[facing], normals=mesh.normals[facing])


def _imperfect(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """A real part is mottled, stained and dented, and may have any colour if its mesh has none."""
    vertices = mesh.vertices
    colours = random_colour(rng) if mesh.colours is None else mesh.colours
    colours = colours * (1 + rng.uniform(0, 0.15) * waves(rng, vertices, 0.05, 1))
    if rng.random() < 0.3:
        stained = waves(rng, vertices, 0.1, 1)[:, 0] > 1.4
        colours[stained] = random_colour(rng)
    dents = waves(rng, vertices, 0.04) * rng.uniform(0, 0.5)
    ripples = waves(rng, vertices, 0.25) * rng.uniform(0, 0.15)
    normals = mesh.normals + ripples.take(mesh.faces, 0)
    return replace(mesh, vertices=vertices + dents, normals=normals, colours=colours.astype(np.float32))


def _lit(surface: Surface, rng: np.random.Generator) -> Array:
    """Under a random light, and darker in its hollows."""
    direction = rng.normal(0, 0.8), rng.normal(0, 0.8), -1.0
    ambient, diffuse = rng.uniform(0.2, 0.7), rng.uniform(0.15, 0.8)
    light = Light(direction, ambient, diffuse, rng.choice([0, rng.uniform(0, 0.7)]))
    covered = cv2.GaussianBlur(surface.mask.astype(np.float32), (0, 0), 5)
    depth_around = cv2.GaussianBlur(surface.depth, (0, 0), 5) / (covered + 1e-6)
    hollowness = ((surface.depth - depth_around) / 8).clip(0, 1)
    return surface.shaded(light) * (1 - rng.uniform(0, 0.6) * hollowness[..., None])
