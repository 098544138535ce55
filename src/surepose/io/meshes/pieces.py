"""What the format readers share. They raise ValueError for a damaged file, and `read_mesh` names the file."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from surepose.errors import InputError
from surepose.geometry.poses import Array
from surepose.io.documents import read_bytes
from surepose.io.images import MAX_FILE_MB, as_rgb, decode_image
from surepose.io.meshes.files import find_sidecar

MAX_FACES = 5_000_000
MAX_TEXTURE_PX = 2048


@dataclass(frozen=True, eq=False)
class Piece:
    """Triangles of one material."""

    vertices: Array  # (V, 3)
    faces: Array  # (F, 3)
    colours: Array | None = None  # (V, 3) sRGB in [0, 1]
    uv: Array | None = None  # (V, 2), v up; given whenever there is a texture
    texture: Array | None = None


def check_face_count(count: int, path: Path) -> None:
    if count > MAX_FACES:
        raise InputError(
            f"{path}: has {count:,} faces or more; the limit is {MAX_FACES:,}. Export it coarser."
        )


def checked_indices(indices: Array, count: int) -> Array:
    if indices.size and not (indices.min() >= 0 and indices.max() < count):
        raise ValueError("a face refers to a vertex that is not in the file")
    return indices.astype(np.int64)


def sidecar(owner: Path, name: str, kind: str) -> Path:
    found = find_sidecar(owner, name)
    if found is None:
        raise InputError(f"{owner}: its {kind} `{name}` is missing. Put that file in the same folder.")
    return found


def read_texture(owner: Path, name: str) -> Array:
    path = sidecar(owner, name, "texture")
    return decode_texture(read_bytes(path, MAX_FILE_MB), str(path))


def decode_texture(content: bytes, name: str) -> Array:
    image = as_rgb(decode_image(content, name, upright=False), name)
    height, width = image.shape[:2]
    scale = MAX_TEXTURE_PX / max(height, width)
    if scale >= 1:
        return image
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
