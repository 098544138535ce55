"""What the API and `surepose estimate` give."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from surepose.calibration.cameras import CameraRecord
from surepose.geometry.poses import Pose
from surepose.geometry.ros import quaternion_and_metres
from surepose.pose.records import Outcome
from surepose.status import Status
from surepose.uncertainty.bounds import Bound

if TYPE_CHECKING:
    from surepose.pose.engine import Engine


@dataclass(frozen=True, eq=False)
class Origin:
    """How a pose was made, which decides whether a calibration applies to it."""

    engine: "Engine"
    cameras: list[CameraRecord]
    searched: bool
    table: list[int]  # the parts that could show the table
    drift: str | None  # the verdict that stood on the estimator's photos


@dataclass(frozen=True, eq=False)
class Estimate:
    """One instance of a part, or the reason why there is none."""

    status: Status  # ok, or why the pose is missing or doubtful, or why a calibration gives it no bound
    message: str = ""
    score: float | None = None  # the probability that the pose is right
    pose: Pose | None = None  # from the mesh file's frame to the camera's, in mm
    robot_pose: Pose | None = None  # to the robot's frame, where the camera's pose was given
    bound: Bound | None = None  # only with the status ok
    part: str = ""
    within_tolerance: bool | None = None  # where a tolerance was given
    bounds: tuple[Bound, ...] = ()  # for each method and epsilon that was asked for, with or without limits
    outcome: Outcome | None = field(default=None, repr=False)  # the engine's own record

    def to_dict(self) -> dict[str, Any]:
        """What `surepose estimate --json` prints."""
        return {
            "part": self.part,
            "status": str(self.status),
            "message": self.message,
            "score": self.score,
            **_forms(self.pose),
            "bound": self.bound and _plain(self.bound),
            "within_tolerance": self.within_tolerance,
            **({"bounds": list(map(_plain, self.bounds))} if len(self.bounds) > 1 else {}),
            **({"robot": _forms(self.robot_pose)} if self.robot_pose else {}),
        }


# Kept beside the estimates, so that those stay plain values that can be copied and sent to other processes.
ORIGINS: WeakKeyDictionary[Estimate, Origin] = WeakKeyDictionary()


def _plain(bound: Bound) -> dict[str, Any]:
    return asdict(bound) | {"status": str(bound.status)}


def _forms(pose: Pose | None) -> dict[str, Any]:
    names = "R", "t_mm", "matrix_mm", "quaternion_xyzw", "position_m"
    if pose is None:
        return dict.fromkeys(names)
    return {
        name: form.tolist()
        for name, form in zip(names, (pose.R, pose.t, pose.matrix, *quaternion_and_metres(pose)))
    }
