"""Pieces of made-up photos in which a part appears at many sizes, among lumps, to learn where it is."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.crops import crop_camera_around
from surepose.geometry.poses import Array, Pose
from surepose.mesh.mesh import Mesh
from surepose.render.synthetic.close_ups import coarsened, draw_painted, props, random_light

PATCHES, PATCH = 20, 14
SIZE = PATCHES * PATCH
SIDES = (4.5, 20)  # of a part, in patches
MOST_COPIES = 5


class Tile(NamedTuple):
    image: Array  # (SIZE, SIZE, 3) uint8
    covered: Array  # (PATCHES, PATCHES): the share of each patch that shows the part
    boxes: Array  # (PATCHES, PATCHES, 3): the centre x, y and the longer side of that copy's box, in patches


def random_tile(mesh: Mesh, rng: np.random.Generator) -> Tile:
    backgrounds, lumps = props()
    span = rng.integers(100, len(backgrounds[0]))
    top, left = rng.integers(0, len(backgrounds[0]) - span, 2)
    piece = backgrounds[rng.integers(len(backgrounds))][top : top + span, left : left + span]
    image: Array = cv2.resize(piece[..., rng.permutation(3)], (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)

    usual_side = PATCH * np.exp(rng.uniform(*np.log(SIDES)))
    copies = int(np.clip(round(1.1 * (SIZE / usual_side) ** 1.3), 1, MOST_COPIES))
    owners, boxes, places = np.zeros((SIZE, SIZE), np.int32), [(0.0, 0.0, 1.0)], np.full((1, 2), -1e3)
    for is_part in rng.permutation([False, True] * copies):
        side, options = usual_side * rng.uniform(0.75, 1.3), rng.uniform(0.08, 0.92, (6, 2)) * SIZE
        x, y = options[np.linalg.norm(options[:, None] - places, axis=2).min(1).argmax()]
        places = np.r_[places, [[x, y]]]
        if is_part:
            boxes.append((x, y, side))
            cut_out = _cut_out(mesh, side, rng)
        else:
            lump = np.rot90(lumps[rng.integers(len(lumps))], rng.integers(4)).astype(np.float32)
            cut_out = cv2.resize(lump[..., [*rng.permutation(3), 3]], (int(1.2 * side),) * 2)
        owners[_paste(image, cut_out, x, y, rng)] = is_part * (len(boxes) - 1)

    image = coarsened(image, int(SIZE / rng.uniform(1, 2.6)), 0.02, rng)
    by_patch = owners.reshape(PATCHES, PATCH, PATCHES, PATCH)
    return Tile(
        (255 * image).astype(np.uint8),
        (by_patch > 0).mean((1, 3)),
        np.array(boxes)[by_patch.max((1, 3))] / PATCH,
    )


def _cut_out(mesh: Mesh, side: float, rng: np.random.Generator) -> Array:
    """RGBA, with the part's box `side` pixels across."""
    pose = Pose(Rotation.random(None, rng).as_matrix(), np.array([0, 0, rng.uniform(3, 8) * mesh.diameter]))
    crop_camera = crop_camera_around(pose.apply(mesh.hull), np.eye(3), int(1.1 * side), 1.1)
    surface = draw_painted(mesh, pose, crop_camera.K, crop_camera.size, rng)
    tint = rng.uniform(0.6, 1.25) * rng.uniform(0.9, 1.1, 3)
    colour = surface.shaded(random_light(rng)) * surface.mask[..., None] * tint
    return np.dstack([colour, surface.mask]).astype(np.float32)


def _paste(image: Array, cut_out: Array, x: float, y: float, rng: np.random.Generator) -> Array:
    """Centred on (x, y), and half of the time with a shadow. Gives its mask."""

    def placed(picture: Array, shift: Array) -> Array:
        return cv2.warpAffine(
            picture, np.c_[np.eye(2), np.add(shift, (x, y)) - len(picture) / 2], (SIZE, SIZE)
        )

    *colour, alpha = cv2.split(placed(cut_out, np.zeros(2)))
    kept = 1 - alpha
    if rng.random() < 0.5:
        shadow = placed(cut_out[..., 3].copy(), rng.normal(0, 0.15 * len(cut_out), 2))
        kept *= 1 - rng.uniform(0.2, 0.7) * cv2.blur(shadow, (int(rng.integers(3, 25)),) * 2)
    image *= cv2.merge([kept] * 3)
    image += cv2.merge(colour)
    return alpha > 0.5
