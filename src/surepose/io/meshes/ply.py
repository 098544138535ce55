"""PLY, ASCII or binary, with vertex colours, face colours or textures."""

import re
from io import BytesIO
from pathlib import Path

import numpy as np
from trimesh.exchange.ply import load_ply

from surepose.errors import InputError
from surepose.geometry.poses import Array
from surepose.io.meshes.files import ply_texture_names
from surepose.io.meshes.pieces import Piece, check_face_count, checked_indices, read_texture
from surepose.mesh.polygons import triangulate

COLOUR_NAMES = ("red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b")
UV_NAMES = ("texture_u texture_v", "s t", "u v")
Properties = dict[str, Array]


def read_ply(content: bytes, path: Path) -> list[Piece]:
    header, *body = re.split(rb"end_header[ \t]*\r?\n", content, maxsplit=1)
    if not body or b"ply" not in header[:16].lower():
        raise ValueError("it has no complete PLY header")
    counts = {name: int(count) for name, count in re.findall(rb"(?m)^\s*element\s+(\S+)\s+(\d+)", header)}
    if b"tristrips" in counts:
        raise ValueError("its faces are triangle strips")
    if not counts.get(b"face"):
        return []
    check_face_count(counts[b"face"], path)

    # Renamed elements come back as stored. trimesh's own mesh has one texture, and fans for polygons.
    layout = b"\n".join(re.findall(rb"(?m)^\s*((?:format|element|property)\s.*)", header.lower()))
    layout = re.sub(rb"(?m)^element\s+", b"element stored_", layout)
    try:
        elements = _load(layout, body[0], sum(counts.values()))
        vertex, face = (_properties(elements[name], path) for name in ("stored_vertex", "stored_face"))
    except ValueError as error:
        if "unexpected length" in str(error):
            raise _uneven(path) from None
        raise
    return _pieces(vertex, face, ply_texture_names(header), path)


def _load(layout: bytes, body: bytes, row_count: int) -> dict[str, dict]:
    if re.match(rb"format\s+ascii", layout):
        layout = re.sub(rb"\bfloat(32)?\b", b"double", layout)  # keeps every digit written
        body = re.sub(rb"\n\s*\n", b"\n", body).lstrip()
        if body.count(b"\n") != row_count:
            raise ValueError("it does not hold the lines that its header declares, each with a line ending")
    stream = BytesIO(b"ply\n" + layout + b"\nend_header\n" + body)
    return load_ply(stream, skip_materials=True)["metadata"]["_ply_raw"]


def _uneven(path: Path) -> InputError:
    return InputError(
        f"{path}: is cut short, or is a binary PLY whose faces differ in their number of corners.\n"
        "Export it again, with triangles only or as ASCII."
    )


def _properties(element: dict, path: Path) -> Properties:
    """One row an item. Lists of differing lengths, which only ASCII can have, are rows of arrays."""
    properties = {}
    for name in element["properties"]:
        values = element["data"][name]
        if values.dtype.names:  # a binary list's lengths and values; trimesh trusts the first length
            if np.ptp(values["f0"]):
                raise _uneven(path)
            values = values["f1"]
        properties[name] = values if values.dtype == object else values.reshape(element["length"], -1)
    return properties


def _columns(properties: Properties, *choices: str) -> Array | None:
    for names in map(str.split, choices):
        if all(name in properties for name in names):
            return np.hstack([properties[name] for name in names])
    return None


def _colours(properties: Properties) -> Array | None:
    colours = _columns(properties, *COLOUR_NAMES)
    if colours is None or (colours.dtype.kind == "f" and colours.max() <= 1.001):
        return colours
    return colours / (65535 if colours.max() > 255 else 255)


def _joined_lists(rows: Array) -> tuple[Array, Array]:
    """The lists end to end, and their lengths."""
    if rows.dtype == object:
        return np.concatenate(list(rows)), np.array([len(row) for row in rows])
    return rows.ravel(), np.full(len(rows), rows.shape[1])


def _pieces(vertex: Properties, face: Properties, texture_names: list[str], path: Path) -> list[Piece]:
    vertices = np.hstack([vertex[axis] for axis in "xyz"]).astype(float)
    indices, sizes = _joined_lists(face["vertex_indices" if "vertex_indices" in face else "vertex_index"])
    indices = checked_indices(indices, len(vertices))
    triangles, polygon = triangulate(vertices, indices, sizes)
    faces = indices[triangles]
    colours, face_colours, uv = _colours(vertex), _colours(face), _columns(vertex, *UV_NAMES)

    has_corner_uv = bool(texture_names) and "texcoord" in face
    # MeshLab writes both kinds of colour, one of them a constant.
    if colours is not None and face_colours is not None and np.ptp(colours, axis=0).any():
        face_colours = None
    if has_corner_uv or face_colours is not None:
        colours, uv = (each if each is None else each[faces.ravel()] for each in (colours, uv))
        vertices, faces = vertices[faces.ravel()], np.arange(faces.size).reshape(-1, 3)
    if face_colours is not None:
        colours = np.repeat(face_colours[polygon], 3, axis=0)
    if has_corner_uv:
        corner_uv, uv_sizes = _joined_lists(face["texcoord"])
        if (uv_sizes != 2 * sizes).any():
            raise ValueError("some faces lack texture coordinates")
        uv = corner_uv.reshape(-1, 2)[triangles.ravel()]

    if uv is None or not texture_names:
        return [Piece(vertices, faces, colours)]
    numbers = face.get("texnumber", np.zeros(len(sizes))).ravel()[polygon].astype(int)
    if numbers.max() >= len(texture_names):
        raise ValueError("a face refers to a texture that the header does not name")
    textures = {n: read_texture(path, texture_names[n]) if n >= 0 else None for n in np.unique(numbers)}
    return [Piece(vertices, faces[numbers == n], colours, uv, texture) for n, texture in textures.items()]
