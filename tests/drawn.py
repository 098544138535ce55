"""Parts and photos that need no store and no backbone."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Photo, aim_at, resizing
from surepose.geometry.poses import Pose, unit
from surepose.mesh.part import Part
from surepose.mesh.resting import resting_ups
from surepose.render.raster import Light, draw
from surepose.render.synthetic.patterns import clutter_picture
from surepose.render.synthetic.scenes import SIZE, K
from surepose.render.synthetic.shapes import PARTS
from surepose.uncertainty.observation import Observation

UP, ORIGIN = unit(np.array([0.1, -0.7, -0.7])), np.array([0.0, 0, 900])  # of a table


def made_up_part(name, flips=()):
    mesh, symmetries = PARTS[name]()
    near = np.array([np.diag([*signs, 1.0]) for signs in flips]).reshape(-1, 4, 4)
    return Part("", mesh, mesh, "", "", np.zeros(3), mesh.hull, symmetries, near, "", np.zeros(3))


def made_up_observation(pose, score=1.0):
    covariance = np.diag([0.01, 0.01, 0.01, 0.5, 0.5, 4]) ** 2
    return Observation(pose=pose, score=score, covariance=covariance, log_flow_scale=0.0, K=K)


def on_table(part, place, rng, lift=0.0):
    rest = rng.choice(resting_ups(part.mesh))
    spin = Rotation.from_rotvec(UP * rng.uniform(0, 2 * np.pi)) * Rotation.align_vectors(UP, rest)[0]
    R, sideways = spin.as_matrix(), 170 * np.array([place % 3 - 1, place // 3 - 0.5]) @ aim_at(UP)[:2]
    return Pose(R, ORIGIN + sideways + UP * (lift - (part.hull @ R.T @ UP).min()))


def photo_of(placed, seed=0, zoom=1):
    """Of (part, pose) pairs over clutter. It is drawn at twice the size, so edges fall between pixels."""
    rng, size = np.random.default_rng(seed), (zoom * SIZE[0], zoom * SIZE[1])
    large = 2 * size[0], 2 * size[1]
    image = cv2.resize(clutter_picture(rng, 256, 40), large).astype(np.float32) / 400
    for part, pose in sorted(placed, key=lambda each: -each[1].t[2]):
        surface = draw(part.mesh, pose, resizing(2 * zoom) @ K, large)
        image[surface.mask] = surface.shaded(Light((0.6, -0.5, -1), 0.6, 0.9))[surface.mask]
    image = cv2.GaussianBlur(cv2.resize(image, size, interpolation=cv2.INTER_AREA), (0, 0), 0.6)
    noisy = 255 * image + rng.normal(0, 1.5, image.shape)
    return Photo(noisy.clip(0, 255).astype(np.uint8), Camera(resizing(zoom) @ K))
