"""Meshes as BOP's PLY, with double precision and several textures, which trimesh cannot write."""

from pathlib import Path

import numpy as np
from PIL import Image

from surepose.geometry.poses import Array
from surepose.mesh.mesh import Mesh


def write_ply(path: Path, mesh: Mesh) -> None:
    """Binary PLY in mm. Textures go beside it as PNG files, named by `comment TextureFile` as in BOP."""
    path = Path(path)
    header = ["ply", "format binary_little_endian 1.0"]
    for number, texture in enumerate(mesh.textures):
        name = f"{path.stem}_{number}.png" if number else f"{path.stem}.png"
        Image.fromarray(texture).save(path.with_name(name))
        header.append(f"comment TextureFile {name}")

    # Far from the origin, single precision would move vertices by a visible share of the part's size.
    is_far = np.abs(mesh.vertices).max() > 10 * np.ptp(mesh.vertices, axis=0).max()
    columns = [("double" if is_far else "float", "x y z", mesh.vertices.astype("<f8" if is_far else "<f4"))]
    columns.append(("float", "nx ny nz", _vertex_normals(mesh).astype("<f4")))
    if mesh.colours is not None:
        columns.append(("uchar", "red green blue", np.rint(mesh.colours.clip(0, 1) * 255).astype("u1")))
    if mesh.textures and mesh.uv is not None:
        columns.append(("float", "texture_u texture_v", mesh.uv.astype("<f4")))
    header.append(f"element vertex {len(mesh.vertices)}")
    header += [f"property {kind} {name}" for kind, names, _ in columns for name in names.split()]

    header += [f"element face {len(mesh.faces)}", "property list uchar int vertex_indices"]
    face_columns = [np.full((len(mesh.faces), 1), 3, "u1"), mesh.faces.astype("<i4")]
    if mesh.textures and mesh.face_textures is not None and mesh.face_textures.any():
        header.append("property int texnumber")
        face_columns.append(mesh.face_textures[:, None].astype("<i4"))
    text = "\n".join([*header, "end_header", ""])
    path.write_bytes(text.encode() + _packed([table for *_, table in columns]) + _packed(face_columns))


def _vertex_normals(mesh: Mesh) -> Array:
    normals = np.zeros_like(mesh.vertices)
    normals[mesh.faces] = mesh.normals
    return normals


def _packed(tables: list[Array]) -> bytes:
    return np.hstack([np.ascontiguousarray(table).view(np.uint8) for table in tables]).tobytes()
