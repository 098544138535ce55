"""Finding the board's corners in a photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from surepose.geometry.board import BOARDS, MARKERS, Board
from surepose.geometry.poses import Array

SEARCH_SIDE = 1600  # markers are looked for in a copy of at most this size
PATCH = 32  # pixels to a square's side, where a corner is looked at face on
REACH = 5  # of those: the markers begin just beyond
MIN_LIKENESS = 0.9


@dataclass(frozen=True, eq=False)
class Corners:
    ids: Array  # (N,) counted along the rows of the board's inner corners
    pixels: Array  # (N, 2)

    def __getitem__(self, chosen: Array) -> "Corners":
        return Corners(self.ids[chosen], self.pixels[chosen])

    def on(self, board: Board) -> Array:
        """(N, 3) in the board's frame."""
        return _places(board)[self.ids]


def _places(board: Board) -> Array:
    return np.reshape(board.charuco().getChessboardCorners(), (-1, 3)).astype(float)


def find_corners(image: Array) -> tuple[Board | None, Corners]:
    """The board that the photo shows, if any, and those of its corners that nothing hides."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    scale = min(1.0, SEARCH_SIDE / max(grey.shape))
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    settings = cv2.aruco.DetectorParameters()
    settings.adaptiveThreshWinSizeMax, settings.adaptiveThreshWinSizeStep = 63, 15
    settings.perspectiveRemovePixelPerCell, settings.perspectiveRemoveIgnoredMarginPerCell = 8, 0.25
    quads, ids, _ = cv2.aruco.ArucoDetector(MARKERS, settings).detectMarkers(small)
    ids = np.zeros(0, int) if ids is None else np.ravel(ids)
    board = max(BOARDS, key=lambda board: np.isin(ids, board.markers).sum())
    own, nothing = np.isin(ids, board.markers), Corners(np.zeros(0, int), np.zeros((0, 2)))
    if own.sum() < 3:
        return None, nothing
    printed = np.array(board.charuco().getObjPoints())[ids[own] - board.first_marker, :, :2].reshape(-1, 2)
    seen = (np.array(quads)[own].reshape(-1, 2) + 0.5) / scale - 0.5
    if (homography := cv2.findHomography(seen, printed, cv2.RANSAC, board.square_mm / 8)[0]) is None:
        return board, nothing
    corners = nothing
    for _ in range(2):  # the first round's corners guide the second further from the markers
        corners = _measured(grey, board, np.linalg.inv(homography))
        if len(corners.ids) < 8:
            break
        better = cv2.findHomography(corners.pixels, corners.on(board)[:, :2])[0]
        homography = homography if better is None else better
    return board, corners


def _measured(grey: Array, board: Board, to_photo: Array) -> Corners:
    """Each corner is the centre about which its neighbourhood is symmetric, whatever the blur or gamma."""

    def in_photo(points: Array) -> Array:
        return cv2.perspectiveTransform(points.reshape(-1, 1, 2), to_photo).reshape(points.shape)

    step, places = board.square_mm / PATCH, _places(board)[:, :2].copy()
    pixels_per_step = np.linalg.norm(in_photo(places + np.array([step, 0])) - in_photo(places), axis=1)
    smooth = cv2.GaussianBlur(grey, (0, 0), float(np.clip(np.median(pixels_per_step) / 2, 0.5, 8)))
    grid = step * np.stack(np.meshgrid(*[np.arange(-REACH, REACH + 1)] * 2), -1)
    start, smooth = places.copy(), smooth.astype(np.float32)
    for _ in range(6):
        where = in_photo(places[:, None, None] + grid).reshape(len(places), -1, 2).astype(np.float32)
        patches = cv2.remap(smooth, where[..., 0], where[..., 1], cv2.INTER_LINEAR)
        patches = patches.reshape(-1, *grid.shape[:2])
        odd = (patches - patches[:, ::-1, ::-1]) / 2
        slopes = np.stack(np.gradient(patches - odd, step, axis=(2, 1)), -1).reshape(len(places), -1, 2)
        normal = slopes.swapaxes(1, 2) @ slopes + 1e-3 * np.eye(2)
        shift = np.linalg.solve(normal, -slopes.swapaxes(1, 2) @ odd.reshape(len(places), -1, 1))[..., 0]
        places += shift.clip(-2 * step, 2 * step)
    cross = np.tanh(grid / (2.5 * step)).prod(2)
    centred = patches - patches.mean((1, 2), keepdims=True)
    energy = (centred**2).sum((1, 2)) + 1
    likeness = np.abs((centred * cross).sum((1, 2))) / np.sqrt(energy * (cross**2).sum())
    # The part's edge or its shadow's would pull a corner, and both spoil the symmetry.
    clean = (likeness > MIN_LIKENESS) & ((odd**2).sum((1, 2)) < 0.02 * energy)
    found = Corners(np.arange(len(places)), in_photo(places))
    return found[clean & (np.abs(places - start).max(1) < board.square_mm / 5)]
