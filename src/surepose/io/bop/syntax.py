"""BOP's JSON files, and its way of writing numbers."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surepose.errors import InputError
from surepose.io.documents import read_json

PhotoId = tuple[int, int]  # scene and image


@contextmanager
def reading(path: Path, expected: str) -> Iterator[Any]:
    """Yield the file's JSON. If the block trips over its structure, say so with the file's name."""
    document = read_json(path)
    try:
        yield document
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: is not {expected} ({cause}).") from error


def spaced(numbers: Iterable[float]) -> str:
    return " ".join(repr(float(number)) for number in numbers)
