"""A BOP scene's ground truth."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surepose.geometry.poses import Pose, nearest_rotation
from surepose.io.bop.syntax import PhotoId, reading

MIN_VISIBLE = 0.1  # BOP's rule for what counts as a target


class Instance(NamedTuple):
    obj_id: int
    pose: Pose  # as labelled: R may not be quite orthonormal
    visible_fraction: float  # 1 without a scene_gt_info.json
    box: list[float] | None
    visible_box: list[float] | None

    @property
    def rigid_pose(self) -> Pose:
        return Pose(nearest_rotation(self.pose.R), self.pose.t)


def read_truth(scenes: Mapping[int, str | Path]) -> dict[PhotoId, list[Instance]]:
    truth = {}
    for scene_id, folder in scenes.items():
        with reading(Path(folder, "scene_gt.json"), "a BOP scene_gt.json") as document:
            for im_id, labels in document.items():
                truth[scene_id, int(im_id)] = [_instance(label) for label in labels]
        if (path := Path(folder, "scene_gt_info.json")).is_file():
            with reading(path, "a BOP scene_gt_info.json that matches its scene_gt.json") as info:
                for im_id in document:
                    pairs = zip(truth[scene_id, int(im_id)], info[im_id], strict=True)
                    truth[scene_id, int(im_id)] = [_described(*pair) for pair in pairs]
    return truth


def _instance(label: dict) -> Instance:
    pose = Pose(
        np.array(label["cam_R_m2c"], float).reshape(3, 3), np.array(label["cam_t_m2c"], float).reshape(3)
    )
    if not (np.isfinite(pose.t).all() and abs(np.linalg.det(pose.R) - 1) < 0.1):
        raise ValueError(f"cam_R_m2c {label['cam_R_m2c']} with cam_t_m2c {label['cam_t_m2c']} is no pose")
    return Instance(int(label["obj_id"]), pose, 1.0, None, None)


def _described(instance: Instance, info: dict) -> Instance:
    box, visible_box = ([float(value) for value in info[key]] for key in ("bbox_obj", "bbox_visib"))
    return instance._replace(visible_fraction=float(info["visib_fract"]), box=box, visible_box=visible_box)
