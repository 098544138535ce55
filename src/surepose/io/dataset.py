"""Listing a dataset's objects and photos. Entries are plain values, so they can be a job's parameters."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NotRequired

from typing_extensions import TypedDict

from surepose.errors import InputError
from surepose.io.bop.syntax import reading
from surepose.io.digests import digest, file_digest
from surepose.io.meshes.files import MESH_SUFFIXES, mesh_files
from surepose.io.project_ids import ProjectIds
from surepose.settings.datasets import BopDataset, OwnDataset, ViewGrouping
from surepose.settings.estimation import ObjectSettings

PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


class ObjectEntry(TypedDict):
    obj_id: int
    name: str
    mesh: str
    digest: str  # of the mesh file and the files that it refers to
    units: str | None
    symmetries: Any  # "auto", or the symmetry keys of BOP's models_info.json
    point: list[float] | None
    bop_mesh: NotRequired[str]  # what BOP's errors are measured on


class PhotoEntry(TypedDict):
    scene_id: int
    im_id: int
    path: str
    stamp: list[int]  # size and date, so that a replaced photo reruns its jobs
    camera: Any  # BOP's cam_K, or a camera file and its digest
    targets: dict[str, int] | None  # how many instances of each object id to look for, where that is known


class GroupEntry(TypedDict):
    """Photos of one still scene."""

    name: str
    photos: list[PhotoEntry]
    camera_poses: list[list[list[float]]]  # 4x4, from each camera's frame to the world's


class LabelledPhotos(TypedDict):
    photos: list[PhotoEntry]
    labels: dict[int, str]  # each scene's folder
    digests: list[str]  # of the labels, so that a change reruns their jobs


@dataclass(frozen=True)
class Dataset:
    objects: list[ObjectEntry]
    photos: list[PhotoEntry]
    labelled_scenes: dict[int, Path]  # folders with a scene_gt.json
    root: Path | None = None
    groups: list[GroupEntry] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # in the dataset's folders, but no photo or mesh


def object_entry(
    obj_id: int,
    name: str,
    mesh: Path,
    units: str | None,
    symmetries: Any = "auto",
    point: list[float] | None = None,
) -> ObjectEntry:
    if not mesh.is_file():
        raise InputError(f"{mesh}: no such mesh file. Check the path.")
    content = digest([file_digest(path) for path in mesh_files(mesh)])
    return ObjectEntry(
        obj_id=obj_id,
        name=name,
        mesh=str(mesh),
        digest=content,
        units=units,
        symmetries={} if symmetries == "none" else symmetries,
        point=point,
    )


def _photo_entry(scene_id: int, im_id: int, path: Path, camera: Any, targets: Any = None) -> PhotoEntry:
    stamp = [(stat := path.stat()).st_size, stat.st_mtime_ns] if path.is_file() else []
    return PhotoEntry(
        scene_id=scene_id, im_id=im_id, path=str(path), stamp=stamp, camera=camera, targets=targets
    )


def _camera_file(path: Path) -> dict[str, str]:
    if not path.is_file():
        raise InputError(f"{path}: no such camera file. Check the path.")
    return {"file": str(path), "digest": file_digest(path)}


def files_in(folder: Path, suffixes: tuple[str, ...] = PHOTO_SUFFIXES) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)


def list_dataset(settings: BopDataset | OwnDataset, ids: ProjectIds | None = None) -> Dataset:
    if isinstance(settings, BopDataset):
        return _list_bop(Path(settings.bop), settings)
    return _list_own(settings, ids or ProjectIds())


def _list_bop(root: Path, settings: BopDataset) -> Dataset:
    objects = _bop_objects(root, settings)
    targets = _bop_targets(root, settings, {entry["obj_id"] for entry in objects})
    scenes = {
        int(path.name): path for path in sorted((root / settings.split).glob("*")) if path.name.isdigit()
    }
    photos, skipped, camera_file = [], [], cache(_camera_file)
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
            photos.append(_photo_entry(scene_id, im_id, path, cameras[im_id], wanted))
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


def entry_of(obj_id: int, item: ObjectSettings, units: str | None = None) -> ObjectEntry:
    mesh, declared = Path(item.mesh), item.model_dump()["symmetries"]
    return object_entry(obj_id, item.name or mesh.stem, mesh, item.units or units, declared, item.point)


def settings_of_entry(entry: ObjectEntry) -> dict[str, Any]:
    """As the API takes a part."""
    return {"id": entry["obj_id"]} | {
        key: entry.get(key) for key in ("mesh", "name", "units", "symmetries", "point")
    }


def _own_objects(settings: OwnDataset, ids: ProjectIds) -> list[ObjectEntry]:
    """Those that are listed, then the other meshes of the folder."""
    named = {Path(item.mesh).resolve() for item in settings.objects}
    in_folder = files_in(Path(settings.meshes), MESH_SUFFIXES) if settings.meshes else []
    items = settings.objects + [
        ObjectSettings(mesh=str(path)) for path in in_folder if path.resolve() not in named
    ]
    if not items:
        where = f"{settings.meshes}: holds" if settings.meshes else "`dataset` names"
        raise InputError(
            f"{where} no PLY, OBJ, STL, GLB or STEP mesh. Add one, by `dataset.meshes` or `dataset.objects`."
        )
    numbers = [number if item.id is None else item.id for number, item in enumerate(items, 1)]
    listed, unlisted = numbers[: len(settings.objects)], items[len(settings.objects) :]
    if repeated := [number for number, count in Counter(listed).items() if count > 1]:
        raise InputError(f"`dataset.objects` gives id {repeated[0]} twice. Give each object its own `id`.")
    if settings.meshes:
        first = dict(zip((Path(item.mesh).name for item in unlisted), numbers[len(listed) :]))
        numbers = listed + ids.of_meshes(Path(settings.meshes), first, listed)
    return [entry_of(number, item, settings.units) for number, item in zip(numbers, items)]


def _list_own(settings: OwnDataset, ids: ProjectIds) -> Dataset:
    objects, camera, folder = _own_objects(settings, ids), Path(settings.camera), Path(settings.images)
    if not camera.is_file():
        raise InputError(f"{camera}: no such camera file. Check `dataset.camera`.")
    paths = files_in(folder)
    if not paths:
        raise InputError(f"{folder}: no JPEG, PNG or TIFF photos. Add some, or check `dataset.images`.")
    source, numbers = _camera_file(camera), ids.of_photos(folder, [path.name for path in paths])
    photos = [_photo_entry(1, number, path, source) for number, path in zip(numbers, paths)]
    groups = _own_groups(Path(settings.views), photos) if settings.views else []
    used = [*paths, camera, *(file for entry in objects for file in mesh_files(Path(entry["mesh"])))]
    return Dataset(objects, photos, {}, groups=groups, skipped=unused_in([folder, settings.meshes], used))


def unused_in(folders: Iterable[Path | str | None], used: Iterable[Path]) -> list[Path]:
    known, inside = {path.absolute() for path in used}, (Path(each).glob("[!.]*") for each in folders if each)
    known |= {parent for path in known for parent in path.parents}
    return sorted({path for paths in inside for path in paths if path.absolute() not in known})


def name_skipped(paths: Sequence[Path], most: int = 20) -> None:
    if paths:
        names = ", ".join(map(str, paths[:most])) + f" and {len(paths) - most} more" * (len(paths) > most)
        print(f"Skipped, as no photo or mesh that surepose takes: {names}.", file=sys.stderr)


def _own_groups(path: Path, photos: list[PhotoEntry]) -> list[GroupEntry]:
    """A photo for which the file names a camera takes that one."""
    from surepose.io.cameras.view_groups import read_views

    by_name, groups = {Path(photo["path"]).name: photo for photo in photos}, []
    for name, views in read_views(path).items():
        for view in views:
            if view.photo not in by_name:
                raise InputError(
                    f"{path}: {view.photo} is not in `dataset.images`. Give the photo's file name."
                )
            if view.camera:
                by_name[view.photo]["camera"] = _camera_file(view.camera)
        poses = [view.camera_pose.matrix.tolist() for view in views]
        groups.append(
            GroupEntry(name=name, photos=[by_name[view.photo] for view in views], camera_poses=poses)
        )
    return groups
