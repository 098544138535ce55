"""The plane that several parts in one photo rest on. It tells the distance, which a photo hardly does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose, unit
from surepose.mesh.mesh import Mesh
from surepose.mesh.resting import resting_ups
from surepose.pose.refinement.fit import Fit

LEAST_PARTS, LEAST_SHARE = 3, 0.5  # of the sure parts must agree on the plane
ERROR_FACTOR = 3.0  # a pose's expected squared error over its covariance
# How far a resting part is from the ideal, as undersides are seldom true: in diameters, and in radians.
HEIGHT_SLACK, TILT_SLACK = 0.03, 0.04
OFF_PLANE = np.array([6.0, 8.0])  # the chi-squares of height and tilt from which a part lies elsewhere
GAIN_TRUSTED = 0.75  # of the certainty that the plane adds, since it is itself found from these poses
MOST_VOTERS = 24


class Contact(NamedTuple):
    """A part's gap to a plane and its tilt from its nearest rest, to first order."""

    misses: Array  # (3,)
    by_pose: Array  # (3, 6)
    by_plane: Array  # (3, 3): for a lift and two tilts
    covariance: Array  # (3, 3) of the misses, for a part that does rest there

    @property
    def misfits(self) -> Array:
        """Of height and tilt, as shares of OFF_PLANE."""
        tilt = self.misses[1:] @ np.linalg.solve(self.covariance[1:, 1:], self.misses[1:])
        return np.array([self.misses[0] ** 2 / self.covariance[0, 0], tilt]) / OFF_PLANE

    @property
    def weights(self) -> Array:
        """A part on a box has the plane's tilt but not its height; one that leans, the reverse."""
        excess = np.diag(self.covariance) * self.misfits[[0, 1, 1]] ** 2
        return np.linalg.inv(self.covariance + np.diag(excess))


@dataclass(frozen=True, eq=False)
class Plane:
    up: Array
    origin: Array

    @property
    def along(self) -> Array:
        """(2, 3) directions in the plane."""
        return np.linalg.svd(self.up[None])[2][1:]

    def contact(self, mesh: Mesh, fit: Fit) -> Contact:
        pose, along = fit.pose, self.along
        ups = resting_ups(mesh) @ pose.R.T
        rest = ups[(ups @ self.up).argmax()] if len(ups) else -self.up
        gap = (mesh.hull @ (self.up @ pose.R)).min() + (pose.t - self.origin) @ self.up
        misses = np.r_[gap, along @ rest if rest @ self.up > 0.5 else (1, 1)]
        by_pose, by_plane = np.zeros((3, 6)), -np.eye(3)
        by_pose[0, 3:], by_pose[1:, :3] = self.up, np.cross(rest, along)
        by_plane[0, 1:] = along @ (pose.t - self.origin)
        slack = np.diag([HEIGHT_SLACK * mesh.diameter, TILT_SLACK, TILT_SLACK]) ** 2
        return Contact(misses, by_pose, by_plane, ERROR_FACTOR * by_pose @ fit.covariance @ by_pose.T + slack)

    def settled(self, mesh: Mesh, fit: Fit, surely: bool = False) -> Fit:
        """Drawn towards the plane as far as it plausibly rests there, or `surely` does."""
        contact = self.contact(mesh, fit)
        weights = np.linalg.inv(contact.covariance) if surely else contact.weights
        gain = ERROR_FACTOR * fit.covariance @ contact.by_pose.T @ weights
        change = -gain @ contact.misses
        pose = Pose(Rotation.from_rotvec(change[:3]).as_matrix() @ fit.pose.R, fit.pose.t + change[3:])
        return replace(
            fit, pose=pose, covariance=fit.covariance - GAIN_TRUSTED * gain @ contact.by_pose @ fit.covariance
        )


def shared_plane(placed: Sequence[tuple[Mesh, Fit]]) -> Plane | None:
    """None unless enough parts are seen to rest on one."""
    voters = sorted(placed, key=lambda each: -each[1].log_odds)[:MOST_VOTERS]
    if len(voters) < LEAST_PARTS or not (plane := _likeliest(voters)):
        return None
    for _ in range(4):
        contacts = [plane.contact(*each) for each in voters]
        weighted = [contact.by_plane.T @ contact.weights for contact in contacts]
        hessian = np.sum([w @ contact.by_plane for w, contact in zip(weighted, contacts)], 0)
        change = -np.linalg.solve(hessian, np.sum([w @ c.misses for w, c in zip(weighted, contacts)], 0))
        plane = Plane(unit(plane.up + change[1:] @ plane.along), plane.origin + change[0] * plane.up)
    resting = sum(plane.contact(*each).misfits.max() < 1 for each in voters)
    return plane if resting >= max(LEAST_PARTS, LEAST_SHARE * len(voters)) else None


def _likeliest(placed: Sequence[tuple[Mesh, Fit]]) -> Plane | None:
    """Each rest of each part proposes a direction."""
    rests = [resting_ups(mesh) @ fit.pose.R.T for mesh, fit in placed]
    middle, ups = np.mean([fit.pose.t for _, fit in placed], 0), np.concatenate(rests)
    ups = ups[ups @ unit(middle) < 0.05]  # the camera is above the plane
    if not len(ups):
        return None
    feet = np.array([(fit.pose.apply(mesh.hull) @ ups.T).min(0) for mesh, fit in placed])
    heights = np.median(feet, 0)
    support = np.zeros(len(ups))
    for (mesh, _), own, gaps in zip(placed, rests, feet - heights):
        tilts = 1 - (own @ ups.T).max(0, initial=-1)
        support += np.exp(-tilts / np.radians(8) ** 2 - 0.5 * (gaps / (0.2 * mesh.diameter)) ** 2)
    up = ups[support.argmax()]
    return Plane(up, middle + up * (heights[support.argmax()] - middle @ up))
