"""Listing a project's own meshes, photos and groups of views."""

from collections import Counter
from pathlib import Path

from surepose.errors import InputError
from surepose.io.dataset import (
    Dataset,
    GroupEntry,
    ObjectEntry,
    PhotoEntry,
    camera_entry,
    entry_of,
    files_in,
    photo_entry,
    unused_in,
)
from surepose.io.meshes.files import MESH_SUFFIXES, mesh_files
from surepose.io.project_ids import ProjectIds
from surepose.settings.datasets import OwnDataset
from surepose.settings.estimation import ObjectSettings


def list_project(settings: OwnDataset, ids: ProjectIds) -> Dataset:
    objects, camera, folder = _own_objects(settings, ids), Path(settings.camera), Path(settings.images)
    if not camera.is_file():
        raise InputError(f"{camera}: no such camera file. Check `dataset.camera`.")
    paths = files_in(folder)
    if not paths:
        raise InputError(f"{folder}: no JPEG, PNG or TIFF photos. Add some, or check `dataset.images`.")
    source, numbers = camera_entry(camera), ids.of_photos(folder, [path.name for path in paths])
    photos = [photo_entry(1, number, path, source) for number, path in zip(numbers, paths)]
    groups = _own_groups(Path(settings.views), photos) if settings.views else []
    used = [*paths, camera, *(file for entry in objects for file in mesh_files(Path(entry["mesh"])))]
    return Dataset(objects, photos, {}, groups=groups, skipped=unused_in([folder, settings.meshes], used))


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
                by_name[view.photo]["camera"] = camera_entry(view.camera)
        poses = [view.camera_pose.matrix.tolist() for view in views]
        groups.append(
            GroupEntry(name=name, photos=[by_name[view.photo] for view in views], camera_poses=poses)
        )
    return groups
