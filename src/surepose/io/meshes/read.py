"""Reads mesh files. A mesh keeps its file's frame; only the unit changes, to mm."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from struct import error as StructError

import numpy as np

from surepose.errors import InputError
from surepose.geometry.poses import Array
from surepose.io.documents import read_bytes
from surepose.io.meshes.gltf import read_gltf
from surepose.io.meshes.obj import read_obj
from surepose.io.meshes.pieces import Piece, check_face_count
from surepose.io.meshes.ply import read_ply
from surepose.io.meshes.step import read_step
from surepose.io.meshes.stl import read_stl
from surepose.mesh.mesh import Mesh, corner_normals
from surepose.mesh.topology import unique_rows, weld

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
SIZE_LIMITS_MM = (2.5, 4000.0)  # of the bounding box's longest side
MAX_FILE_MB = 1500
READERS = {
    ".ply": read_ply, ".obj": read_obj, ".stl": read_stl, ".glb": read_gltf, ".gltf": read_gltf,
    ".step": read_step, ".stp": read_step,
}  # fmt: skip
BAD_NUMBER = "string or file could not be read to its end"
UNPAINTED_GREY = 0.7  # for pieces without colour beside pieces with one
# What trimesh, MeshLab, Blender (as written, and from linear) and glTF give a mesh that has no colour.
EXPORTERS_GREYS = np.array([102, 192, 204, 231, 255]) / 255


def read_mesh(path: Path, units: str | None) -> Mesh:
    """`units` is required for PLY, OBJ and STL, overrides glTF's metres, and is not used for STEP."""
    path = Path(path)
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path}: is not a known kind of mesh. Export it as PLY, OBJ, STL, GLB or STEP.")
    content = read_bytes(path, MAX_FILE_MB)
    unit = _file_unit(path, units)
    if content.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: is a Git LFS pointer, not the mesh. Run `git lfs pull`.")
    damaged = f"{path}: cannot be read as {path.suffix[1:].upper()}"
    try:
        with np.errstate(invalid="ignore", over="ignore"), warnings.catch_warnings():
            warnings.filterwarnings("error", BAD_NUMBER)  # numpy 1 only warns, and drops the rest
            pieces = [
                _compact(piece) for piece in READERS[path.suffix.lower()](content, path) if len(piece.faces)
            ]
    except InputError:
        raise
    except (ValueError, OSError, DeprecationWarning) as error:
        if re.match(f"{BAD_NUMBER}|could not convert string", str(error)):
            raise InputError(
                f"{damaged}: it has text or decimal commas in its numbers. Export it again."
            ) from error
        raise InputError(f"{damaged}: {error}. Export it again.") from error
    except (LookupError, TypeError, AttributeError, OverflowError, AssertionError, StructError) as error:
        raise InputError(f"{damaged}: its data is incomplete or damaged. Export it again.") from error
    if not pieces:
        raise InputError(f"{path}: has no faces. Export a surface; a point cloud must be meshed first.")
    check_face_count(sum(len(piece.faces) for piece in pieces), path)
    if bad := sum(int((~np.isfinite(piece.vertices)).any(1).sum()) for piece in pieces):
        raise InputError(f"{path}: {bad} of its vertices are NaN, infinite or incomplete. Export it again.")
    _check_size(pieces, unit, path)
    return _joined([replace(piece, vertices=piece.vertices * MM_PER_UNIT[unit]) for piece in pieces], path)


def _file_unit(path: Path, units: str | None) -> str:
    reader = READERS[path.suffix.lower()]
    if units is not None and units not in MM_PER_UNIT:
        raise InputError(f"{path}: `units` is {units!r}. Set it to mm, cm, m or in.")
    if reader is read_step or (reader is read_gltf and units is None):
        return "m"
    if units is None:
        raise InputError(f"{path}: this format does not state its unit. Set `units` to mm, cm, m or in.")
    return units


