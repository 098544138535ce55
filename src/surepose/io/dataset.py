"""Listing a dataset's objects and photos. Entries are plain values, so they can be a job's parameters."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from surepose.errors import InputError
from surepose.io.bop import reading
from surepose.io.digests import digest, file_digest
from surepose.io.mesh_files import MESH_SUFFIXES, mesh_files

PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


class ObjectEntry(TypedDict):
    obj_id: int
    name: str
    mesh: str
    digest: str  # of the mesh file and the files that it refers to
    units: str | None
    symmetries: Any  # "auto", or the symmetry keys of BOP's models_info.json
    point: list[float] | None


class PhotoEntry(TypedDict):
    scene_id: int
    im_id: int
    path: str
    stamp: list[int]  # size and date, so that a replaced photo reruns its jobs
    camera: Any  # BOP's cam_K, or a camera file and its digest
    targets: dict[str, int] | None  # how many instances of each object id to look for, where that is known


@dataclass(frozen=True)
class Dataset:
    objects: list[ObjectEntry]
    photos: list[PhotoEntry]
    labelled_scenes: dict[int, Path]  # folders with a scene_gt.json
    root: Path | None = None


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


def _files_in(folder: Path, suffixes: tuple[str, ...] = PHOTO_SUFFIXES) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)


def list_dataset(settings: dict[str, Any]) -> Dataset:
    return _list_bop(Path(settings["bop"]), settings) if "bop" in settings else _list_own(settings)


def _list_bop(root: Path, settings: dict[str, Any]) -> Dataset:
    objects = _bop_objects(root, settings)
    targets = _bop_targets(root, settings["targets"], {entry["obj_id"] for entry in objects})
    scenes = {
        int(path.name): path for path in sorted((root / settings["split"]).glob("*")) if path.name.isdigit()
    }
    photos = []
    for scene_id, scene in scenes.items():
        files = {
            int(path.stem): path
            for path in _files_in(scene / "gray") + _files_in(scene / "rgb")
            if path.stem.isdigit()
        }
        with reading(scene / "scene_camera.json", "a BOP scene_camera.json") as document:
            cameras = {int(im_id): _checked_K(camera["cam_K"]) for im_id, camera in document.items()}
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
            f"{root / settings['split']}: no photos to work on, which BOP keeps as SCENE/rgb/IMAGE.png.\n"
            "Check `dataset.split` and `dataset.targets`."
        )
    labelled = {scene_id: scene for scene_id, scene in scenes.items() if (scene / "scene_gt.json").is_file()}
    return Dataset(objects, photos, labelled, root)


def _checked_K(values: list[float]) -> list[float]:
    K = [float(value) for value in values]
    if len(K) != 9 or not (K[0] > 0 and K[4] > 0) or K[6:] != [0, 0, 1]:
        raise ValueError(f"cam_K is {values}, not fx 0 cx 0 fy cy 0 0 1")
    return K


def _bop_objects(root: Path, settings: dict[str, Any]) -> list[ObjectEntry]:
    models = root / settings["models"]
    meshes = {
        int(m[1]): p for p in sorted(models.glob("*")) if (m := re.fullmatch(r"obj_(\d+)\.ply", p.name, re.I))
    }
    if not meshes:
        raise InputError(f"{models}: no obj_*.ply meshes. Set `dataset.bop` to a dataset's root folder.")
    if unknown := sorted(set(settings.get("only", [])) - set(meshes)):
        raise InputError(f"`dataset.only` names {unknown}, but {models} has only {sorted(meshes)}.")
    objects = []
    with reading(models / "models_info.json", "a BOP models_info.json with an entry for each mesh") as info:
        for obj_id in sorted(settings.get("only", meshes)):
            symmetries = {
                key: value for key, value in info[str(obj_id)].items() if key.startswith("symmetries_")
            }
            point = settings.get("points", {}).get(str(obj_id))
            objects.append(object_entry(obj_id, str(obj_id), meshes[obj_id], "mm", symmetries, point))
    return objects


def _bop_targets(root: Path, name: str, obj_ids: set[int]) -> dict[int, dict[int, dict[str, int]]] | None:
    path = root / ("test_targets_bop19.json" if name == "auto" else name)
    if name == "none" or (name == "auto" and not path.is_file()):
        return None
    targets: dict[int, dict[int, dict[str, int]]] = {}
    with reading(path, "a BOP list of targets") as listed:
        for target in listed:
            if int(target["obj_id"]) in obj_ids:
                wanted = targets.setdefault(int(target["scene_id"]), {}).setdefault(int(target["im_id"]), {})
                wanted[str(int(target["obj_id"]))] = int(target["inst_count"])
    return targets


def _own_objects(settings: dict[str, Any]) -> list[dict[str, Any]]:
    """Those that are listed, then the other meshes of the folder."""
    listed = settings.get("objects", [])
    named = {Path(item["mesh"]).resolve() for item in listed}
    in_folder = _files_in(Path(settings["meshes"]), MESH_SUFFIXES) if "meshes" in settings else []
    objects = listed + [
        {"mesh": str(path), "symmetries": "auto"} for path in in_folder if path.resolve() not in named
    ]
    if not objects:
        where = f"{settings['meshes']}: holds" if "meshes" in settings else "`dataset` names"
        raise InputError(
            f"{where} no PLY, OBJ, STL, GLB or STEP mesh. Add one, by `dataset.meshes` or `dataset.objects`."
        )
    return objects


def _list_own(settings: dict[str, Any]) -> Dataset:
    objects = [
        object_entry(
            item.get("id", number),
            item.get("name", Path(item["mesh"]).stem),
            Path(item["mesh"]),
            item.get("units", settings.get("units")),
            item["symmetries"],
            item.get("point"),
        )
        for number, item in enumerate(_own_objects(settings), 1)
    ]
    if repeated := [n for n, count in Counter(entry["obj_id"] for entry in objects).items() if count > 1]:
        raise InputError(f"`dataset.objects` gives id {repeated[0]} twice. Give each object its own `id`.")
    camera, folder = Path(settings["camera"]), Path(settings["images"])
    if not camera.is_file():
        raise InputError(f"{camera}: no such camera file. Check `dataset.camera`.")
    paths = _files_in(folder)
    if not paths:
        raise InputError(f"{folder}: no JPEG, PNG or TIFF photos. Add some, or check `dataset.images`.")
    numbers = {int(path.stem) for path in paths if path.stem.isdecimal()}
    numbered = len(numbers) == len(paths)
    source = {"file": str(camera), "digest": file_digest(camera)}
    photos = [_photo_entry(1, int(p.stem) if numbered else n, p, source) for n, p in enumerate(paths)]
    return Dataset(objects, photos, {})
