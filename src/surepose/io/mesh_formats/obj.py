"""Wavefront OBJ, with vertex colours or MTL materials."""

import codecs
import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from surepose.errors import InputError
from surepose.geometry.polygons import triangulate
from surepose.geometry.poses import Array
from surepose.io.mesh_files import Material, mtl_names, parse_mtl
from surepose.io.mesh_formats.parts import (
    Part,
    check_face_count,
    checked_indices,
    parse_numbers,
    read_texture,
    sidecar,
)

NO_MATERIAL = (b"", b"none", b"(null)", b"default", b"off")


@dataclass
class Polygons:
    """The `f` lines of one material. Negative indices count back from the lines seen before each."""

    lines: list[bytes] = field(default_factory=list)
    vertices_before: list[int] = field(default_factory=list)
    uv_before: list[int] = field(default_factory=list)


def read_obj(content: bytes, path: Path) -> list[Part]:
    check_face_count(content.count(b"\nf "), path)
    vertex_lines, uv_lines, groups = _sort_lines(content)
    if not groups:
        return []
    vertices, colours = _vertices(vertex_lines)
    uv = np.nan_to_num(_table(uv_lines, 2)[:, :2])
    materials = _materials(content, path) if any(name.lower() not in NO_MATERIAL for name in groups) else {}
    texture = cache(read_texture)

    parts = []
    for name, polygons in groups.items():
        if materials and name not in materials and name.lower() not in NO_MATERIAL:
            raise InputError(
                f"{path}: its material `{os.fsdecode(name)}` is not in its MTL file. Export both again."
            )
        library, material = materials.get(name, (path, Material()))
        faces, uv_faces = _faces(polygons, vertices, len(uv))
        mapped = (uv_faces >= 0).all(1) & bool(material.texture)
        if mapped.any():
            scale, offset = _padded(material.scale, 1.0)[:2], _padded(material.offset, 0.0)[:2]
            corner_uv = uv[uv_faces[mapped].ravel()] * scale + offset
            corners = np.arange(len(corner_uv)).reshape(-1, 3)
            image = texture(library, material.texture)
            parts.append(Part(vertices[faces[mapped].ravel()], corners, None, corner_uv, image))
        plain = colours
        if colours is None and material.colour.strip():
            plain = np.broadcast_to(np.resize(parse_numbers(material.colour), 3), vertices.shape)
        parts.append(Part(vertices, faces[~mapped], plain))
    return parts


def _sort_lines(content: bytes) -> tuple[list[bytes], list[bytes], dict[bytes, Polygons]]:
    vertices: list[bytes] = []
    uv: list[bytes] = []
    polygons = Polygons()
    groups = {b"": polygons}
    text = content.removeprefix(codecs.BOM_UTF8)
    for line in re.sub(rb"\\\r?\n", b" ", text).splitlines():
        words = line.split(None, 1)
        if len(words) < 2:
            continue
        keyword, rest = words
        if keyword == b"f":
            polygons.lines.append(rest.partition(b"#")[0])
            polygons.vertices_before.append(len(vertices))
            polygons.uv_before.append(len(uv))
        elif keyword == b"v":
            vertices.append(rest.partition(b"#")[0])
        elif keyword == b"vt":
            uv.append(rest.partition(b"#")[0])
        elif keyword == b"usemtl":
            polygons = groups.setdefault(rest.strip(), Polygons())
    return vertices, uv, {name: group for name, group in groups.items() if group.lines}


def _word_counts(lines: list[bytes]) -> Array:
    return np.fromiter((len(line.split()) for line in lines), int, len(lines))


def _table(lines: list[bytes], least_width: int) -> Array:
    """One row a line, with NaN where a line is short."""
    widths = _word_counts(lines)
    table = np.full((len(lines), widths.max(initial=least_width)), np.nan)
    table[np.arange(table.shape[1]) < widths[:, None]] = parse_numbers(b" ".join(lines))
    return table


def _vertices(lines: list[bytes]) -> tuple[Array, Array | None]:
    table = _table(lines, 3)
    if table.shape[1] < 6:
        return table[:, :3], None
    colours = table[:, 3:6]
    return table[:, :3], colours / (255 if np.nanmax(colours) > 1.001 else 1)


def _padded(text: bytes, default: float) -> Array:
    return np.r_[parse_numbers(text), default, default]


def _materials(content: bytes, path: Path) -> dict[bytes, tuple[Path, Material]]:
    libraries = [sidecar(path, name, "material file") for name in mtl_names(path, content)]
    return {
        name: (library, material)
        for library in libraries
        for name, material in parse_mtl(library.read_bytes()).items()
    }


def _faces(polygons: Polygons, vertices: Array, uv_count: int) -> tuple[Array, Array]:
    """Indices (F, 3) of the vertices and of the texture coordinates, -1 where there are none."""
    sizes = _word_counts(polygons.lines)
    text = b" ".join(polygons.lines).replace(b"//", b"/0/")
    numbers = parse_numbers(text.replace(b"/", b" ")).astype(np.int64)
    # A corner is v, v/vt or v/vt/vn, and files mix them: a number starts a corner unless a slash precedes it.
    characters = np.frombuffer(b" " + text, np.uint8)
    is_gap = (characters <= ord(" ")) | (characters == ord("/"))
    starts_corner = characters[:-1][is_gap[:-1] & ~is_gap[1:]] != ord("/")
    first = np.flatnonzero(starts_corner)
    has_uv = ~np.r_[starts_corner, True][first + 1]
    indices, uv_indices = numbers[first], np.where(has_uv, np.r_[numbers, 0][first + 1], 0)

    indices = np.where(indices < 0, indices + np.repeat(polygons.vertices_before, sizes), indices - 1)
    uv_indices = np.where(uv_indices < 0, uv_indices + np.repeat(polygons.uv_before, sizes), uv_indices - 1)
    if sizes[-1] < 3:
        raise ValueError("it ends in the middle of a face")
    triangles, _ = triangulate(vertices, checked_indices(indices, len(vertices)), sizes)
    return indices[triangles], np.where(uv_indices < uv_count, uv_indices, -1)[triangles]
