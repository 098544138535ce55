"""What a detector says about keypoints, its nonconformity scores, and the sets that they calibrate."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from surepose.errors import InputError
from surepose.geometry.poses import Array, Pose, project
from surepose.mesh.symmetries import Symmetries
from surepose.uncertainty.checks import camera_matrix, finite_array, symmetric_matrices

Kind = Literal["ball", "ellipse"]

TOP_CELLS = 100
CELL_VARIANCE = 1 / 12  # of a point anywhere in one cell; it keeps a one-cell peak's covariance invertible
LEAST_CONFIDENCE = 1e-6  # zero would make a covariance infinite
LEAST_QUANTILE = 1e-9  # zero would make a shape infinite
BOUNDARY_MARGIN = 1e-9  # a score equal to the quantile stays in its set, however the test rounds


@dataclass(frozen=True, eq=False)
class KeypointSets:
    """One ellipse of pixels y per keypoint: (y - centre)ᵀ shape (y - centre) <= 1."""

    centres: Array  # (K, 2)
    shapes: Array  # (K, 2, 2); zero for the whole plane

    def __post_init__(self) -> None:
        object.__setattr__(self, "centres", finite_array("centres", self.centres, None, 2))
        object.__setattr__(self, "shapes", symmetric_matrices("shapes", self.shapes, len(self.centres)))
        low, high = np.linalg.eigvalsh(self.shapes).T
        if (low < -1e-12 * high).any():
            raise InputError("shapes must be positive semidefinite, or the sets are not ellipses.")

    def levels(self, pixels: Array) -> Array:
        """(..., K) for pixels (..., K, 2): 0 at a set's centre and 1 on its boundary."""
        x, y = np.moveaxis(pixels - self.centres, -1, 0)
        return self.shapes[:, 0, 0] * x * x + 2 * self.shapes[:, 0, 1] * x * y + self.shapes[:, 1, 1] * y * y

    def worst_level(self, camera_points: Array, K: Array) -> Array:
        """(...) for keypoints (..., K, 3): the largest level, or infinity unless all are in front."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            levels = self.levels(project(camera_points, K))
        return np.where(camera_points[..., 2] > 0, levels, np.inf).max(-1)


@dataclass(frozen=True, eq=False)
class Keypoints:
    """One detection's keypoints, in image pixels. Balls use the first two fields, ellipses the others."""

    peaks: Array  # (K, 2)
    peak_probability: Array  # (K,) over the cell's side in pixels, so that ball scores count in cells
    means: Array  # (K, 2)
    covariances: Array  # (K, 2, 2)

    def __post_init__(self) -> None:
        peaks = finite_array("peaks", self.peaks, None, 2)
        checked = {
            "peaks": peaks,
            "peak_probability": finite_array("peak_probability", self.peak_probability, len(peaks)),
            "means": finite_array("means", self.means, len(peaks), 2),
            "covariances": _checked_covariances(self.covariances, len(peaks)),
        }
        if not len(peaks):
            raise InputError("There are no keypoints. A detection needs at least one.")
        if (checked["peak_probability"] < 0).any():
            raise InputError("peak_probability must not be negative.")
        for name, array in checked.items():
            object.__setattr__(self, name, array)

    @staticmethod
    def from_heatmaps(heatmaps: ArrayLike, to_image: ArrayLike) -> "Keypoints":
        """From maps (K, H, W) and the 3x3 or 2x3 matrix that takes a cell's (column, row) to its pixel.

        A map that is flat, or not finite, says only that its keypoint is somewhere in the map.
        """
        maps = np.asarray(heatmaps, float)
        if maps.ndim != 3 or not maps.size:
            raise InputError(f"heatmaps has shape {maps.shape}, but must be (keypoints, height, width).")
        if np.shape(to_image) == (2, 3):
            to_image = np.vstack([np.asarray(to_image), [0, 0, 1]])
        homography = finite_array("to_image", to_image, 3, 3)
        if np.linalg.matrix_rank(homography) < 3:
            raise InputError("to_image is singular. It must take heatmap cells to image pixels one to one.")

        peaks, probability, means, covariances = (np.array(part) for part in zip(*map(_summarise, maps)))
        peaks, at_peaks = _map_with_jacobians(homography, peaks)
        means, at_means = _map_with_jacobians(homography, means)
        cell_sides = np.sqrt(np.abs(np.linalg.det(at_peaks)))
        covariances = at_means @ covariances @ at_means.swapaxes(1, 2)
        return Keypoints(peaks, probability / cell_sides, means, covariances)

    @staticmethod
    def from_points(
        points: ArrayLike, covariances: ArrayLike | None = None, confidence: ArrayLike | None = None
    ) -> "Keypoints":
        """From pixels (K, 2), with covariances (K, 2, 2) or confidences (K,) if the detector has them.

        A ball's radius goes as 1 / confidence. Where one of the two is missing the other stands in for it,
        and with neither, all sets are equal discs.
        """
        pixels = finite_array("points", points, None, 2)
        spreads = None if covariances is None else _checked_covariances(covariances, len(pixels))
        if confidence is not None:
            weights = finite_array("confidence", confidence, len(pixels))
            if (weights < 0).any():
                raise InputError("confidence must not be negative. Use 0 for a keypoint that was not found.")
        else:
            weights = np.ones(len(pixels)) if spreads is None else np.linalg.det(spreads) ** -0.25
        if spreads is None:
            spreads = np.eye(2) / np.maximum(weights, LEAST_CONFIDENCE)[:, None, None] ** 2
        return Keypoints(pixels, weights, pixels, spreads)

    def score(
        self,
        kind: Kind,
        model_points: ArrayLike,
        K: ArrayLike,
        true_pose: Pose,
        symmetries: Symmetries | None = None,
    ) -> float:
        """The least quantile whose sets hold every true keypoint, for the best twin of `true_pose`."""
        points = finite_array("model_points", model_points, len(self.peaks), 3)
        pose = Pose(
            finite_array("true_pose.R", true_pose.R, 3, 3), finite_array("true_pose.t", true_pose.t, 3)
        )
        rotations, translations = (symmetries or Symmetries()).twins(pose)
        camera_points = points @ rotations.swapaxes(1, 2) + translations[:, None]
        level = float(self._unit_sets(kind).worst_level(camera_points, camera_matrix(K)).min())
        return math.sqrt(max(level, 0)) if kind == "ball" else level

    def sets(self, kind: Kind, quantile: float) -> KeypointSets:
        """The pixels whose score is at most `quantile`. An infinite quantile gives the whole plane."""
        if not quantile >= 0:
            raise InputError(f"quantile is {quantile}, but scores are never negative or NaN.")
        unit = self._unit_sets(kind)
        limit = max(quantile, LEAST_QUANTILE) * (1 + BOUNDARY_MARGIN)
        return KeypointSets(unit.centres, unit.shapes / (limit * limit if kind == "ball" else limit))

    def _unit_sets(self, kind: Kind) -> KeypointSets:
        if kind == "ball":
            return KeypointSets(self.peaks, self.peak_probability[:, None, None] ** 2 * np.eye(2))
        if kind == "ellipse":
            return KeypointSets(self.means, np.linalg.inv(self.covariances))
        raise InputError(f"kind is {kind!r}, but must be 'ball' or 'ellipse'.")


