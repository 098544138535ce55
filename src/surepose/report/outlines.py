"""A pose drawn on its photo."""

from collections.abc import Sequence

import cv2
import numpy as np

from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Photo, aim_at, crop_camera_around
from surepose.geometry.poses import Array, Pose
from surepose.mesh.mesh import Mesh
from surepose.render.raster import draw

SIZE = 384
COLOURS = (0, 255, 90), (255, 60, 200), (0, 200, 255), (255, 200, 0)


def outline(camera: Camera, mesh: Mesh, pose: Pose, size: int = SIZE) -> list[Array]:
    """The silhouette's closed curves, holes included, in the photo's pixels. `mesh` is centred."""
    crop_camera = crop_camera_around(pose.apply(mesh.hull), aim_at(pose.t), size, 1.05)
    mask = draw(mesh, crop_camera.from_camera @ pose, crop_camera.K, (size, size)).mask
    curves, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [camera.pixels(crop_camera.rays(curve[:, 0])) for curve in curves]


def overlay(photo: Photo, posed: Sequence[tuple[Mesh, Pose]]) -> Array:
    picture, subpixel_bits = photo.image.copy(), 4
    width = max(round(max(picture.shape) / 800), 1)
    for number, (mesh, pose) in enumerate(posed):
        curves = [
            (curve * 2**subpixel_bits).round().astype(np.int32) for curve in outline(photo.camera, mesh, pose)
        ]
        cv2.polylines(
            picture, curves, True, COLOURS[number % len(COLOURS)], width, cv2.LINE_AA, subpixel_bits
        )
    return picture
