"""STEP, cut into triangles by OpenCASCADE, which converts the file's declared unit to metres."""

from pathlib import Path

import numpy as np

from surepose.errors import InputError
from surepose.io.meshes.gltf import read_gltf
from surepose.io.meshes.pieces import Piece

CHORD_ERROR = 0.002  # of each edge's size
FACET_ANGLE_DEG = 10.0


def read_step(content: bytes, path: Path) -> list[Piece]:
    try:
        import cascadio
    except ImportError:
        raise InputError(f"{path}: STEP needs surepose's `step` extra. Run: pip install cascadio") from None
    if b"ISO-10303-21" not in content[:1024] or b"END-ISO-10303-21" not in content:
        raise ValueError("it is not a complete ISO 10303-21 file")
    glb = cascadio.load(
        content[content.index(b"ISO-10303-21") :],
        tol_linear=CHORD_ERROR,
        tol_relative=True,
        tol_angular=np.radians(FACET_ANGLE_DEG),
        use_parallel=False,
    )
    if not glb:
        raise ValueError("OpenCASCADE found no surface in it")
    return read_gltf(glb, path)
