"""Listing a BOP folder's objects, photos and groups of views."""

import re
from functools import cache
from pathlib import Path

from surepose.errors import InputError
from surepose.io.bop.syntax import reading
from surepose.io.dataset import (
    Dataset,
    GroupEntry,
    ObjectEntry,
    PhotoEntry,
    camera_entry,
    files_in,
    object_entry,
    photo_entry,
    unused_in,
)
from surepose.settings.datasets import BopDataset, ViewGrouping


def list_bop(root: Path, settings: BopDataset) -> Dataset:
    objects = _bop_objects(root, settings)
    targets = _bop_targets(root, settings, {entry["obj_id"] for entry in objects})
    scenes = {
        int(path.name): path for path in sorted((root / settings.split).glob("*")) if path.name.isdigit()
    }
    photos, skipped, camera_file = [], [], cache(camera_entry)
    for scene_id, scene in scenes.items():
        files = {
            int(path.stem): path
            for path in files_in(scene / "gray") + files_in(scene / "rgb")
            if path.stem.isdigit()
        }
        skipped += unused_in([scene / "rgb"], files.values())
        with reading(scene / "scene_camera.json", "a BOP scene_camera.json") as document:
            cameras = {
                # BOP's own keys cannot describe a lens.
                int(im_id): camera_file(root / each["cam_file"])
                if "cam_file" in each
                else _checked_K(each["cam_K"])
                for im_id, each in document.items()
            }
        for im_id in sorted(files if targets is None else targets.get(scene_id, {})):
            # A cut-down copy of a dataset keeps its full list of targets.
            if im_id not in cameras and im_id not in files:
                continue
            if im_id not in cameras:
                raise InputError(f"{scene / 'scene_camera.json'}: no entry for photo {im_id}. Add its cam_K.")
            path = files.get(im_id, scene / "rgb" / f"{im_id:06d}.png")
            wanted = None if targets is None else targets[scene_id][im_id]
            photos.append(photo_entry(scene_id, im_id, path, cameras[im_id], wanted))
    if not photos:
        raise InputError(
            f"{root / settings.split}: no photos to work on, which BOP keeps as SCENE/rgb/IMAGE.png.\n"
            "Check `dataset.split` and `dataset.targets`."
        )
    labelled = {scene_id: scene for scene_id, scene in scenes.items() if (scene / "scene_gt.json").is_file()}
    groups = _bop_groups(scenes, photos, settings.views) if settings.views else []
    return Dataset(objects, photos, labelled, root, groups, skipped)


def _bop_groups(
    scenes: dict[int, Path], photos: list[PhotoEntry], settings: ViewGrouping
) -> list[GroupEntry]:
    from surepose.io.cameras.view_groups import (  # slow to import, and most runs have no views
        bop_camera_pose,
        grouped,
    )

    groups = []
    for scene_id, scene in scenes.items():
        own, path = [photo for photo in photos if photo["scene_id"] == scene_id], scene / "scene_camera.json"
        with reading(path, "a BOP scene_camera.json") as document:
            cameras = {int(im_id): each for im_id, each in document.items()}
            poses = [bop_camera_pose(cameras[p["im_id"]], f"{path}: photo {p['im_id']}") for p in own]
        for members in grouped(poses, settings.count, settings.apart_deg) if own else []:
            groups.append(
                GroupEntry(
                    name=f"{scene_id}_{own[members[0]]['im_id']}",
                    photos=[own[index] for index in members],
                    camera_poses=[poses[index].matrix.tolist() for index in members],
                )
            )
    if not groups:
        raise InputError("No scene has photos that fit `dataset.views`. Change its `count` or `apart_deg`.")
    return groups


def _checked_K(values: list[float]) -> list[float]:
    K = [float(value) for value in values]
    if len(K) != 9 or not (K[0] > 0 and K[4] > 0) or K[6:] != [0, 0, 1]:
        raise ValueError(f"cam_K is {values}, not fx 0 cx 0 fy cy 0 0 1")
    return K


def _bop_objects(root: Path, settings: BopDataset) -> list[ObjectEntry]:
    models = root / settings.models
    meshes = {
        int(m[1]): p for p in sorted(models.glob("*")) if (m := re.fullmatch(r"obj_(\d+)\.ply", p.name, re.I))
    }
    if not meshes:
        raise InputError(f"{models}: no obj_*.ply meshes. Set `dataset.bop` to a dataset's root folder.")
    if unknown := sorted(set(settings.only or []) - set(meshes)):
        raise InputError(f"`dataset.only` names {unknown}, but {models} has only {sorted(meshes)}.")
    objects: list[ObjectEntry] = []
    with reading(models / "models_info.json", "a BOP models_info.json with an entry for each mesh") as info:
        for obj_id in sorted(settings.only or meshes):
            symmetries = {
                key: value for key, value in info[str(obj_id)].items() if key.startswith("symmetries_")
            }
            point = settings.points.get(str(obj_id))
            # A calibration is for one mesh file, so `surepose label` keeps the user's own beside the PLY.
            source = info[str(obj_id)].get("source", {"mesh": meshes[obj_id].name, "units": "mm"})
            name, mesh = source.get("name", str(obj_id)), models / source["mesh"]
            entry = object_entry(obj_id, name, mesh, source["units"], symmetries, point)
            objects.append(entry | {"bop_mesh": str(meshes[obj_id])})
    return objects


def _bop_targets(
    root: Path, settings: BopDataset, obj_ids: set[int]
) -> dict[int, dict[int, dict[str, int]]] | None:
    """A split such as `test_primesense` has the list of its first word, and of no other split."""
    name = settings.targets
    path = root / (f"{settings.split.partition('_')[0]}_targets_bop19.json" if name == "auto" else name)
    if name == "none" or (name == "auto" and not path.is_file()):
        return None
    targets: dict[int, dict[int, dict[str, int]]] = {}
    with reading(path, "a BOP list of targets") as listed:
        for target in listed:
            if int(target["obj_id"]) in obj_ids:
                wanted = targets.setdefault(int(target["scene_id"]), {}).setdefault(int(target["im_id"]), {})
                wanted[str(int(target["obj_id"]))] = int(target["inst_count"])
    return targets
