"""Wavefront OBJ, with vertex colours or MTL materials."""

import codecs
import os
import re
from collections import defaultdict
from functools import cache
from io import StringIO
from pathlib import Path

import numpy as np
from trimesh.exchange.obj import load_obj

from surepose.errors import InputError
from surepose.geometry.poses import Array
from surepose.io.meshes.files import Material, mtl_names, parse_mtl
from surepose.io.meshes.pieces import Piece, check_face_count, read_texture, sidecar
from surepose.mesh.polygons import triangulate

NO_MATERIAL = (b"", b"none", b"(null)", b"default", b"off")
STRAY_INDEX = "a face refers to a vertex that is not in the file"
FaceKind = tuple[bytes, int, bool]  # material, corners, whether it has texture coordinates


def read_obj(content: bytes, path: Path) -> list[Piece]:
    check_face_count(content.count(b"\nf "), path)
    text, kinds = _regrouped(content, path)
    if not kinds:
        return []
    try:
        groups = load_obj(StringIO(text), skip_materials=True, split_objects=True)["geometry"]
    except IndexError:
        raise ValueError(STRAY_INDEX) from None
    # trimesh reads only one MTL file, and no texture that has options before its name.
    named = {name for name, _, _ in kinds if name.lower() not in NO_MATERIAL}
    materials = _materials(content, path) if named else {}
    if materials and (unknown := named - set(materials)):
        name = os.fsdecode(min(unknown))
        raise InputError(f"{path}: its material `{name}` is not in its MTL file. Export both again.")

    pieces, texture = [], cache(read_texture)
    for number, (material_name, size, has_uv) in enumerate(kinds):
        group = groups[str(number)]
        library, material = materials.get(material_name, (path, Material()))
        vertices, corners = group["vertices"], group["faces"].ravel()
        faces = corners[triangulate(vertices, corners, np.full(len(group["faces"]), size))[0]]
        if has_uv and material.texture:
            if group["visual"] is None:
                raise ValueError("a face refers to texture coordinates that are not in the file")
            uv = group["visual"].uv * _pair(material.scale, 1) + _pair(material.offset, 0)
            pieces.append(Piece(vertices, faces, None, uv, texture(library, material.texture)))
        elif (colours := group.get("vertex_colors")) is not None:
            pieces.append(Piece(vertices, faces, colours / (255 if np.nanmax(colours) > 1.001 else 1)))
        else:
            colour = np.array(material.colour.split(), float)[:3]
            pieces.append(
                Piece(vertices, faces, np.broadcast_to(colour, vertices.shape) if len(colour) else None)
            )
    return pieces


def _regrouped(content: bytes, path: Path) -> tuple[str, list[FaceKind]]:
    """The file with one numbered object for each kind of face, since trimesh misreads a mixture.

    It also skips indented lines, and counts negative indices from the file's end.
    """
    points, coloured, material, is_relative = [], set(), b"", False
    faces: dict[tuple[bytes, int, int, int], list[bytes]] = defaultdict(list)
    for line in re.sub(rb"\\\r?\n", b" ", content.removeprefix(codecs.BOM_UTF8)).splitlines():
        words = line.partition(b"#")[0].split()
        keyword = words[0] if words else b""
        if keyword == b"f":
            face = b" ".join(words)
            faces[material, len(words) - 1, face.count(b"/"), face.count(b"//")].append(face)
            is_relative = is_relative or b"-" in face
        elif keyword in (b"v", b"vt"):
            if is_relative:
                raise InputError(
                    f"{path}: has vertices after negative indices. Export it with absolute indices."
                )
            points.append(b" ".join(words))
            if keyword == b"v":
                coloured.add(len(words) > 6)
        elif keyword == b"usemtl":
            material = line.strip().removeprefix(keyword).strip()
    if len(coloured) > 1:
        raise InputError(f"{path}: only some vertices have colours. Export it with colours on all or none.")

    kinds = []
    for number, ((material, size, slashes, gaps), lines) in enumerate(faces.items()):
        if size < 3 or slashes % size or gaps % size:
            raise ValueError("a face is incomplete")
        points += [b"o %d" % number, b"\n".join(lines)]
        if re.search(rb" 0\b", points[-1]):
            raise ValueError(STRAY_INDEX)
        kinds.append((material, size, slashes > 0 and not gaps))
    return b"\n".join(points).decode("latin-1"), kinds


def _pair(text: bytes, default: float) -> Array:
    return np.array([*text.split(), default, default][:2], float)


def _materials(content: bytes, path: Path) -> dict[bytes, tuple[Path, Material]]:
    libraries = [sidecar(path, name, "material file") for name in mtl_names(path, content)]
    return {
        name: (library, material)
        for library in libraries
        for name, material in parse_mtl(library.read_bytes()).items()
    }
