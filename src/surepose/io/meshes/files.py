"""The files that make up a mesh. Workflow planning imports this, so it needs only the standard library."""

import json
import mmap
import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

MESH_SUFFIXES = (".ply", ".obj", ".stl", ".glb", ".gltf", ".step", ".stp")
_MAP_OPTION = re.compile(rb"-(?:([ost])((?:\s+[-+]?[\d.]+(?=\s)){1,3})|mm\s+\S+\s+\S+|[a-z]+\s+\S+)\s+")


class Material(NamedTuple):
    """An MTL material, its numbers as written."""

    colour: bytes = b""
    texture: str = ""
    scale: bytes = b""
    offset: bytes = b""


def mesh_files(path: Path) -> list[Path]:
    """The mesh file, then those of its sidecars that exist. A broken file is for `read_mesh` to report."""
    files = [Path(path)]
    with suppress(OSError, ValueError, TypeError, AttributeError, RecursionError, struct.error):
        for sidecar in _sidecars(Path(path)):
            if sidecar is not None and sidecar not in files:
                files.append(sidecar)
    return files


def _sidecars(path: Path) -> Iterator[Path | None]:
    suffix = path.suffix.lower()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if suffix == ".ply":
            header = content[: max(content.find(b"end_header"), 0)]
            yield from (find_sidecar(path, name) for name in ply_texture_names(header))
        elif suffix == ".obj":
            for library in filter(None, (find_sidecar(path, name) for name in mtl_names(path, content))):
                yield library
                for material in parse_mtl(library.read_bytes()).values():
                    yield find_sidecar(library, material.texture)
        elif suffix in (".glb", ".gltf"):
            document = json.loads(gltf_chunks(content)[0])
            for entry in document.get("buffers", []) + document.get("images", []):
                if not entry.get("uri", "data:").startswith("data:"):
                    yield find_sidecar(path, unquote(entry["uri"]))


def find_sidecar(owner: Path, name: str) -> Path | None:
    """The file that `owner` calls `name`. Exporters write Windows paths, in any case, from other machines."""
    named = PurePosixPath(name.strip().strip('"').replace("\\", "/"))
    if not named.name:
        return None
    for parts in (named.parts, (named.name,), named.parts[-2:]):
        with suppress(OSError, ValueError):
            found = owner.parent
            for part in parts:
                if (found / part).exists():
                    found /= part
                else:
                    found = min(entry for entry in found.iterdir() if entry.name.lower() == part.lower())
            if found.is_file():
                return found
    return None


def ply_texture_names(header: bytes) -> list[str]:
    names = re.findall(rb"(?i)comment[ \t]+TextureFile[ \t]+([^\r\n]+)", header)
    return [os.fsdecode(name.strip()) for name in names]


def mtl_names(path: Path, content: bytes | mmap.mmap) -> list[str]:
    """One `mtllib` line may name several files, or one with spaces in its name."""
    names: list[str] = []
    for match in re.finditer(rb"mtllib[ \t]+([^\r\n]+)", content):
        if content[max(match.start() - 2, 0) : match.start()].strip().endswith(b"#"):
            continue
        line = os.fsdecode(match[1].strip())
        names += [line] if find_sidecar(path, line) else re.split(r"(?i)(?<=\.mtl)\s+", line)
    return list(dict.fromkeys(names))


def parse_mtl(content: bytes) -> dict[bytes, Material]:
    materials: dict[bytes, Material] = {}
    name = b""
    for match in re.finditer(rb"(?im)^(?:\xef\xbb\xbf)?[ \t]*(newmtl|Kd|map_Kd)[ \t]+([^\r\n]*)", content):
        keyword, rest = match[1].lower(), match[2].strip()
        if keyword == b"newmtl":
            name = rest
            materials[name] = Material()
        elif keyword == b"kd" and name in materials:
            materials[name] = materials[name]._replace(colour=rest.partition(b"#")[0])
        elif name in materials:
            options = {}
            while option := _MAP_OPTION.match(rest):
                options[option[1]], rest = option[2], rest[option.end() :]
            materials[name] = Material(
                materials[name].colour, os.fsdecode(rest), options.get(b"s", b""), options.get(b"o", b"")
            )
    return materials


def gltf_chunks(content: bytes | mmap.mmap) -> tuple[bytes, int]:
    """The JSON of a .glb or .gltf file, and where a .glb's binary data starts."""
    if content[:4] != b"glTF":
        return content[:], len(content)
    (length,) = struct.unpack("<I", content[12:16])
    return content[20 : 20 + length], 28 + length
