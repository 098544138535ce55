"""The content-keyed HDF5 store. It holds only what can be made again, so deleting it loses only time."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import h5py
import platformdirs
from filelock import FileLock

from surepose.cache.records import open_hdf5, read_typed, write_typed
from surepose.io.digests import digest, file_digest
from surepose.io.files import replacing

FORMAT_VERSION = 1
T = TypeVar("T")
Record = dict[str, Any]  # arrays, numbers, strings and further records


def write_record(group: h5py.Group, record: Mapping[str, Any]) -> None:
    for name, value in record.items():
        if isinstance(value, Mapping):
            write_record(group.create_group(name, track_order=True), value)
        elif value is not None:
            group[name] = value


def read_record(group: h5py.Group) -> Record:
    def value(item: h5py.Group | h5py.Dataset) -> Any:
        if isinstance(item, h5py.Group):
            return read_record(item)
        return item.asstr()[()] if item.dtype == object else item[()]

    return {name: value(item) for name, item in group.items()}


def load(path: Path) -> Record:
    with open_hdf5(path) as file:
        return read_record(file)


class Store:
    def __init__(self, root: str | Path | None = None):
        root = root or os.environ.get("SUREPOSE_STORE") or platformdirs.user_cache_dir("surepose")
        self.root = Path(root).expanduser()

    def path(self, kind: str, ingredients: Any) -> Path:
        """Where the entry made from `ingredients` is, or will be. Its stem is its key."""
        return self.root / kind / f"{digest(FORMAT_VERSION, kind, ingredients)}.h5"

    def file(self, kind: str, ingredients: Any, write: Callable[[h5py.File], None]) -> Path:
        """The entry made from `ingredients`; `write` fills it if it is absent or damaged."""
        path = self.path(kind, ingredients)
        if not is_whole(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not is_whole(path):
                    # Under the lock one draft name serves, so a killed job's gigabytes are not left for good.
                    with replacing(path, "draft") as draft, open_hdf5(draft, "w") as file:
                        write(file)
                        file.attrs["key"] = path.stem
        return path

    def record(self, kind: str, ingredients: Any, make: Callable[[], Mapping[str, Any]]) -> Record:
        return load(self.file(kind, ingredients, lambda file: write_record(file, make())))

    def typed(self, kind: str, ingredients: Any, of: type[T], make: Callable[[], T]) -> T:
        with open_hdf5(self.file(kind, ingredients, lambda file: write_typed(file, make()))) as file:
            return read_typed(file, of)

    def large_file_digest(self, path: Path) -> str:
        """Remembered while the file is untouched, since weights run to gigabytes."""
        stat = path.stat()
        stamp = (str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        return self.record("digests", stamp, lambda: {"digest": file_digest(path)})["digest"]


def is_whole(path: Path) -> bool:
    """HDF5 records its own length, so a truncated file does not open."""
    try:
        with open_hdf5(path) as file:
            return file.attrs.get("key") == path.stem
    except OSError:
        return False
