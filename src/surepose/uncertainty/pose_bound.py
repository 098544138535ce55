"""The `pose` method: conformal prediction directly in pose space, with one score for all of its limits."""

from typing import NamedTuple

import numpy as np

from surepose.geometry.poses import Array, Pose, angle_between, motion_covariances, unit
from surepose.mesh.part import Part

# The refiner's spread grows faster than its error does. Taken whole, it leaves the tightest bounds short.
SPREAD_POWER = 0.75
# Errors that all matches share, such as a shift, are larger than the covariance of one match suggests.
# One score covers all limits, so a scale that is too small for one of them would widen the others.
SCALE_FACTORS = np.array([1.45, 1.0, 6.5, 1.0, 1.5])
SURFACE_SAMPLE = 64


class Limits(NamedTuple):
    """Translation is that of the part's reference point; depth is its share along the line of sight."""

    rotation_deg: float
    translation_mm: float
    lateral_mm: float
    depth_mm: float
    surface_mm: float  # the most that any point of the part moves


def error_scales(part: Part, pose: Pose, covariance: Array, log_flow_scale: float) -> Array:
    """What each error is expected to be, up to the one factor that calibration finds."""
    return SCALE_FACTORS * spreads(part, pose, _tempered(covariance, log_flow_scale))


def _tempered(covariance: Array, log_flow_scale: float) -> Array:
    return covariance * np.exp(2 * (SPREAD_POWER - 1) * log_flow_scale)


def expected_covariance(pose: Pose, covariance: Array, log_flow_scale: float) -> Array:
    """One view's, with the errors that all its matches share. Views are weighed against each other by it."""
    rotation, _, lateral, depth, _ = SCALE_FACTORS
    return stretched(pose, _tempered(covariance, log_flow_scale), rotation, lateral, depth)


def stretched(pose: Pose, covariance: Array, rotation: float, lateral: float, depth: float) -> Array:
    """With the errors of rotation, across the line of sight and along it each grown by a factor."""
    sight, stretch = unit(pose.t), rotation * np.eye(6)
    stretch[3:, 3:] = lateral * np.eye(3) + (depth - lateral) * np.outer(sight, sight)
    return stretch @ covariance @ stretch.T


def spreads(part: Part, pose: Pose, covariance: Array) -> Array:
    """The standard deviation that `covariance` gives each of the errors that `Limits` names."""
    sight = unit(pose.apply(part.point))
    at_point = motion_covariances(covariance, part.point[None] @ pose.R.T)[0]
    depth = sight @ at_point @ sight
    on_surface = motion_covariances(covariance, part.hull[:: len(part.hull) // SURFACE_SAMPLE + 1] @ pose.R.T)
    rotation = np.degrees(np.sqrt(np.trace(covariance[:3, :3])))
    variances = np.trace(at_point), np.trace(at_point) - depth, depth, np.einsum("nii->n", on_surface).max()
    return np.r_[rotation, np.sqrt(variances)]


def twin_errors(part: Part, pose: Pose, truth: Pose) -> Array:
    """(twins, 5): the errors that `Limits` names, against each symmetric twin of `truth`."""
    rotations, translations = part.symmetries.twins(truth)
    shifts: Array = rotations @ part.point + translations - pose.apply(part.point)
    sight = unit(pose.apply(part.point))
    # A distance is convex in the point, so the farthest-moved point is a vertex of the hull.
    surface = [
        np.linalg.norm(part.hull @ (R - pose.R).T + t - pose.t, axis=1).max()
        for R, t in zip(rotations, translations)
    ]
    return np.c_[
        angle_between(rotations, pose.R),
        np.linalg.norm(shifts, axis=1),
        np.linalg.norm(np.cross(shifts, sight), axis=1),
        np.abs(shifts @ sight),
        surface,
    ]


def nearest_twins_error(errors: Array) -> Array:
    """Degrees and mm, for the one of `twin_errors` whose surface is nearest."""
    return errors[errors[:, 4].argmin(), :2]


def pose_score(errors: Array, scales: Array) -> float:
    """The least factor on `scales` at which one twin meets every limit."""
    return float((errors / scales).max(1).min())


def pose_limits(scales: Array, quantile: float) -> Limits:
    """No rotation is more than 180° from another, so that cap gives nothing away."""
    rotation, *lengths = (scales * quantile).tolist()
    return Limits(min(rotation, 180.0), *lengths)
