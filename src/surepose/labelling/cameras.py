"""From the board's corners to each camera's pose, and to the intrinsics where they are not known."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from surepose.errors import InputError
from surepose.geometry.board import Board
from surepose.geometry.cameras import Camera
from surepose.geometry.pnp import fit_pose
from surepose.geometry.poses import Array, Pose
from surepose.labelling.corners import Corners

MIN_CORNERS = 10
MIN_SPREAD = 0.6  # in squares: the corners' standard deviation across their narrowest direction
MAX_MISFIT = 0.002  # in radians, so 2 pixels at a focal length of 1,000
MIN_PHOTOS_FOR_LENS = 10
MAX_LENS_ERROR = 0.005


@dataclass(frozen=True, eq=False)
class BoardPose:
    pose: Pose  # from the board's frame to the camera's
    covariance: Array  # (6, 6) of a rotation vector about the board's origin and t, in the camera's frame
    misfit: float  # the corners' typical distance from where they should be, in radians


def is_enough(board: Board, corners: Corners) -> bool:
    """Corners along one line leave the board free to swing about it."""
    if len(corners.ids) < MIN_CORNERS:
        return False
    narrowest = np.linalg.eigvalsh(np.cov(corners.on(board)[:, :2].T))[0]
    return bool(narrowest > (MIN_SPREAD * board.square_mm) ** 2)


def board_pose(board: Board, corners: Corners, camera: Camera) -> BoardPose:
    points, seen = corners.on(board), camera.rays(corners.pixels)[:, :2].copy()
    _, turn, shift = cv2.solvePnP(points, seen, np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP)
    pose = Pose(Rotation.from_rotvec(np.ravel(turn)).as_matrix(), np.ravel(shift))
    for _ in range(2):
        placed = pose.apply(points)
        errors = np.abs(placed[:, :2] / placed[:, 2:] - seen)
        # The median ignores stray corners. Six of the errors were spent on the pose.
        misfit = float(1.48 * np.median(errors) * np.sqrt(errors.size / (errors.size - 6))) + 1e-7
        pose, covariance = fit_pose(pose, points, seen, np.full(seen.shape, misfit))
    return BoardPose(pose, covariance / len(points), misfit)


def calibrate_lens(board: Board, seen: Sequence[Corners], size: tuple[int, int]) -> tuple[Camera, float]:
    """The camera, and the standard error of its focal length and principal point, over the focal length."""
    mend = "Take more, from all around and with the board in all parts of the picture, or give --camera."
    if len(seen) < MIN_PHOTOS_FOR_LENS:
        raise InputError(
            f"{len(seen)} photos show the board, but the intrinsics need {MIN_PHOTOS_FOR_LENS}.\n{mend}"
        )
    guess = np.array([[max(size), 0, (size[0] - 1) / 2], [0, max(size), (size[1] - 1) / 2], [0, 0, 1]])
    _, K, distortion, _, _, errors, _, _ = cv2.calibrateCameraExtended(
        [corners.on(board).astype(np.float32) for corners in seen],
        [corners.pixels.astype(np.float32) for corners in seen],
        size,
        guess,
        np.zeros(5),
        flags=cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_FIX_K3,
    )
    error = float(np.linalg.norm(np.ravel(errors)[1:4]) / K[0, 0])
    if not 0 < error < MAX_LENS_ERROR:
        raise InputError(f"These photos fix the intrinsics only to {error:.1%}.\n{mend}")
    return Camera(K, size, np.ravel(distortion)), error
