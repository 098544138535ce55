"""glTF 2, as .glb or .gltf: the default scene with its node transforms and base colours."""

import json
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from trimesh.exchange.gltf import load_gltf
from trimesh.scene.transforms import SceneGraph
from trimesh.visual.color import linear_to_srgb, srgb_to_linear, to_float

from surepose.errors import InputError
from surepose.geometry.poses import Array
from surepose.io.documents import parse_json
from surepose.io.meshes.files import find_sidecar, gltf_chunks
from surepose.io.meshes.pieces import Piece, check_face_count, checked_indices, decode_texture, sidecar

FAN, FLOAT = 6, 5126
COMPRESSIONS = ("draco", "meshopt", "basisu", "quantization")
Json = dict[str, Any]


def read_gltf(content: bytes, path: Path) -> list[Piece]:
    if content[:4] == b"glTF" and int.from_bytes(content[8:12], "little") > len(content):
        raise ValueError("it is shorter than its header declares")
    text, binary_start = gltf_chunks(content)
    document = parse_json(text, path)
    for feature, mend in _misread_features(document):
        raise InputError(f"{path}: has {feature}, which cannot be read. Export it {mend}.")

    # trimesh rounds colours and drops texture transforms, so each material's name leads back to its entry.
    paints = [_paint(material) for material in document.get("materials", [])]
    document["materials"] = [paint | {"name": str(number)} for number, paint in enumerate(paints)]
    for node in document.get("nodes", []):
        node.pop("camera", None)  # trimesh would drop the node with it
    files = _files(document, content[binary_start:], path)
    scene = load_gltf(BytesIO(json.dumps(document).encode()), resolver=files)

    graph = SceneGraph(scene["base_frame"], repair_rigid=None)
    for edge in scene["graph"]:
        graph.update(**edge)
    surfaces = {name: each for name, each in scene["geometry"].items() if "faces" in each}
    placed = [graph[node] for node in graph.nodes_geometry if graph[node][1] in surfaces]
    check_face_count(sum(len(surfaces[name]["faces"]) for _, name in placed), path)
    textures: dict[tuple[float, ...], Array] = {}
    pieces = {name: _piece(surfaces[name], document, textures, path) for name in {name for _, name in placed}}
    return [_moved(pieces[name], matrix) for matrix, name in placed]


def _misread_features(document: Json) -> Iterator[tuple[str, str]]:
    """What trimesh would skip or get wrong without a word, each with its mend."""
    if not str(document["asset"]["version"]).startswith("2"):
        yield "a version other than 2", "as glTF 2"
    for extension in document.get("extensionsRequired", []):
        if any(name in extension for name in COMPRESSIONS):
            yield extension, "without compression"
    if not document.get("scenes"):
        yield "meshes outside any scene", "with a scene"
    nodes = document.get("nodes", [])
    if any("EXT_mesh_gpu_instancing" in node.get("extensions", {}) for node in nodes):
        yield "EXT_mesh_gpu_instancing", "without GPU instances"
    children = [child for node in nodes for child in node.get("children", [])]
    children += document["scenes"][document.get("scene", 0)].get("nodes", [])
    if len(set(children)) < len(children):
        yield "a node with several parents", "again"
    for primitive in (each for mesh in document.get("meshes", []) for each in mesh["primitives"]):
        accessors = {name: document["accessors"][index] for name, index in primitive["attributes"].items()}
        if "indices" in primitive:
            accessors["indices"] = document["accessors"][primitive["indices"]]
        if primitive.get("mode") == FAN:
            yield "triangle fans", "as plain triangles"
        if any("sparse" in accessor for accessor in accessors.values()):
            yield "sparse accessors", "without them"
        if "TEXCOORD_0" in accessors and accessors["TEXCOORD_0"]["componentType"] != FLOAT:
            yield "integer texture coordinates", "without compression"
    for material in document.get("materials", []):
        reference = _paint(material).get("baseColorTexture", {})
        if _texture_transform(reference).get("texCoord", reference.get("texCoord")):
            yield "a colour texture on a second UV map", "with one UV map"