def _checked_covariances(values: ArrayLike, count: int) -> Array:
    covariances = symmetric_matrices("covariances", values, count)
    if (np.linalg.eigvalsh(covariances) <= 0).any():
        raise InputError("covariances must be positive definite. Add a little to the diagonal of flat ones.")
    return covariances


def _summarise(heatmap: Array) -> tuple[Array, float, Array, Array]:
    """One map's peak, the peak's probability, its mean and its covariance, in cells."""
    height, width = heatmap.shape
    if not np.isfinite(heatmap).all() or heatmap.min() == heatmap.max():
        middle = np.array([width - 1, height - 1]) / 2
        return middle, 1 / heatmap.size, middle, np.diag([width**2, height**2]) * CELL_VARIANCE

    mass = heatmap.ravel() - heatmap.min()
    mass[mass < np.median(mass)] = 0
    mass /= mass.sum()
    # A stable sort breaks ties the same way on every machine.
    contenders = np.flatnonzero(mass >= np.sort(mass)[-TOP_CELLS:][0])
    top = contenders[np.argsort(-mass[contenders], kind="stable")[:TOP_CELLS]]
    cells = np.c_[top % width, top // width].astype(float)
    weights = mass[top] / mass[top].sum()
    mean = weights @ cells
    covariance = (weights * (cells - mean).T) @ (cells - mean) + CELL_VARIANCE * np.eye(2)
    return cells[0], float(mass[top[0]]), mean, covariance


def _map_with_jacobians(homography: Array, points: Array) -> tuple[Array, Array]:
    mapped = points @ homography[:, :2].T + homography[:, 2]
    pixels = mapped[:, :2] / mapped[:, 2:]
    return pixels, (homography[:2, :2] - pixels[:, :, None] * homography[2, :2]) / mapped[:, 2, None, None]
