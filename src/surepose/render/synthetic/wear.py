"""Taking the crispness out of a synthetic scene. A backbone's features tell it from a real photo by that."""

from functools import cache

import cv2
import numpy as np

from surepose.geometry.crops import Photo
from surepose.geometry.poses import Array
from surepose.render.synthetic.close_ups import SIZE, Scene
from surepose.render.synthetic.patterns import label_picture, random_colour

CUT_OFF_SHARE = 0.08
PLAIN_SHARE = 0.25  # of the scenes with no occluder


@cache
def _prints() -> list[Array]:
    rng = np.random.default_rng(0)
    return [cv2.resize(label_picture(rng), (2 * SIZE,) * 2, interpolation=cv2.INTER_AREA) for _ in range(8)]


def worn(scene: Scene, rng: np.random.Generator) -> Scene:
    image, visible = scene.photo.image.astype(np.float32), scene.visible
    on_part = image[visible]
    image = _surroundings(image, scene, rng)
    if len(on_part):  # soft light flattens the shading
        middle = on_part.mean(0)
        image[visible] = (middle + rng.uniform(0.45, 1.1) * (on_part - middle)) * rng.uniform(0.9, 1.3)
    picture = _through_camera(image, rng)
    if rng.random() < CUT_OFF_SHARE:  # by the photo's edge
        inside = np.rot90(np.indices(visible.shape)[0] > SIZE * rng.uniform(0.25, 0.5), rng.integers(4))
        picture, visible = picture * inside[..., None], visible & inside
    return scene._replace(photo=Photo(picture, scene.photo.camera), visible=visible)


def _surroundings(image: Array, scene: Scene, rng: np.random.Generator) -> Array:
    """Sometimes plain or printed, duller than random colours, and in the part's shadow."""
    if rng.random() < PLAIN_SHARE and np.array_equal(scene.visible, scene.depth > 0):
        image = np.full_like(image, 255 * random_colour(rng))
    elif rng.random() < 0.5:
        top, left = rng.integers(SIZE, size=2)
        printed = np.rot90(_prints()[rng.integers(8)][top : top + SIZE, left : left + SIZE], rng.integers(4))
        regions = cv2.resize(rng.random((3, 3)), (SIZE, SIZE), interpolation=cv2.INTER_CUBIC) > 0.4
        image = cv2.copyTo(printed.astype(np.float32), (regions & (scene.depth == 0)).astype(np.uint8), image)
    image = _saturated(image, rng.uniform(0.15, 1))
    shadow = np.roll(cv2.blur((scene.depth > 0).astype(np.float32), (13, 13)), rng.integers(-8, 9, 2), (0, 1))
    return image * cv2.merge([1 - rng.uniform(0, 0.7) * shadow] * 3)


def _saturated(image: Array, saturation: float) -> Array:
    return cv2.transform(image, saturation * np.eye(3) + (1 - saturation) / 3)


def _through_camera(image: Array, rng: np.random.Generator) -> Array:
    """Blur, shake, sharpening, haze, noise and compression, at the size of a small part in a photo."""
    side = int(SIZE * rng.uniform(0.4, 1))
    image = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.3:
        streak = cv2.line(np.zeros((7, 7), np.float32), (3, 3), rng.integers(7, size=2).tolist(), [1])
        centred = streak + streak[::-1, ::-1]
        image = cv2.filter2D(image, -1, centred / centred.sum())
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1.2))
    sharpening = rng.uniform(0, 1)
    image = cv2.addWeighted(image, 1 + sharpening, cv2.GaussianBlur(image, (0, 0), 1.5), -sharpening, 0)
    image = _saturated(image, rng.uniform(0.7, 1.3)) * rng.uniform(0.75, 1.1) + rng.uniform(0, 25)
    image += rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 4)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 100))]
    picture = cv2.imdecode(
        cv2.imencode(".jpg", image.clip(0, 255).astype(np.uint8), quality)[1], cv2.IMREAD_COLOR
    )
    assert picture is not None
    return cv2.resize(picture, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)
