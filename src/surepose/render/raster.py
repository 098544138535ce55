"""A rasteriser: a millisecond a picture, which is what refinement needs."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numba
import numpy as np

from surepose.geometry.poses import Array, Pose, unit
from surepose.mesh.mesh import Mesh

BARE_GREY = 0.6
NEAR_MM = 0.01


@dataclass(frozen=True)
class Light:
    """Shading in the camera's frame. The defaults are the look that the refiner's weights expect."""

    direction: tuple[float, float, float] = (0, -0.4, -1)
    ambient: float = 0.55
    diffuse: float = 0.6
    specular: float = 0.0


class Surface(NamedTuple):
    """What each pixel sees; zeros where it sees nothing."""

    depth: Array  # (H, W) along z, mm
    points: Array  # (H, W, 3) in the model's frame
    normals: Array  # (H, W, 3) in the camera's frame
    albedo: Array  # (H, W, 3) sRGB in [0, 1]

    @property
    def mask(self) -> Array:
        return self.depth > 0

    def shaded(self, light: Light = Light()) -> Array:
        """(H, W, 3) float32 sRGB in [0, 1]."""
        direction = unit(np.array(light.direction, np.float32))
        rgb = self.albedo * (light.ambient + light.diffuse * (self.normals @ direction).clip(0, 1))[..., None]
        if light.specular:
            halfway = unit(direction + np.array([0, 0, -1], np.float32))
            rgb += light.specular * ((self.normals @ halfway).clip(0, 1) ** 32)[..., None]
        return rgb.clip(0, 1)


def draw(mesh: Mesh, pose: Pose, K: Array, size: tuple[int, int]) -> Surface:
    """Rasterise into an image of `size` (width, height)."""
    depth, face, weights, facing = _nearest_faces(mesh.vertices, mesh.faces, K @ pose.R, K @ pose.t, *size)
    colours = np.zeros((0, 3), np.float32) if mesh.colours is None else mesh.colours
    points, normals, albedo = _interpolate(
        face, weights, facing, mesh.vertices, mesh.faces, mesh.normals, colours, np.ascontiguousarray(pose.R)
    )
    if mesh.uv is not None and mesh.face_textures is not None:
        texture_at = np.where(face >= 0, mesh.face_textures[face], -1)
        for index, texture in enumerate(mesh.textures):
            on = texture_at == index
            if on.any():
                uv = np.zeros((*face.shape, 2), np.float32)
                uv[on] = np.einsum("nc,nck->nk", weights[on], mesh.uv[mesh.faces[face[on]]])
                albedo[on] = _sample_texture(texture, uv, on)[on] / np.float32(255)
    return Surface(depth, points, normals, albedo)


def _sample_texture(texture: Array, uv: Array, on: Array) -> Array:
    steps = np.abs(np.diff(uv, axis=1))[on[:, 1:] & on[:, :-1]] * texture.shape[1::-1]
    texels_per_pixel = np.median(steps.max(1)) if len(steps) else 1
    # Fine print would alias into noise that no photo shows.
    for _ in range(int(np.log2(max(texels_per_pixel, 1)))):
        texture = cv2.resize(
            texture, np.maximum(np.array(texture.shape[1::-1]) // 2, 1), None, 0, 0, cv2.INTER_AREA
        )
    height, width = texture.shape[:2]
    across, down = uv[..., 0] % 1 * width - 0.5, -uv[..., 1] % 1 * height - 0.5
    return cv2.remap(texture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


@numba.njit(cache=True, error_model="numpy")
def _nearest_faces(
    vertices: Array, faces: Array, KR: Array, Kt: Array, width: int, height: int
) -> tuple[Array, Array, Array, Array]:
    """Works in homogeneous pixels, so a face that passes behind the camera needs no clipping."""
    p = np.empty((len(vertices), 3))  # x z, y z, z
    # The first and last column and row that a face with this corner can reach. Most faces reach none.
    reach = np.empty((len(vertices), 4), np.int32)
    for v in range(len(vertices)):
        for k in range(3):
            p[v, k] = (
                KR[k, 0] * vertices[v, 0] + KR[k, 1] * vertices[v, 1] + KR[k, 2] * vertices[v, 2] + Kt[k]
            )
        for axis, side in enumerate((width, height)):
            pixel, in_front = min(max(p[v, axis] / p[v, 2], -1.0), side), p[v, 2] > NEAR_MM
            reach[v, 2 * axis] = max(np.ceil(pixel), 0) if in_front else 0
            reach[v, 2 * axis + 1] = min(np.floor(pixel), side - 1) if in_front else side - 1
    depth = np.zeros((height, width), np.float32)
    face = np.full((height, width), -1, np.int32)
    weights = np.zeros((height, width, 3), np.float32)
    facing = np.zeros((height, width), np.float32)
    edge = np.empty((3, 3))
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        left, right = min(reach[a, 0], reach[b, 0], reach[c, 0]), max(reach[a, 1], reach[b, 1], reach[c, 1])
        top, bottom = min(reach[a, 2], reach[b, 2], reach[c, 2]), max(reach[a, 3], reach[b, 3], reach[c, 3])
        if (left > right) | (top > bottom) or max(p[a, 2], p[b, 2], p[c, 2]) <= NEAR_MM:
            continue
        for k in range(3):
            i, j = faces[f, (k + 1) % 3], faces[f, (k + 2) % 3]
            edge[k, 0] = p[i, 1] * p[j, 2] - p[i, 2] * p[j, 1]
            edge[k, 1] = p[i, 2] * p[j, 0] - p[i, 0] * p[j, 2]
            edge[k, 2] = p[i, 0] * p[j, 1] - p[i, 1] * p[j, 0]
        volume = edge[0, 0] * p[a, 0] + edge[0, 1] * p[a, 1] + edge[0, 2] * p[a, 2]
        side = np.sign(volume)
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                wa = side * (edge[0, 0] * x + edge[0, 1] * y + edge[0, 2])
                wb = side * (edge[1, 0] * x + edge[1, 1] * y + edge[1, 2])
                wc = side * (edge[2, 0] * x + edge[2, 1] * y + edge[2, 2])
                total = wa + wb + wc
                if total <= 0 or min(wa, wb, wc) < -1e-7 * total:
                    continue
                z = abs(volume) / total
                if z > NEAR_MM and (face[y, x] < 0 or z < depth[y, x]):
                    depth[y, x], face[y, x], facing[y, x] = z, f, -side
                    weights[y, x, 0], weights[y, x, 1], weights[y, x, 2] = wa / total, wb / total, wc / total
    return depth, face, weights, facing


@numba.njit(cache=True)
def _interpolate(
    face: Array,
    weights: Array,
    facing: Array,
    vertices: Array,
    faces: Array,
    corner_normals: Array,
    colours: Array,
    R: Array,
) -> tuple[Array, Array, Array]:
    points, normals, albedo = np.zeros_like(weights), np.zeros_like(weights), np.zeros_like(weights)
    normal = np.empty(3)
    for y in range(face.shape[0]):
        for x in range(face.shape[1]):
            f = face[y, x]
            if f < 0:
                continue
            wa, wb, wc = weights[y, x, 0], weights[y, x, 1], weights[y, x, 2]
            a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
            for k in range(3):
                points[y, x, k] = wa * vertices[a, k] + wb * vertices[b, k] + wc * vertices[c, k]
                normal[k] = wa * corner_normals[f, 0, k] + wb * corner_normals[f, 1, k]
                normal[k] += wc * corner_normals[f, 2, k]
                albedo[y, x, k] = (
                    wa * colours[a, k] + wb * colours[b, k] + wc * colours[c, k]
                    if len(colours)
                    else BARE_GREY
                )
            for k in range(3):
                turned = R[k, 0] * normal[0] + R[k, 1] * normal[1] + R[k, 2] * normal[2]
                normals[y, x, k] = facing[y, x] * turned
    return points, normals, albedo
