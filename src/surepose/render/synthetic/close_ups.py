"""Small synthetic photos of one mesh, with clutter, occluders and a camera's faults."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Photo, intrinsics
from surepose.geometry.poses import Array, Pose
from surepose.mesh.mesh import Mesh
from surepose.render.raster import Light, Surface, draw
from surepose.render.synthetic.patterns import clutter_picture, random_colour
from surepose.render.synthetic.shapes import random_lump

SIZE = 192
SPRITE = 128


class Scene(NamedTuple):
    photo: Photo
    pose: Pose
    depth: Array  # of the part, hidden or not, and 0 off it
    visible: Array  # the mask of what no occluder hides


@cache
def props() -> tuple[list[Array], list[Array]]:
    """Backgrounds, and lumps as RGBA cut-outs."""
    rng = np.random.default_rng(0)
    backgrounds = [clutter_picture(rng, 384, rng.integers(40, 400)) / np.float32(255) for _ in range(24)]
    lumps = []
    for _ in range(64):
        surface = draw(
            random_lump(rng, 1.0),
            Pose.shift(np.array([0, 0, 5.0])),
            intrinsics(4.5 * SPRITE, SPRITE),
            (SPRITE, SPRITE),
        )
        lumps.append(np.dstack([surface.shaded(random_light(rng)), surface.mask]))
    return backgrounds, lumps


def random_light(rng: np.random.Generator) -> Light:
    direction = rng.normal(0, 0.7), rng.normal(0, 0.7), -1.0
    return Light(
        direction, rng.uniform(0.25, 0.7), rng.uniform(0.2, 0.8), rng.choice([0, rng.uniform(0, 0.5)])
    )


def draw_painted(mesh: Mesh, pose: Pose, K: Array, side: int, rng: np.random.Generator) -> Surface:
    """A mesh without colour may have any."""
    surface = draw(mesh, pose, K, (side, side))
    if mesh.has_colour:
        return surface
    return surface._replace(albedo=surface.mask[..., None] * random_colour(rng).astype(np.float32))


def coarsened(image: Array, side: int, most_noise: float, rng: np.random.Generator) -> Array:
    """As a noisy camera with only `side` pixels across would show it."""
    small = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    small = small + rng.standard_normal(small.shape, np.float32) * rng.uniform(0, most_noise)
    return cv2.resize(small, image.shape[:2], interpolation=cv2.INTER_CUBIC).clip(0, 1)


def _paste_lump(image: Array, rng: np.random.Generator, side: float, distance: float) -> Array:
    """Paste a lump `side` pixels across at `distance` pixels from the middle, and give its mask."""
    lumps = props()[1]
    placing: Array = cv2.getRotationMatrix2D((SPRITE / 2, SPRITE / 2), rng.uniform(0, 360), side / SPRITE)
    angle = rng.uniform(0, 2 * np.pi)
    placing[:, 2] += (SIZE - SPRITE) / 2 + distance * np.array([np.cos(angle), np.sin(angle)])
    lump = cv2.warpAffine(lumps[rng.integers(len(lumps))], placing, (SIZE, SIZE))
    channels = cv2.split(lump)
    image *= cv2.merge([1 - channels[3]] * 3)
    image += cv2.merge([channels[index] for index in rng.permutation(3)])
    return channels[3] > 0.5


def synthetic_scene(mesh: Mesh, R: Array, rng: np.random.Generator, span_mm: float = 0.0) -> Scene:
    """The centred `mesh` under `R`, in the middle of a photo that shows at least `span_mm` across."""
    pose = Pose(R, np.array([0, 0, rng.uniform(3.5, 7) * mesh.diameter]))
    span = max(1.4 * mesh.diameter, span_mm)
    K, across = intrinsics(SIZE * pose.t[2] / span, SIZE), SIZE * mesh.diameter / span
    surface = draw_painted(mesh, pose, K, SIZE, rng)

    backgrounds = props()[0]
    top, left = rng.integers(0, len(backgrounds[0]) - SIZE, 2)
    image: Array = backgrounds[rng.integers(len(backgrounds))][
        top : top + SIZE, left : left + SIZE, rng.permutation(3)
    ].copy()
    for _ in range(2):
        _paste_lump(image, rng, rng.uniform(0.6, 1.5) * across, rng.uniform(0.3, 0.8) * across)
    tint = (rng.uniform(0.6, 1.25) * rng.uniform(0.88, 1.12, 3)).astype(np.float32)
    visible = surface.mask
    on_part = Surface(*(each[visible] for each in surface))
    image[visible] = on_part.shaded(random_light(rng)) * tint
    for _ in range(rng.choice(3, p=[0.3, 0.45, 0.25])):
        visible &= ~_paste_lump(image, rng, rng.uniform(0.6, 1.3) * across, rng.uniform(0.3, 0.6) * across)

    coarse = int(SIZE * min(rng.uniform(50, 150) / across, 1))
    image = coarsened(image, coarse, 0.025, rng) ** rng.uniform(0.8, 1.3)
    return Scene(Photo((255 * image).round().astype(np.uint8), Camera(K)), pose, surface.depth, visible)


def synthetic_photo(
    mesh: Mesh, R: Array, rng: np.random.Generator, span_mm: float = 0.0
) -> tuple[Photo, Pose]:
    return synthetic_scene(mesh, R, rng, span_mm)[:2]


def sample_pictures(count: int, size: int) -> list[Array]:
    """The same made-up things in clutter for every user, to fit statistics that belong to no dataset."""
    rng = np.random.default_rng(1)
    rotations = Rotation.random(count, rng).as_matrix()
    photos = [synthetic_photo(random_lump(rng, 100.0), R, rng)[0] for R in rotations]
    return [cv2.resize(photo.image, (size, size), interpolation=cv2.INTER_CUBIC) for photo in photos]
