"""PLY, ASCII or binary, with vertex colours, face colours or textures."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surepose.geometry.polygons import triangulate
from surepose.geometry.poses import Array
from surepose.io.mesh_files import ply_texture_names
from surepose.io.mesh_formats.parts import (
    Part,
    check_face_count,
    checked_indices,
    parse_numbers,
    read_texture,
)

TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4",
    "double": "f8",
}  # fmt: skip
COLOUR_NAMES = ("red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b")
UV_NAMES = ("texture_u texture_v", "s t", "u v")


class Property(NamedTuple):
    name: str
    type: np.dtype
    size_type: np.dtype | None  # of a list's length


@dataclass
class Element:
    count: int
    properties: list[Property] = field(default_factory=list)
    values: dict[str, Array] = field(default_factory=dict)  # a list's rows are joined end to end
    sizes: dict[str, Array] = field(default_factory=dict)

    def columns(self, *choices: str) -> Array | None:
        for names in map(str.split, choices):
            if all(name in self.values for name in names):
                return np.stack([self.values[name] for name in names], axis=1).astype(float)
        return None

    def colours(self) -> Array | None:
        colours = self.columns(*COLOUR_NAMES)
        if colours is None:
            return None
        stored = next(each.type for each in self.properties if each.name in ("red", "diffuse_red", "r"))
        if stored.kind == "f" and colours.max() <= 1.001:
            return colours
        return colours / (65535 if stored.itemsize > 1 and colours.max() > 255 else 255)


def read_ply(content: bytes, path: Path) -> list[Part]:
    end = re.search(rb"end_header[ \t]*(?:\r\n|\n|\r)", content)
    if end is None or b"ply" not in content[:16].lower():
        raise ValueError("it has no complete PLY header")
    header = content[: end.start()]
    encoding, elements = _parse_header(header)
    vertex, face = elements.get("vertex", Element(0)), elements.get("face", Element(0))
    if "tristrips" in elements:
        raise ValueError("its faces are triangle strips")
    if not face.count:
        return []
    check_face_count(face.count, path)

    # ASCII is read as a binary file whose every value is a double.
    body = parse_numbers(content[end.end() :]).tobytes() if encoding == "ascii" else content[end.end() :]
    offset = 0
    for element in elements.values():
        offset = _read_element(element, body, offset, encoding)
    if encoding == "ascii" and offset < len(body):
        raise ValueError("it holds more numbers than its header declares")
    return _parts(vertex, face, ply_texture_names(header), path)


def _parse_header(header: bytes) -> tuple[str, dict[str, Element]]:
    encoding, elements, element = "", {}, Element(0)
    for line in header.decode("ascii", "replace").lower().splitlines():
        match line.split():
            case ["format", name, *_]:
                encoding = name
            case ["element", name, count]:
                element = elements[name] = Element(int(count))
            case ["property", "list", size_type, kind, name]:
                element.properties.append(Property(name, _type(kind), _type(size_type)))
            case ["property", kind, name]:
                element.properties.append(Property(name, _type(kind), None))
    if encoding not in ("ascii", "binary_little_endian", "binary_big_endian"):
        raise ValueError("its header has no known `format` line")
    return encoding, elements


def _type(name: str) -> np.dtype:
    return np.dtype(TYPES.get(name, name))


def _read_element(element: Element, body: bytes, offset: int, encoding: str) -> int:
    """Fills in the element's values, and returns where the next one starts."""

    def stored(kind: np.dtype) -> np.dtype:
        return (
            np.dtype(float) if encoding == "ascii" else kind.newbyteorder(">" if "big" in encoding else "<")
        )

    def layout_at(start: int) -> np.dtype:
        fields: list[tuple] = []
        for name, kind, size_type in element.properties:
            size = 1
            if size_type is not None:
                size = int(take(stored(size_type), 1, start)[0])
                fields.append((f"{name} size", stored(size_type)))
                start += stored(size_type).itemsize
            fields.append((name, stored(kind), (size,)))
            start += stored(kind).itemsize * size
        return np.dtype(fields)

    def take(kind: np.dtype, count: int, start: int) -> Array:
        if count < 1 or start + count * kind.itemsize > len(body):
            raise ValueError("it ends before all the data that its header declares")
        return np.frombuffer(body, kind, count, start)

    if not (element.count and element.properties):
        return offset
    lists = [each.name for each in element.properties if each.size_type is not None]
    # Rows are taken in runs with the same list lengths: one run, unless polygons are mixed.
    runs, left, attempt = [], element.count, element.count
    while left:
        layout = layout_at(offset)
        rows = take(layout, min(left, attempt, (len(body) - offset) // layout.itemsize), offset)
        for name in lists:
            differs = rows[f"{name} size"] != rows[f"{name} size"][0]
            rows = rows[: differs.argmax()] if differs.any() else rows
        runs.append(rows)
        offset, left, attempt = offset + rows.nbytes, left - len(rows), 4 * len(rows) + 16
    for each in element.properties:
        element.values[each.name] = np.concatenate([rows[each.name].ravel() for rows in runs])
    for name in lists:
        element.sizes[name] = np.concatenate([rows[f"{name} size"] for rows in runs]).astype(np.int64)
    return offset


def _parts(vertex: Element, face: Element, texture_names: list[str], path: Path) -> list[Part]:
    vertices = vertex.columns("x y z")
    key = next((name for name in ("vertex_indices", "vertex_index") if name in face.sizes), None)
    if vertices is None or key is None:
        raise ValueError("it lacks x, y and z, or vertex_indices")
    indices = checked_indices(face.values[key], len(vertices))
    triangles, polygon = triangulate(vertices, indices, face.sizes[key])
    faces = indices[triangles]
    colours, face_colours, uv = vertex.colours(), face.colours(), vertex.columns(*UV_NAMES)

    has_corner_uv = bool(texture_names) and "texcoord" in face.sizes
    # MeshLab writes both kinds of colour, one of them a constant.
    if colours is not None and face_colours is not None and np.ptp(colours, axis=0).any():
        face_colours = None
    if has_corner_uv or face_colours is not None:
        vertices, colours, uv = (
            each if each is None else each[faces.ravel()] for each in (vertices, colours, uv)
        )
        faces = np.arange(faces.size).reshape(-1, 3)
    if face_colours is not None:
        colours = np.repeat(face_colours[polygon], 3, axis=0)
    if has_corner_uv:
        if (face.sizes["texcoord"] != 2 * face.sizes[key]).any():
            raise ValueError("some faces lack texture coordinates")
        uv = face.values["texcoord"].reshape(-1, 2)[triangles.ravel()]

    assert vertices is not None
    if uv is None or not texture_names:
        return [Part(vertices, faces, colours)]
    numbers = face.values.get("texnumber", np.zeros(face.count))[polygon].astype(int)
    if numbers.max() >= len(texture_names):
        raise ValueError("a face refers to a texture that the header does not name")
    return [
        Part(
            vertices,
            faces[numbers == n],
            colours,
            uv,
            read_texture(path, texture_names[n]) if n >= 0 else None,
        )
        for n in np.unique(numbers)
    ]
