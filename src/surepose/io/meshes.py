"""Mesh files in and out. A mesh keeps its file's frame; only the unit changes, to mm."""

from dataclasses import replace
from pathlib import Path
from struct import error as StructError

import numpy as np
from PIL import Image

from surepose.errors import InputError
from surepose.geometry.mesh import Mesh, corner_normals
from surepose.geometry.poses import Array
from surepose.geometry.topology import unique_rows, weld
from surepose.io.documents import read_bytes
from surepose.io.mesh_formats.gltf import read_gltf
from surepose.io.mesh_formats.obj import read_obj
from surepose.io.mesh_formats.parts import Part, check_face_count
from surepose.io.mesh_formats.ply import read_ply
from surepose.io.mesh_formats.step import read_step
from surepose.io.mesh_formats.stl import read_stl

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
SIZE_LIMITS_MM = (2.5, 4000.0)  # of the bounding box's longest side
MAX_FILE_MB = 1500
READERS = {
    ".ply": read_ply, ".obj": read_obj, ".stl": read_stl, ".glb": read_gltf, ".gltf": read_gltf,
    ".step": read_step, ".stp": read_step,
}  # fmt: skip
UNPAINTED_GREY = 0.7  # for parts without colour beside parts with one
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
        with np.errstate(invalid="ignore", over="ignore"):
            parts = [
                _compact(part) for part in READERS[path.suffix.lower()](content, path) if len(part.faces)
            ]
    except InputError:
        raise
    except (ValueError, OSError) as error:
        raise InputError(f"{damaged}: {error}. Export it again.") from error
    except (LookupError, TypeError, AttributeError, OverflowError, StructError) as error:
        raise InputError(f"{damaged}: its data is incomplete or damaged. Export it again.") from error
    if not parts:
        raise InputError(f"{path}: has no faces. Export a surface; a point cloud must be meshed first.")
    check_face_count(sum(len(part.faces) for part in parts), path)
    if bad := sum(int((~np.isfinite(part.vertices)).any(1).sum()) for part in parts):
        raise InputError(f"{path}: {bad} of its vertices are NaN, infinite or incomplete. Export it again.")
    _check_size(parts, unit, path)
    return _joined([replace(part, vertices=part.vertices * MM_PER_UNIT[unit]) for part in parts], path)


def _file_unit(path: Path, units: str | None) -> str:
    reader = READERS[path.suffix.lower()]
    if units is not None and units not in MM_PER_UNIT:
        raise InputError(f"{path}: `units` is {units!r}. Set it to mm, cm, m or in.")
    if reader is read_step or (reader is read_gltf and units is None):
        return "m"
    if units is None:
        raise InputError(f"{path}: this format does not state its unit. Set `units` to mm, cm, m or in.")
    return units


def _check_size(parts: list[Part], unit: str, path: Path) -> None:
    bounds = np.concatenate([[part.vertices.min(0), part.vertices.max(0)] for part in parts])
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


def _compact(part: Part) -> Part:
    """Without unused or repeated vertices."""
    is_used = np.zeros(len(part.vertices), bool)
    is_used[part.faces] = True
    used = np.flatnonzero(is_used)
    colours, uv = (part.colours, None) if part.texture is None else (None, part.uv)
    first, kinds = unique_rows(*(table[used] for table in (part.vertices, colours, uv) if table is not None))
    kept = used[first]
    return Part(
        part.vertices[kept],
        kinds[np.cumsum(is_used)[part.faces] - 1],
        None if colours is None else np.nan_to_num(colours[kept], nan=UNPAINTED_GREY).clip(0, 1),
        None if uv is None else np.nan_to_num(uv[kept], posinf=0, neginf=0),
        part.texture,
    )


def _joined(parts: list[Part], path: Path) -> Mesh:
    vertices = np.concatenate([part.vertices for part in parts])
    starts = np.cumsum([0] + [len(part.vertices) for part in parts])
    faces = np.concatenate([part.faces + start for part, start in zip(parts, starts)])
    kept = _distinct_faces(vertices, faces)
    if not len(kept):
        raise InputError(f"{path}: all its faces have zero area. Export a surface.")
    used = np.zeros(len(vertices), bool)
    used[faces[kept]] = True
    vertices, faces = vertices[used], (np.cumsum(used) - 1)[faces[kept]].astype(np.int32)
    mesh = Mesh(vertices, faces, corner_normals(vertices, faces))

    def per_vertex(tables: list[Array | None], width: int, default: float) -> Array:
        filled = [
            np.full((len(part.vertices), width), default) if table is None else table
            for part, table in zip(parts, tables)
        ]
        return np.concatenate(filled)[used].astype(np.float32)

    textures = {id(part.texture): part.texture for part in parts if part.texture is not None}
    if any(part.texture is None for part in parts) and (textures or _is_painted(parts)):
        mesh = replace(mesh, colours=per_vertex([part.colours for part in parts], 3, UNPAINTED_GREY))
    if not textures:
        return mesh
    numbers = [-1 if part.texture is None else list(textures).index(id(part.texture)) for part in parts]
    face_textures = np.repeat(numbers, [len(part.faces) for part in parts])[kept].astype(np.int32)
    uv = per_vertex([part.uv for part in parts], 2, 0.0)
    return replace(mesh, uv=uv, textures=tuple(textures.values()), face_textures=face_textures)


def _distinct_faces(vertices: Array, faces: Array) -> Array:
    """Indices of the faces with three different corners, less the back faces that some exporters add."""
    places = np.sort(weld(vertices)[1][faces], axis=1)
    first, _ = unique_rows(places)
    return first[(np.diff(places[first], axis=1) > 0).all(1)]


def _is_painted(parts: list[Part]) -> bool:
    ranges = [(part.colours.min(), part.colours.max()) for part in parts if part.colours is not None]
    return not any(np.allclose(ranges, grey, atol=0.002) for grey in EXPORTERS_GREYS)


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
