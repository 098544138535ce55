"""Poses in the form that ROS uses."""

from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose


def quaternion_and_metres(pose: Pose) -> tuple[Array, Array]:
    """The quaternion is x, y, z, w, with w not negative."""
    return Rotation.from_matrix(pose.R).as_quat(canonical=True), pose.t / 1000
