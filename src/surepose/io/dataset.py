"""A dataset's objects and photos. Entries are plain values, so they can be a job's parameters."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NotRequired

from typing_extensions import TypedDict

from surepose.errors import InputError
from surepose.io.digests import digest, file_digest
from surepose.io.meshes.files import mesh_files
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


def photo_entry(scene_id: int, im_id: int, path: Path, camera: Any, targets: Any = None) -> PhotoEntry:
    stamp = [(stat := path.stat()).st_size, stat.st_mtime_ns] if path.is_file() else []
    return PhotoEntry(
        scene_id=scene_id, im_id=im_id, path=str(path), stamp=stamp, camera=camera, targets=targets
    )


def camera_entry(path: Path) -> dict[str, str]:
    if not path.is_file():
        raise InputError(f"{path}: no such camera file. Check the path.")
    return {"file": str(path), "digest": file_digest(path)}


def files_in(folder: Path, suffixes: tuple[str, ...] = PHOTO_SUFFIXES) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)


def entry_of(obj_id: int, item: ObjectSettings, units: str | None = None) -> ObjectEntry:
    mesh, declared = Path(item.mesh), item.model_dump()["symmetries"]
    return object_entry(obj_id, item.name or mesh.stem, mesh, item.units or units, declared, item.point)


def settings_of_entry(entry: ObjectEntry) -> dict[str, Any]:
    """As the API takes a part."""
    return {"id": entry["obj_id"]} | {
        key: entry.get(key) for key in ("mesh", "name", "units", "symmetries", "point")
    }


def unused_in(folders: Iterable[Path | str | None], used: Iterable[Path]) -> list[Path]:
    known, inside = {path.absolute() for path in used}, (Path(each).glob("[!.]*") for each in folders if each)
    known |= {parent for path in known for parent in path.parents}
    return sorted({path for paths in inside for path in paths if path.absolute() not in known})


def name_skipped(paths: Sequence[Path], most: int = 20) -> None:
    if paths:
        names = ", ".join(map(str, paths[:most])) + f" and {len(paths) - most} more" * (len(paths) > most)
        print(f"Skipped, as no photo or mesh that surepose takes: {names}.", file=sys.stderr)
