"""surepose estimate"""

import json as json_format
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from surepose.arguments import checked_box, load_photo
from surepose.calibration.estimate import Estimate
from surepose.commands.options import estimator_of, given_settings
from surepose.errors import InputError
from surepose.geometry.poses import Pose
from surepose.geometry.ros import quaternion_and_metres
from surepose.io.cameras.poses import read_pose
from surepose.io.dataset import PHOTO_SUFFIXES
from surepose.io.files import replacing
from surepose.report.outlines import overlay as draw_overlay
from surepose.status import Status
from surepose.uncertainty.bounds import Bound

DRAWN_BY = "surepose overlay"


def estimate(
    meshes: list[Path],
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
    box: list[float] | None,
    mask: Path | None,
    epsilon: float | None,
    method: str | None,
    tolerance: list[float] | None,
) -> None:
    # Preparing a new part takes a minute, so the other files are checked first.
    photo, to_robot = load_photo(image, camera), read_pose(camera_pose) if camera_pose else None
    if overlay:
        _check_overlay(overlay, image)
    given_box, settings = checked_box(photo, box, mask), given_settings(config)
    options = {"calibration": calibration, "epsilon": epsilon, "methods": method, "tolerance": tolerance}
    settings |= {key: value for key, value in options.items() if value is not None}
    estimator = estimator_of(meshes, units, symmetries, point=point, **settings)
    estimates, parts = estimator.estimate(photo, given_box, camera_pose=to_robot), estimator.parts
    if json:
        print(json_format.dumps([each.to_dict() for each in estimates]))
    else:
        for mesh, part in zip(meshes, parts.values()):
            print(f"{mesh.name}: {part.mesh.diameter:.4g} mm across; symmetries: {part.symmetry_description}")
        print(*(_in_words(each, f"{each.part}: " * (len(parts) > 1)) for each in estimates), sep="\n")
    if overlay:
        posed = [(parts[e.part].mesh, parts[e.part].from_file_frame(e.pose)) for e in estimates if e.pose]
        exif = Image.Exif()
        exif[ExifTags.Base.Software] = DRAWN_BY
        with replacing(overlay) as draft:
            Image.fromarray(draw_overlay(photo, posed)).save(draft, exif=exif)


def _check_overlay(overlay: Path, image: Path) -> None:
    """Only an earlier overlay is replaced."""
    if overlay.suffix.lower() not in PHOTO_SUFFIXES:
        raise InputError(
            f"{overlay}: an overlay is saved as {', '.join(PHOTO_SUFFIXES)}. Give it such a name."
        )
    if not overlay.exists():
        return
    with suppress(OSError, Image.DecompressionBombError), Image.open(overlay) as existing:
        if existing.getexif().get(ExifTags.Base.Software) == DRAWN_BY and not overlay.samefile(image):
            return
    raise InputError(
        f"{overlay}: the overlay would overwrite this picture. Give it another name, or remove it."
    )


def _in_words(found: Estimate, title: str) -> str:
    if found.pose is None:
        return f"{title}{found.status.replace('_', ' ')}: {found.message}"
    lines = ["", f"{title}{found.status}, score {found.score:.3f}", *_pose_lines("camera", found.pose)]
    lines += _pose_lines("robot", found.robot_pose) if found.robot_pose else []
    if not found.bound:
        return "\n".join([*lines, f"No bound. {found.message}"])
    for bound in found.bounds:
        lines += _bound_lines(bound, f"{bound.method}: " * (len({each.method for each in found.bounds}) > 1))
    if found.within_tolerance is not None:
        lines.append(f"That is {'within' if found.within_tolerance else 'outside'} the tolerance.")
    return "\n".join([*lines, found.message]).rstrip()


def _bound_lines(bound: Bound, title: str) -> list[str]:
    if bound.status != Status.OK:
        return [f"{title}No bound with probability {1 - bound.epsilon:g}. {bound.message}"]
    lines = [
        f"{title}With probability {1 - bound.epsilon:g}, within {_up(bound.rotation_deg)} deg "
        f"and {_up(bound.translation_mm)} mm."
    ]
    if bound.surface_mm is not None:
        lines.append(
            f"Sideways {_up(bound.lateral_mm)} mm, in depth {_up(bound.depth_mm)} mm, "
            f"any point of the part {_up(bound.surface_mm)} mm."
        )
    return lines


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
