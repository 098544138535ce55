"""Small photos of things on a table, with shadows, matt or metal surfaces, and a camera's faults."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from surepose.geometry.board import PAPERS
from surepose.geometry.crops import aim_at, crop_camera_around, resizing
from surepose.geometry.poses import Array, Pose, project, unit
from surepose.mesh.mesh import Mesh
from surepose.render.raster import draw
from surepose.render.synthetic.blobs import waves
from surepose.render.synthetic.patterns import clutter_picture, label_picture, random_colour

SIZE = 256
FINE = 2 * SIZE  # drawn at this size, so that edges fall between pixels
SHADOW_MAP = 192
Placed = tuple[Mesh, Pose]


@cache
def _pictures() -> dict[str, list[Array]]:
    rng = np.random.default_rng(0)
    return {
        "board": [np.dstack([board.page(page, 3)] * 3) for board, page in PAPERS.values()],
        "clutter": [clutter_picture(rng, 640, int(rng.integers(15, 500))) for _ in range(24)],
        "print": [label_picture(rng) for _ in range(8)],
    }


def random_table(rng: np.random.Generator, photos: Sequence[Array] = (), plain_share: float = 0.3) -> Array:
    """(FINE, FINE, 3) in [0, 1]: plain, a marker board, clutter, print, bars, or a piece of a photo."""
    picture: Array
    plain = np.full((FINE, FINE, 3), 255 * random_colour(rng), np.uint8)
    kind = rng.choice(["board", "board", "clutter", "print", "bars", *["photo"] * 3 * bool(photos)])
    if rng.random() < plain_share:
        picture = plain
    elif kind == "bars":
        picture, turn = plain, rng.uniform(0, np.pi)
        for _ in range(rng.integers(2, 14)):
            angle, start = turn + rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]), rng.uniform(0, FINE, 2)
            reach = rng.uniform(60, FINE) * np.array([np.cos(angle), np.sin(angle)])
            ends = np.array([start - reach, start + reach]).astype(int).tolist()
            colour = (255 * random_colour(rng)).tolist()
            cv2.line(picture, ends[0], ends[1], colour, int(rng.integers(3, 50)), cv2.LINE_AA)
    else:
        choices = photos if kind == "photo" else _pictures()[kind]
        source = choices[rng.integers(len(choices))]
        slant, side = (0.0, SIZE) if kind == "photo" else (0.15, rng.uniform(250, 700))
        square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
        spin = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), side)[:, :2]
        corners = (square - 0.5 + rng.normal(0, slant / 2, (4, 2))) @ spin
        corners += rng.uniform(0.2, 0.8, 2) * source.shape[1::-1]
        warp = cv2.getPerspectiveTransform(corners.astype(np.float32), square * FINE)
        border = cv2.BORDER_TRANSPARENT if kind == "board" else cv2.BORDER_REFLECT
        picture = cv2.warpPerspective(source, warp, (FINE, FINE), plain, cv2.INTER_LINEAR, border)
    black = rng.uniform(0, 0.12)
    return picture.astype(np.float32) * ((rng.uniform(0.6, 1) - black) / 255) + black


def tabletop(
    things: Sequence[Placed], up: Array, table: Array, K: Array, metal_share: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The photo, and the mask of what it shows of the first thing, on whose lowest point the table lies."""
    fine_K = resizing(FINE / SIZE) @ K
    sun = unit(up + rng.normal(0, 0.5, 3) + [0, 0, -0.4])
    ambient, strength, softness = rng.uniform(0.25, 0.8), rng.uniform(0.1, 0.8), rng.choice([1, 3, 8])
    shadows = _Shadows(things, sun)
    height = (things[0][1].apply(things[0][0].hull) @ up).min()
    coarse = np.indices((SIZE // 2,) * 2).T.reshape(-1, 2)
    rays = np.c_[coarse, np.ones(len(coarse))] @ np.linalg.inv(resizing(0.5) @ K).T
    sunlit = shadows.lit(rays * (height / np.minimum(rays @ up, -0.05))[:, None]).reshape(SIZE // 2, -1)
    sunlit = cv2.resize(cv2.GaussianBlur(sunlit, (0, 0), softness / 2), (FINE, FINE))
    image = table * (1 - rng.uniform(0.3, 1) * strength / (ambient + strength) * (1 - sunlit))[..., None]

    nearest, owner = np.full((FINE, FINE), np.inf, np.float32), np.full((FINE, FINE), -1, np.int8)
    is_metal = rng.random() < metal_share
    for number, (mesh, pose) in enumerate(things):
        surface = draw(mesh, pose, fine_K, (FINE, FINE))
        on = np.nonzero(surface.mask & (surface.depth < nearest))
        points, normals = pose.apply(surface.points[on]), surface.normals[on]
        lit = np.ones((FINE, FINE), np.float32)
        lit[on] = shadows.lit(points + 0.015 * mesh.diameter * normals)
        direct = strength * cv2.blur(lit, (2 * softness + 1,) * 2)[on]
        covered, depths = (
            cv2.blur(each, (25, 25))[on] for each in (surface.mask.astype(np.float32), surface.depth)
        )
        hollowness = ((surface.depth[on] - depths / covered) / (0.06 * mesh.diameter)).clip(0, 1)
        sky = ambient * (1 + rng.uniform(0, 0.4) * normals @ up) * (1 - rng.uniform(0, 0.6) * hollowness)
        shade = (sky + direct * (normals @ sun).clip(0))[:, None]
        sight = unit(points)
        mirrored = sight - 2 * (sight * normals).sum(1, keepdims=True) * normals
        gloss = rng.uniform(0.3, 1.5) if is_metal else rng.choice([0, rng.uniform(0, 0.5)])
        highlight = gloss * direct * (mirrored @ sun).clip(0) ** rng.choice([4, 12, 40])
        if is_metal:
            reach = (height - points @ up) / np.minimum(mirrored @ up, -1e-3)
            below = project(points + reach.clip(0, 2 * mesh.diameter)[:, None] * mirrored, fine_K)
            column, row = below.clip(0, FINE - 1).astype(int).T
            room = 0.7 + 0.3 * waves(rng, mirrored, rng.uniform(1, 4), 1)
            seen = cv2.blur(image, (rng.integers(5, 60),) * 2)[row, column]
            mirror = rng.uniform(0.2, 0.9)
            shade = (1 - mirror) * shade + mirror * np.where((mirrored @ up < 0)[:, None], seen, room)
        mottle = rng.uniform(0, 0.12) * waves(rng, points / mesh.diameter, rng.choice([3, 8, 25]), 1)
        grain = rng.choice([0, 0.02, 0.1]) * rng.standard_normal((len(points), 1))
        image[on] = surface.albedo[on] * shade * (1 + mottle + grain) + highlight[:, None]
        nearest[on], owner[on] = surface.depth[on], number
    return through_camera(image, rng), owner[::2, ::2] == 0


class _Shadows:
    def __init__(self, things: Sequence[Placed], sun: Array):
        corners = np.concatenate([pose.apply(mesh.hull) for mesh, pose in things])
        aim, far = aim_at(-sun), 20 * np.ptp(corners, axis=0).max()
        self.to_sun = Pose(aim, -aim @ (corners.mean(0) + far * sun))
        self.K = crop_camera_around(self.to_sun.apply(corners), np.eye(3), SHADOW_MAP, 1.05).K
        depths = np.array(
            [draw(mesh, self.to_sun @ pose, self.K, (SHADOW_MAP,) * 2).depth for mesh, pose in things]
        )
        self.depth = np.where(depths > 0, depths, np.inf).min(0) + far / 2000

    def lit(self, points: Array) -> Array:
        seen = self.to_sun.apply(points)
        column, row = project(seen, self.K).round().clip(0, SHADOW_MAP - 1).astype(int).T
        return (seen[:, 2] < self.depth[row, column]).astype(np.float32)


def through_camera(image: Array, rng: np.random.Generator) -> Array:
    """(SIZE, SIZE, 3) uint8, from as crisp as a rendering to as poor as a webcam's."""
    poorness = rng.choice([0.1, 0.5, 1.0])
    image = cv2.resize(image.clip(0, 1.2), (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    image = cv2.GaussianBlur(image, (0, 0), 0.3 + poorness * rng.uniform(0, 1.2))
    sharpening = poorness * rng.uniform(0, 1)
    image = cv2.addWeighted(image, 1 + sharpening, cv2.GaussianBlur(image, (0, 0), 1.5), -sharpening, 0)
    gains = (
        255
        * rng.choice([1, 0.5], p=[0.9, 0.1])
        * rng.uniform(0.85, 1.35)
        * (1 + poorness * rng.normal(0, 0.05, 3))
    )
    image = image * gains + rng.standard_normal(image.shape, np.float32) * poorness * rng.uniform(0, 6)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(100 - poorness * rng.uniform(0, 30))]
    picture = cv2.imdecode(
        cv2.imencode(".jpg", image.clip(0, 255).astype(np.uint8), quality)[1], cv2.IMREAD_COLOR
    )
    assert picture is not None
    return picture
