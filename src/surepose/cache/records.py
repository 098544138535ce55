"""Typed records in HDF5: dataclasses of numbers, text, arrays and further records."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np
import safetensors.numpy
from pydantic import ConfigDict, TypeAdapter

from surepose.io.files import replacing

T = TypeVar("T")


def open_hdf5(path: Path, mode: str = "r") -> h5py.File:
    # Files are never changed once they have their name, and network file systems often refuse HDF5's locks.
    return h5py.File(path, mode, locking=False, track_order=True)


def write_typed(group: h5py.Group, value: object) -> None:
    """As two datasets, since HDF5 spends longer on each small array than a pose's bound takes."""
    arrays: dict[str, Any] = {}

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            arrays[name := str(len(arrays))] = np.ascontiguousarray(item)
            return {"$array": name}
        if isinstance(item, np.generic):
            return item.item()
        return {field.name: getattr(item, field.name) for field in fields(item)}

    group["fields"] = json.dumps(value, default=plain)
    group["arrays"] = np.frombuffer(safetensors.numpy.save(arrays), np.uint8)


def read_typed(group: h5py.Group, kind: type[T]) -> T:
    arrays = safetensors.numpy.load(group["arrays"][()].tobytes())
    plain = json.loads(group["fields"][()], object_hook=lambda item: arrays.get(item.get("$array", ""), item))
    return _adapter(kind).validate_python([plain])[0]  # type: ignore[arg-type]


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """Of a list, because a dataclass itself takes no config."""
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))


def save_records(path: Path, records: Iterable[object]) -> None:
    with replacing(path) as draft, open_hdf5(draft, "w") as file:
        for number, record in enumerate(records):
            write_typed(file.create_group(str(number)), record)


def load_records(paths: Iterable[Path], kind: type[T]) -> Iterator[T]:
    """One is in memory at a time."""
    for path in paths:
        with open_hdf5(path) as file:
            yield from (read_typed(group, kind) for group in file.values())


def load_record(path: Path, number: int, kind: type[T]) -> T:
    with open_hdf5(path) as file:
        return read_typed(file[str(number)], kind)
