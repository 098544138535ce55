"""Trained weights with a description, in one safetensors file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from surepose.errors import InputError
from surepose.io.files import replacing


def write_weights(path: Path, weights: Mapping[str, Tensor], about: dict[str, Any]) -> None:
    with replacing(path) as draft:
        tensors = {name: each.cpu().contiguous() for name, each in weights.items()}
        save_file(tensors, draft, {"surepose": json.dumps(about)})


def read_weights(
    path: Path, what: str, keys: set[str], latest: int
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The description of `what` has `keys`, and a `version` up to `latest`."""
    foreign = InputError(
        f"{path}: is missing, cut short, or not {what} that surepose trained. Train it again."
    )
    try:
        with safe_open(path, "pt") as file:
            about = json.loads(file.metadata()["surepose"])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118  (it is no dict)
        if about["version"] > latest:
            raise InputError(f"{path}: has format {about['version']}, from a later surepose. Upgrade.")
    except (OSError, SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise foreign from error
    if keys - about.keys():
        raise foreign
    return weights, about
