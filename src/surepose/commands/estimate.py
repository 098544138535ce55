"""surepose estimate"""

import json as json_format
import math
from pathlib import Path
from typing import Any

from PIL import Image

from surepose.arguments import check_request, load_photo
from surepose.errors import InputError
from surepose.estimate import Estimate
from surepose.estimator import Estimator
from surepose.geometry.poses import Pose
from surepose.geometry.ros import quaternion_and_metres
from surepose.io.cameras.poses import read_pose
from surepose.io.config import read_settings
from surepose.io.dataset import PHOTO_SUFFIXES
from surepose.io.documents import read_document
from surepose.io.files import replacing
from surepose.report.outlines import overlay as draw_overlay

WORKFLOW_ONLY = ("name", "dataset", "boxes", "calibration")


def estimate(
    mesh: Path,
    image: Path,
    camera: Path,
    units: str | None,
    calibration: Path | None,
    symmetries: str | None,
    point: list[float] | None,
    camera_pose: Path | None,
    config: Path | None,
    overlay: Path | None,
    json: bool,
    **request: Any,
) -> None:
    # Preparing a new part takes a minute, so the other files are checked first.
    photo, to_robot = load_photo(image, camera), read_pose(camera_pose) if camera_pose else None
    if overlay and overlay.suffix.lower() not in PHOTO_SUFFIXES:
        raise InputError(
            f"{overlay}: an overlay is saved as {', '.join(PHOTO_SUFFIXES)}. Give it such a name."
        )
    if (
        overlay
        and overlay.exists()
        and any(overlay.samefile(path) for path in (image, request["mask"]) if path)
    ):
        raise InputError(f"{overlay}: the overlay would overwrite an input. Give it another name.")
    check_request(photo, **request)
    estimator = estimator_of(mesh, units, symmetries, config, calibration=calibration, point=point)
    estimates, part = estimator.estimate(photo, camera_pose=to_robot, **request), estimator.part
    if json:
        print(json_format.dumps([each.to_dict() for each in estimates]))
    else:
        print(f"{mesh.name}: {part.mesh.diameter:.4g} mm across; symmetries: {part.symmetry_description}")
        print(*map(_in_words, estimates), sep="\n")
    if overlay:
        poses = [part.from_file_frame(each.pose) for each in estimates if each.pose]
        with replacing(overlay) as draft:
            Image.fromarray(draw_overlay(photo, part.mesh, poses)).save(draft)


def part_settings(config: Path | None) -> dict[str, Any]:
    given = read_settings(config) if config else {}
    return {key: value for key, value in given.items() if key not in WORKFLOW_ONLY}


def estimator_of(
    mesh: Path, units: str | None, symmetries: str | None, config: Path | None, **more: Any
) -> Estimator:
    declared = symmetries if symmetries in (None, "auto", "none") else read_document(Path(str(symmetries)))
    return Estimator(mesh, units, symmetries=declared, **more, **part_settings(config))


def _in_words(found: Estimate) -> str:
    if found.pose is None:
        return f"{found.status.replace('_', ' ')}: {found.message}"
    lines = ["", f"{found.status}, score {found.score:.3f}", *_pose_lines("camera", found.pose)]
    lines += _pose_lines("robot", found.robot_pose) if found.robot_pose else []
    if not (bound := found.bound):
        return "\n".join([*lines, f"No bound. {found.message}"])
    lines.append(
        f"With probability {1 - bound.epsilon:g}, within {_up(bound.rotation_deg)} deg "
        f"and {_up(bound.translation_mm)} mm."
    )
    if bound.surface_mm is not None:
        lines.append(
            f"Sideways {_up(bound.lateral_mm)} mm, in depth {_up(bound.depth_mm)} mm, "
            f"any point of the part {_up(bound.surface_mm)} mm."
        )
    return "\n".join([*lines, found.message]).rstrip()


def _up(limit: Any) -> float:
    """A limit must not be rounded down."""
    return math.ceil(limit * 100) / 100


def _pose_lines(frame: str, pose: Pose) -> list[str]:
    quaternion, metres = (" ".join(f"{value:.6f}" for value in form) for form in quaternion_and_metres(pose))
    rows = ["".join(f"{value:14.6f}" for value in row) for row in pose.matrix]
    return [
        f"Mesh to {frame}, in mm:",
        *rows,
        f"  quaternion (x y z w): {quaternion}",
        f"  position (m): {metres}",
    ]
