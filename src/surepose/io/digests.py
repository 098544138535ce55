"""Digests of values and files."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any


def digest(*values: Any) -> str:
    """Of JSON-like values, which may hold numpy arrays and dataclasses."""

    def plain(item: Any) -> list[Any]:
        if is_dataclass(item):
            return [getattr(item, field.name) for field in fields(item)]
        return [str(item.dtype), item.shape, hashlib.sha256(item.tobytes()).hexdigest()]

    return hashlib.sha256(json.dumps(values, sort_keys=True, default=plain).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