def _check_size(pieces: list[Piece], unit: str, path: Path) -> None:
    bounds = np.concatenate([[piece.vertices.min(0), piece.vertices.max(0)] for piece in pieces])
    side = float(np.ptp(bounds, axis=0).max())
    low, high = SIZE_LIMITS_MM
    if low <= side * MM_PER_UNIT[unit] <= high:
        return
    size = f"{side * MM_PER_UNIT[unit]:.6g} mm across"
    limits = f"parts must be {low:g} to {high:g} mm"
    if READERS[path.suffix.lower()] is read_step:
        raise InputError(f"{path}: is {size} in the unit it declares; {limits}. Export it at its true size.")
    fitting = [
        f"{name} gives {side * mm:.4g} mm" for name, mm in MM_PER_UNIT.items() if low <= side * mm <= high
    ]
    mend = (
        f"Set `units` to the file's unit: {', '.join(fitting)}." if fitting else "Export it at its true size."
    )
    raise InputError(f"{path}: is {size} with `units` {unit}; {limits}.\n{mend}")


def _compact(piece: Piece) -> Piece:
    """Without unused or repeated vertices."""
    is_used = np.zeros(len(piece.vertices), bool)
    is_used[piece.faces] = True
    used = np.flatnonzero(is_used)
    colours, uv = (piece.colours, None) if piece.texture is None else (None, piece.uv)
    first, kinds = unique_rows(*(table[used] for table in (piece.vertices, colours, uv) if table is not None))
    kept = used[first]
    return Piece(
        piece.vertices[kept],
        kinds[np.cumsum(is_used)[piece.faces] - 1],
        None if colours is None else np.nan_to_num(colours[kept], nan=UNPAINTED_GREY).clip(0, 1),
        None if uv is None else np.nan_to_num(uv[kept], posinf=0, neginf=0),
        piece.texture,
    )


def _joined(pieces: list[Piece], path: Path) -> Mesh:
    vertices = np.concatenate([piece.vertices for piece in pieces])
    starts = np.cumsum([0] + [len(piece.vertices) for piece in pieces])
    faces = np.concatenate([piece.faces + start for piece, start in zip(pieces, starts)])
    kept = _distinct_faces(vertices, faces)
    if not len(kept):
        raise InputError(f"{path}: all its faces have zero area. Export a surface.")
    used = np.zeros(len(vertices), bool)
    used[faces[kept]] = True
    vertices, faces = vertices[used], (np.cumsum(used) - 1)[faces[kept]].astype(np.int32)
    mesh = Mesh(vertices, faces, corner_normals(vertices, faces))

    def per_vertex(tables: list[Array | None], width: int, default: float) -> Array:
        filled = [
            np.full((len(piece.vertices), width), default) if table is None else table
            for piece, table in zip(pieces, tables)
        ]
        return np.concatenate(filled)[used].astype(np.float32)

    textures = {id(piece.texture): piece.texture for piece in pieces if piece.texture is not None}
    if any(piece.texture is None for piece in pieces) and (textures or _is_painted(pieces)):
        mesh = replace(mesh, colours=per_vertex([piece.colours for piece in pieces], 3, UNPAINTED_GREY))
    if not textures:
        return mesh
    numbers = [-1 if piece.texture is None else list(textures).index(id(piece.texture)) for piece in pieces]
    face_textures = np.repeat(numbers, [len(piece.faces) for piece in pieces])[kept].astype(np.int32)
    uv = per_vertex([piece.uv for piece in pieces], 2, 0.0)
    return replace(mesh, uv=uv, textures=tuple(textures.values()), face_textures=face_textures)


def _distinct_faces(vertices: Array, faces: Array) -> Array:
    """Indices of the faces with three different corners, less the back faces that some exporters add."""
    places = np.sort(weld(vertices)[1][faces], axis=1)
    first, _ = unique_rows(places)
    return first[(np.diff(places[first], axis=1) > 0).all(1)]


def _is_painted(pieces: list[Piece]) -> bool:
    ranges = [(piece.colours.min(), piece.colours.max()) for piece in pieces if piece.colours is not None]
    return not any(np.allclose(ranges, grey, atol=0.002) for grey in EXPORTERS_GREYS)