def _paint(material: Json) -> Json:
    """The base colour and its texture, where the material has them."""
    glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
    given = {key.replace("diffuse", "baseColor"): value for key, value in glossy.items()}
    given |= material.get("pbrMetallicRoughness", {})
    return {key: value for key, value in given.items() if key.startswith("baseColor")}


def _texture_transform(reference: Json) -> Json:
    return reference.get("extensions", {}).get("KHR_texture_transform", {})


def _files(document: Json, binary_chunk: bytes, path: Path) -> dict[str, bytes]:
    """Contents by URI. A missing image matters only if it gives colour, so it is reported on use."""
    files = {"": binary_chunk}
    for buffer in document.get("buffers", []):
        if (uri := buffer.setdefault("uri", "")) and not uri.startswith("data:"):
            files[uri] = sidecar(path, unquote(uri), "data file").read_bytes()
    for uri in (image.get("uri", "data:") for image in document.get("images", [])):
        if not uri.startswith("data:") and (found := find_sidecar(path, unquote(uri))):
            files[uri] = found.read_bytes()
    return files


def _piece(surface: Json, document: Json, textures: dict[tuple[float, ...], Array], path: Path) -> Piece:
    vertices, visual = surface["vertices"].astype(float), surface.get("visual")
    faces = checked_indices(surface["faces"], len(vertices))
    paint = document["materials"][int(visual.material.name)] if visual else {}
    tint = np.array(paint.get("baseColorFactor", [1, 1, 1])[:3], float)
    if (reference := paint.get("baseColorTexture")) and visual and visual.uv is not None:
        texture = document["textures"][reference["index"]]
        source = texture.get("extensions", {}).get("EXT_texture_webp", texture)["source"]
        if (source, *tint) not in textures:
            image = _image(visual.material.baseColorTexture, document["images"][source], path)
            tinted = linear_to_srgb(srgb_to_linear(np.linspace(0, 1, 256)[:, None].repeat(3, 1)) * tint)
            textures[source, *tint] = np.rint(255 * tinted.clip(0, 1)).astype(np.uint8)[image, np.arange(3)]
        uv = _transformed_uv(visual.uv, _texture_transform(reference))
        return Piece(vertices, faces, None, uv, textures[source, *tint])

    colours = visual.vertex_attributes.get("color") if visual else surface.get("vertex_colors")
    if colours is None:
        plain = np.broadcast_to(linear_to_srgb(tint[None]), vertices.shape)
        return Piece(vertices, faces, plain if "baseColorFactor" in paint else None)
    colours = to_float(colours)[:, :3]
    # trimesh stores sRGB bytes where glTF asks for linear values.
    is_srgb = "trimesh" in document["asset"].get("generator", "")
    return Piece(vertices, faces, linear_to_srgb((srgb_to_linear(colours) if is_srgb else colours) * tint))


def _image(opened: Any, entry: Json, path: Path) -> Array:
    is_embedded = entry.get("uri", "data:").startswith("data:")
    name = f"{path}, an embedded texture" if is_embedded else sidecar(path, unquote(entry["uri"]), "texture")
    if opened is None:
        raise InputError(f"{name}: is not a readable image. Save it as PNG or JPEG.")
    return decode_texture(opened.fp.getvalue(), str(name))


def _transformed_uv(uv: Array, transform: Json) -> Array:
    """The transform is stated with v down."""
    cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
    uv = (uv * [1, -1] + [0, 1]) * transform.get("scale", 1)
    return (uv @ [[cos, -sin], [sin, cos]] + transform.get("offset", 0)) * [1, -1] + [0, 1]


def _moved(piece: Piece, matrix: Array) -> Piece:
    faces = piece.faces[:, ::-1] if np.linalg.det(matrix) < 0 else piece.faces
    return replace(piece, vertices=piece.vertices @ matrix[:3, :3].T + matrix[:3, 3], faces=faces)
