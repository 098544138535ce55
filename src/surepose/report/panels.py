"""What the gallery draws on a crop: small pictures, and curves as SVG paths in a square of side SIDE."""

import io
from collections.abc import Iterable

import cv2
import numpy as np
from matplotlib import colormaps
from PIL import Image

from surepose.geometry.cameras import Camera
from surepose.geometry.crops import CropCamera
from surepose.geometry.poses import Array, Pose, project
from surepose.mesh.mesh import Mesh
from surepose.report.outlines import outline
from surepose.uncertainty.keypoints import KeypointSets
from surepose.uncertainty.purse import Purse
from surepose.uncertainty.ransag import ransag

SIDE = 224
SAMPLED_POSES = 8
SAMPLING_TRIALS = 150
MOST_CURVES = 12  # of one outline: a perforated sheet would fill the page with its holes
SIMILARITY_RANGE = 0, 0.9


def jpeg(image: Array) -> bytes:
    file = io.BytesIO()
    Image.fromarray(image).resize((SIDE, SIDE), Image.Resampling.LANCZOS).save(file, "JPEG", quality=80)
    return file.getvalue()


def heat_map(similarities: Array) -> bytes:
    """A PNG with a pixel for each patch, on one scale for all crops."""
    file = io.BytesIO()
    colours = colormaps["viridis"](np.interp(similarities, SIMILARITY_RANGE, (0, 1)), bytes=True)
    Image.fromarray(colours[..., :3]).save(file, "PNG")
    return file.getvalue()


def pose_path(crop_camera: CropCamera, mesh: Mesh, pose: Pose) -> str:
    pose = crop_camera.from_camera @ pose
    if pose.apply(mesh.hull)[:, 2].min() <= 0:
        return ""
    curves = sorted(outline(Camera(crop_camera.resized(SIDE).K), mesh, pose, SIDE), key=len)[-MOST_CURVES:]
    return _path(cv2.approxPolyDP(curve.astype(np.float32), 0.9, True)[:, 0] for curve in curves)


def sets_path(crop_camera: CropCamera, K: Array, sets: KeypointSets) -> str:
    """`sets` are in the pixels of the ideal camera K."""
    values, vectors = np.linalg.eigh(sets.shapes)
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    rims = (circle / np.sqrt(values)[:, None]) @ vectors.swapaxes(1, 2) + sets.centres[:, None]
    rays = [Camera(K).rays(rim) @ crop_camera.aim.T for rim in rims]
    return _path(project(rim, crop_camera.resized(SIDE).K) for rim in rays if rim[:, 2].min() > 0)


def sample_paths(crop_camera: CropCamera, mesh: Mesh, purse: Purse) -> list[str]:
    average = ransag(purse, SAMPLING_TRIALS)
    samples = zip(average.rotations[:SAMPLED_POSES], average.translations)
    return [pose_path(crop_camera, mesh, Pose(R, t)) for R, t in samples]


def _path(curves: Iterable[Array]) -> str:
    # SVG has a pixel's corner, not its centre, at whole numbers.
    return "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in curve + 0.5) + "Z" for curve in curves)
