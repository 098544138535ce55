"""Digests of values, files and this package's own code, for cache keys and rerun triggers."""

import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
PACKAGE_IMPORT = re.compile(r"^\s*from (surepose[\w.]*) import", re.MULTILINE)


def digest(*values: Any) -> str:
    """Of JSON-like values, which may hold numpy arrays."""

    def of_array(array: Any) -> list[Any]:
        return [str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest()]

    return hashlib.sha256(json.dumps(values, sort_keys=True, default=of_array).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@cache
def _source(module: str) -> tuple[str, list[str]]:
    path = PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
    return file_digest(path), PACKAGE_IMPORT.findall(path.read_text("utf-8"))


def modules_used(module: str) -> list[str]:
    """`module` and all of the package that it imports. Ruff keeps imports in the one form that we read."""
    found, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _source(name)[1]
    return sorted(found)


def code_digest(module: str) -> str:
    return digest([_source(name)[0] for name in modules_used(module)])
