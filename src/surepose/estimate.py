"""What the API and `surepose estimate` give."""

from dataclasses import asdict, dataclass
from typing import Any

from surepose.geometry.poses import Pose
from surepose.geometry.ros import quaternion_and_metres
from surepose.uncertainty.bounds import Bound


@dataclass(frozen=True, eq=False)
class Estimate:
    """One instance of the part, or the reason why there is none."""

    status: str  # "ok", or why there is no pose, or why a calibration gives it no bound
    message: str = ""
    score: float | None = None
    pose: Pose | None = None  # from the mesh file's frame to the camera's, in mm
    robot_pose: Pose | None = None  # to the robot's frame, where the camera's pose was given
    bound: Bound | None = None

    def to_dict(self) -> dict[str, Any]:
        """What `surepose estimate --json` prints."""
        return {
            "status": self.status,
            "message": self.message,
            "score": self.score,
            **_forms(self.pose),
            "bound": self.bound and asdict(self.bound),
            **({"robot": _forms(self.robot_pose)} if self.robot_pose else {}),
        }


def _forms(pose: Pose | None) -> dict[str, Any]:
    names = "R", "t_mm", "matrix_mm", "quaternion_xyzw", "position_m"
    if pose is None:
        return dict.fromkeys(names)
    return {
        name: form.tolist()
        for name, form in zip(names, (pose.R, pose.t, pose.matrix, *quaternion_and_metres(pose)))
    }
