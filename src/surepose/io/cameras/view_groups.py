"""Groups of photos that show one still scene from known places."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surepose.errors import InputError
from surepose.geometry.poses import Pose, unit
from surepose.io.cameras.poses import pose_from
from surepose.io.documents import as_fields, read_document

APART_TOLERANCE_DEG = 15.0
FORM = "Write each group's name, and under it each photo's file name with its camera's pose."


class ListedView(NamedTuple):
    photo: str
    camera_pose: Pose  # from the camera's frame to the world's
    camera: Path | None  # its own intrinsics


def read_views(path: Path) -> dict[str, list[ListedView]]:
    """By group, in the file's order."""
    document = read_document(path)
    if not (isinstance(document, dict) and document):
        raise InputError(f"{path}: holds no groups of views. {FORM}")
    groups = {}
    used: set[str] = set()
    for name, photos in document.items():
        if not (isinstance(photos, dict) and all(isinstance(each, dict) for each in photos.values())):
            raise InputError(f"{path}: `{name}` is not a group of views. {FORM}")
        if len(photos) < 2:
            raise InputError(
                f"{path}: group `{name}` needs at least two photos. Add one, or remove the group."
            )
        if twice := sorted(used & set(map(str, photos))):
            raise InputError(f"{path}: {twice[0]} is in two groups. Keep it in one.")
        used |= set(map(str, photos))
        groups[str(name)] = [_listed(path, str(photo), fields) for photo, fields in photos.items()]
    return groups


def _listed(path: Path, photo: str, fields: dict[str, Any]) -> ListedView:
    where = f"{path}: {photo}"
    camera = as_fields(fields, where).get("camera")
    if camera is not None and not (path.parent / str(camera)).is_file():
        raise InputError(
            f"{where}: there is no camera file {camera}. Give its path from {path.name}'s folder."
        )
    return ListedView(photo, pose_from(fields, where), None if camera is None else path.parent / str(camera))


def bop_camera_pose(fields: dict[str, Any], where: str) -> Pose:
    if not {"cam_R_w2c", "cam_t_w2c"} <= fields.keys():
        raise InputError(f"{where} has no cam_R_w2c and cam_t_w2c. Add them, or remove `dataset.views`.")
    return pose_from({"R": fields["cam_R_w2c"], "t_mm": fields["cam_t_w2c"]}, where).inverse


def grouped(camera_poses: Sequence[Pose], count: int, apart_deg: float | None) -> list[list[int]]:
    """In their order or, with `apart_deg`, so that each camera's axis is that far from the one before.

    Photos that find no group are left over. Nothing but the cameras' poses decides.
    """
    axes = unit(np.array([pose.R[:, 2] for pose in camera_poses]))
    free, groups = list(range(len(camera_poses))), []
    while len(free) >= count:
        group = [free.pop(0)]
        while len(group) < count:
            others = [index for index in free if index not in group]
            angles = np.degrees(np.arccos((axes[others] @ axes[group].T).clip(-1, 1))).min(1)
            misses = np.abs(angles - apart_deg) if apart_deg else np.zeros(len(others))
            if misses.min() > APART_TOLERANCE_DEG:
                break
            group.append(others[int(misses.argmin())])
        else:
            groups.append(group)
            free = [index for index in free if index not in group]
    return groups
