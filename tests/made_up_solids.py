"""Small solids for the tests of mesh files, normals and symmetries."""

from dataclasses import replace

import numpy as np
from manifold3d import Manifold

from surepose.mesh.mesh import Mesh, corner_normals


def bare(vertices, faces):
    vertices, faces = np.array(vertices, float), np.array(faces, np.int32)
    return Mesh(vertices, faces, corner_normals(vertices, faces))


def meshed(solid):
    data = solid.to_mesh()
    return bare(data.vert_properties[:, :3], data.tri_verts)


def block(x, y, z):
    return Manifold.cube((x, y, z), True)


def rod(radius, length, facets=64, top=None):
    return Manifold.cylinder(length, radius, radius if top is None else top, facets, True)


def ring_of(solid, count, radius, start_deg=0.0):
    copies = [
        solid.translate((radius, 0, 0)).rotate((0, 0, start_deg + 360 * i / count)) for i in range(count)
    ]
    return sum(copies[1:], copies[0])


def unwelded(mesh):
    return bare(mesh.vertices[mesh.faces.ravel()], np.arange(mesh.faces.size).reshape(-1, 3))


def textured(mesh, uv, texture):
    numbers = np.zeros(len(mesh.faces), np.int32)
    return replace(mesh, uv=uv.astype(np.float32), textures=(texture,), face_textures=numbers)


def face_normals(mesh):
    corners = mesh.vertices[mesh.faces]
    crossed = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return crossed / np.linalg.norm(crossed, axis=1, keepdims=True)


def area(mesh):
    corners = mesh.vertices[mesh.faces]
    return (
        np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1).sum()
        / 2
    )
