"""A photo that was taken from a known place."""

from dataclasses import dataclass

from surepose.geometry.crops import Photo
from surepose.geometry.poses import Pose


@dataclass(frozen=True, eq=False)
class View:
    photo: Photo
    camera_pose: Pose  # from the camera's frame to the world's

    def sees(self, pose: Pose, size: float = 1.0) -> Pose:
        """The mesh's pose in the camera's frame, for a part at `pose` in the world's."""
        return as_mesh(self.camera_pose.inverse @ pose, size)


def as_mesh(pose: Pose, size: float) -> Pose:
    """A larger part looks exactly like its mesh at a smaller distance."""
    return Pose(pose.R, pose.t / size)
