"""glTF 2, as .glb or .gltf: the default scene with its node transforms and base colours."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.errors import InputError
from surepose.geometry.poses import Array
from surepose.io.documents import parse_json
from surepose.io.mesh_files import gltf_chunks
from surepose.io.mesh_formats.parts import Part, check_face_count, checked_indices, decode_texture, sidecar

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
TRIANGLES, STRIP, FAN = 4, 5, 6
COMPRESSIONS = ("draco", "meshopt", "basisu")
Json = dict[str, Any]


def read_gltf(content: bytes, path: Path) -> list[Part]:
    return list(GltfFile(content, path).parts())


def _to_srgb(linear: Array) -> Array:
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def _to_linear(srgb: Array) -> Array:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def _node_matrix(node: Json) -> Array:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix() * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


class GltfFile:
    def __init__(self, content: bytes, path: Path) -> None:
        if content[:4] == b"glTF" and int.from_bytes(content[8:12], "little") > len(content):
            raise ValueError("it is shorter than its header declares")
        text, binary_start = gltf_chunks(content)
        self.path = path
        self.document: Json = parse_json(text, path)
        if not str(self.document["asset"]["version"]).startswith("2"):
            raise ValueError("it is not glTF 2")
        for extension in self.document.get("extensionsRequired", []):
            if any(name in extension for name in COMPRESSIONS):
                raise InputError(f"{path}: is compressed with {extension}. Export it without compression.")
        self.buffers = [
            self._fetch(buffer["uri"], "data file") if "uri" in buffer else content[binary_start:]
            for buffer in self.document.get("buffers", [])
        ]
        self.textures: dict[tuple[float, ...], Array] = {}

    def parts(self) -> Iterator[Part]:
        face_count = 0
        for mesh, matrix in self._placed_meshes():
            for primitive in self.document["meshes"][mesh]["primitives"]:
                if primitive.get("mode", TRIANGLES) in (TRIANGLES, STRIP, FAN):
                    part = self._part(primitive, matrix)
                    face_count += len(part.faces)
                    check_face_count(face_count, self.path)
                    yield part

    def _placed_meshes(self) -> Iterator[tuple[int, Array]]:
        nodes = self.document.get("nodes", [])
        if self.document.get("scenes"):
            roots = self.document["scenes"][self.document.get("scene", 0)].get("nodes", [])
        else:
            roots = sorted(set(range(len(nodes))) - {n for node in nodes for n in node.get("children", [])})
        waiting = [(root, np.eye(4), 0) for root in roots]
        for index, parent, depth in waiting:
            if depth > len(nodes):
                raise ValueError("a node is its own ancestor")
            node = nodes[index]
            if "EXT_mesh_gpu_instancing" in node.get("extensions", {}):
                raise InputError(
                    f"{self.path}: uses EXT_mesh_gpu_instancing. Export it without GPU instances."
                )
            matrix = parent @ _node_matrix(node)
            waiting += [(child, matrix, depth + 1) for child in node.get("children", [])]
            if "mesh" in node:
                yield node["mesh"], matrix

    def _part(self, primitive: Json, matrix: Array) -> Part:
        attributes = primitive["attributes"]
        vertices = self._accessor(attributes["POSITION"]) @ matrix[:3, :3].T + matrix[:3, 3]
        faces = self._faces(primitive, len(vertices))
        if np.linalg.det(matrix) < 0:
            faces = faces[:, ::-1]

        material = self.document["materials"][primitive["material"]] if "material" in primitive else {}
        metallic = material.get("pbrMetallicRoughness", {})
        glossy = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
        factor = metallic.get("baseColorFactor", glossy.get("diffuseFactor"))
        tint = np.array(factor[:3] if factor else [1, 1, 1], float)
        if reference := metallic.get("baseColorTexture", glossy.get("diffuseTexture")):
            uv = self._uv(attributes, reference)
            if uv is not None:
                return Part(vertices, faces, None, uv, self._texture(reference["index"], tint))
        if "COLOR_0" in attributes:
            colours = self._accessor(attributes["COLOR_0"], normalised=True)[:, :3]
            # trimesh stores sRGB bytes where glTF asks for linear values.
            is_srgb = "trimesh" in self.document["asset"].get("generator", "")
            return Part(vertices, faces, _to_srgb((_to_linear(colours) if is_srgb else colours) * tint))
        return Part(vertices, faces, np.broadcast_to(_to_srgb(tint), vertices.shape) if factor else None)

    def _faces(self, primitive: Json, vertex_count: int) -> Array:
        indices = np.arange(vertex_count)
        if "indices" in primitive:
            indices = checked_indices(self._accessor(primitive["indices"])[:, 0], vertex_count)
        mode = primitive.get("mode", TRIANGLES)
        if mode == TRIANGLES:
            return indices.reshape(-1, 3)
        step = np.arange(len(indices) - 2)
        if mode == FAN:
            return indices[np.c_[0 * step, step + 1, step + 2]]
        return indices[np.c_[step, step + 1 + step % 2, step + 2 - step % 2]]

    def _uv(self, attributes: Json, reference: Json) -> Array | None:
        transform = reference.get("extensions", {}).get("KHR_texture_transform", {})
        name = f"TEXCOORD_{transform.get('texCoord', reference.get('texCoord', 0))}"
        if name not in attributes:
            return None
        cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
        uv = self._accessor(attributes[name]) * transform.get("scale", 1)
        uv = uv @ [[cos, -sin], [sin, cos]] + transform.get("offset", 0)
        return np.c_[uv[:, 0], 1 - uv[:, 1]]

    def _texture(self, index: int, tint: Array) -> Array:
        texture = self.document["textures"][index]
        source = texture.get("extensions", {}).get("EXT_texture_webp", texture)["source"]
        if (source, *tint) not in self.textures:
            entry = self.document["images"][source]
            content = self._fetch(entry["uri"], "texture") if "uri" in entry else self._view(entry)
            image = decode_texture(bytes(content), f"{self.path}, texture {entry.get('name', source)}")
            tinted = np.rint(255 * _to_srgb(_to_linear(np.arange(256)[:, None] / 255) * tint))
            self.textures[source, *tint] = tinted.astype(np.uint8)[image, np.arange(3)]
        return self.textures[source, *tint]

    def _fetch(self, uri: str, kind: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return sidecar(self.path, unquote(uri), kind).read_bytes()

    def _view(self, owner: Json) -> memoryview:
        view = self.document["bufferViews"][owner["bufferView"]]
        start = view.get("byteOffset", 0)
        return memoryview(self.buffers[view["buffer"]])[start : start + view["byteLength"]]

    def _accessor(self, index: int, normalised: bool = False) -> Array:
        accessor = self.document["accessors"][index]
        kind, width = np.dtype(COMPONENTS[accessor["componentType"]]), WIDTHS[accessor["type"]]
        check_face_count(accessor["count"] // 3, self.path)
        values = np.zeros((accessor["count"], width))
        if "bufferView" in accessor:
            values[:] = self._rows(accessor, kind, accessor["count"], width)
        if sparse := accessor.get("sparse"):
            index_kind = np.dtype(COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._rows(sparse["indices"], index_kind, sparse["count"], 1)[:, 0]
            values[rows] = self._rows(sparse["values"], kind, sparse["count"], width)
        if kind.kind != "f" and (normalised or accessor.get("normalized")):
            return values / np.iinfo(kind).max
        return values

    def _rows(self, owner: Json, kind: np.dtype, count: int, width: int) -> Array:
        stride = self.document["bufferViews"][owner["bufferView"]].get("byteStride") or width * kind.itemsize
        return np.ndarray(
            (count, width), kind, self._view(owner), owner.get("byteOffset", 0), (stride, kind.itemsize)
        )
