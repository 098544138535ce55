"""A labelled session, written as a BOP dataset with a config file to calibrate on it."""

import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from surepose.geometry.cameras import Camera
from surepose.geometry.crops import box_around
from surepose.geometry.poses import Pose
from surepose.io.bop.labels import FILE_NAME, FORMAT_VERSION, LabelPrecision
from surepose.io.files import write_json
from surepose.io.meshes.files import mesh_files
from surepose.io.meshes.ply_writer import write_ply
from surepose.labelling.session import Scene, Session
from surepose.mesh.part import Part
from surepose.pose.multiview.view import as_mesh

CONFIG = """\
name: {name}  # the calibration goes to results/NAME/calibration.json
dataset:
  bop: {folder}
  # views: {{count: 2, apart_deg: 45}}  # also calibrates for groups of views like these
boxes: detect  # the source that you will use afterwards: detect, gt for exact boxes, or your detector's file
split: {{calibration_fraction: 1}}  # 0.5 tests the coverage on the other half
"""


def write_models(folder: Path, part: Part, mesh: Path, units: str | None) -> None:
    """BOP's PLY, and the user's own files beside it: a calibration knows a mesh by their content."""
    files = [Path(os.path.abspath(path)) for path in mesh_files(mesh)]  # noqa: PTH100  (links keep their names)
    common = os.path.commonpath([path.parent for path in files])
    copies = [Path("source", path.relative_to(common)) for path in files]
    for path, copy in zip(files, copies):
        (folder / copy).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / copy)
    write_ply(folder / "obj_000001.ply", part.mesh.moved(Pose.shift(part.centre)))
    low, sides = part.centre + part.hull.min(0), np.ptp(part.hull, axis=0)
    info = {
        "diameter": part.mesh.diameter,
        **dict(zip(("min_x", "min_y", "min_z", "size_x", "size_y", "size_z"), np.r_[low, sides].tolist())),
        **part.symmetries.seen_from(-part.centre).to_bop(),
        "source": {"name": mesh.stem, "mesh": copies[0].as_posix(), "units": units},
    }
    write_json(folder / "models_info.json", {1: info})


def write_scenes(folder: Path, session: Session, part: Part, precision: LabelPrecision) -> None:
    """A placement is a scene. A photo's id is its place among its folder's, counting those left out."""
    camera, placements = session.camera, []
    (fx, skew, cx), (_, fy, cy), _ = camera.K.tolist()
    described: dict[str, Any] = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "skew": skew}
    described |= dict(zip(("width", "height"), camera.size or ()))
    if len(camera.distortion):
        described["distortion_model"] = "equidistant" if camera.fisheye else "opencv"
        described["distortion_coefficients"] = camera.distortion.tolist()
    write_json(folder / "camera.json", described)
    for scene_id, scene in enumerate(session.scenes, 1):
        photos = [
            {"im_id": im_id, "photo": shot.path.name, "left_out": shot.left_out or None}
            for im_id, shot in enumerate(scene.shots)
        ]
        size = scene.placement and round(scene.placement.size, 4)
        placements.append({"scene_id": scene_id, "folder": str(scene.folder), "size": size, "photos": photos})
        if scene.kept:
            _write_scene(folder / "test" / f"{scene_id:06d}", scene, camera, part)
    write_json(
        folder / FILE_NAME,
        {
            "version": FORMAT_VERSION,
            "made_by": "surepose label: model-labelled",
            "square_mm": session.board.square_mm,
            "precision": {1: asdict(precision)},
            "placements": placements,
        },
    )


def _write_scene(folder: Path, scene: Scene, camera: Camera, part: Part) -> None:
    assert scene.placement
    (folder / "rgb").mkdir(parents=True)
    cameras, poses, boxes = {}, {}, {}
    for im_id, shot in enumerate(scene.shots):
        if shot.left_out or not shot.board:
            continue
        # Untouched, lens and all, so that they are like the photos to come.
        shutil.copyfile(shot.path, folder / "rgb" / f"{im_id:06d}{shot.path.suffix.lower()}")
        cameras[im_id] = {
            "cam_K": camera.K.ravel().tolist(),
            "cam_file": "camera.json",
            **_fields(shot.board.pose, "w2c"),
        }
        poses[im_id] = [{"obj_id": 1, **_fields(part.to_file_frame(scene.label(shot)), "m2c")}]
        pixels = camera.pixels(as_mesh(scene.label(shot), scene.placement.size).apply(part.hull))
        box, inside = box_around(pixels), box_around(pixels.clip(0, np.subtract(shot.size, 1)))
        share = inside[2] * inside[3] / (box[2] * box[3])
        boxes[im_id] = [{"bbox_obj": box, "bbox_visib": inside, "visib_fract": share}]
    for name, content in (("camera", cameras), ("gt", poses), ("gt_info", boxes)):
        write_json(folder / f"scene_{name}.json", content)


def _fields(pose: Pose, frames: str) -> dict[str, list[float]]:
    return {f"cam_R_{frames}": pose.R.ravel().tolist(), f"cam_t_{frames}": pose.t.tolist()}


def config_text(name: str, folder: Path) -> str:
    return CONFIG.format(
        name=json.dumps(name, ensure_ascii=False), folder=json.dumps(str(folder), ensure_ascii=False)
    )
