"""The keys and matrices of camera files, however they are spelt."""

import re
from typing import Any

import numpy as np

from surepose.errors import InputError
from surepose.geometry.poses import Array
from surepose.io.documents import as_fields, as_numbers

Fields = dict[str, Any]


def plain_key(word: Any) -> str:
    return re.sub(r"[-_ ]", "", str(word).lower())


def plain_fields(value: Any, where: str) -> Fields:
    named = as_fields(value, where)
    fields = {plain_key(key): item for key, item in named.items()}
    if len(fields) < len(named):
        raise InputError(f"{where} has a key twice, in different spellings. Keep one.")
    return fields


def as_matrix(value: Any, where: str, count: int | None = None) -> Array:
    """From a flat list, a list of rows, or OpenCV's and ROS's `rows`, `cols` and `data`."""
    if isinstance(value, dict):
        value = as_fields(value, where).get("data")
    if isinstance(value, str) and (inner := re.fullmatch(r"array\(\[(.*)\]\)", value)):  # early ROS 2 dumps
        value = inner[1].split(",")
    return np.array(as_numbers(value, where, count))
