"""Made-up parts with known symmetries, and random lumps to put around them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from manifold3d import CrossSection, Manifold

from surepose.geometry.poses import Array, Pose
from surepose.mesh.mesh import Mesh, corner_normals
from surepose.mesh.symmetries import Symmetries
from surepose.mesh.topology import area_vectors
from surepose.render.synthetic.patterns import label_picture, random_colour

SEGMENTS = 64
ABOUT_Z = np.array([[[0.0, 0, 1], [0, 0, 0]]])


def _mesh(solid: Manifold, colour: Array | tuple[float, ...] | None = None) -> Mesh:
    """Centred on its bounding box, as BOP's models are."""
    raw = solid.to_mesh()
    vertices, faces = np.array(raw.vert_properties[:, :3], float), np.array(raw.tri_verts, np.int32)
    colours = None if colour is None else np.tile(np.array(colour, np.float32), (len(vertices), 1))
    mesh = Mesh(vertices, faces, corner_normals(vertices, faces), colours)
    return mesh.moved(Pose.shift(-mesh.centre))


def _block(*size: float) -> Manifold:
    return Manifold.cube(size, center=True)


def _rod(radius: float, length: float = 400, sides: int = SEGMENTS) -> Manifold:
    return Manifold.cylinder(length, radius, radius, sides, center=True)


def _turned(*profile: tuple[float, float]) -> Manifold:
    return Manifold.revolve(CrossSection([profile]), SEGMENTS)


def printed(mesh: Mesh, seed: int) -> Mesh:
    """Give each of the six sides its own patch of a label."""
    corners = mesh.vertices[mesh.faces]
    normals = area_vectors(corners)
    axis = np.abs(normals).argmax(1)
    within = np.take_along_axis(
        corners / np.ptp(mesh.vertices, axis=0) + 0.5, (axis[:, None, None] + [1, 2]) % 3, 2
    )
    patch = np.c_[axis, normals[np.arange(len(axis)), axis] > 0]
    return Mesh(
        vertices=corners.reshape(-1, 3),
        faces=np.arange(3 * len(corners), dtype=np.int32).reshape(-1, 3),
        normals=mesh.normals,
        uv=((0.02 + 0.96 * within + patch[:, None]) / [3, 2]).reshape(-1, 2).astype(np.float32),
        textures=(label_picture(np.random.default_rng(seed)),),
        face_textures=np.zeros(len(corners), np.int32),
    )


def _bracket() -> tuple[Mesh, Symmetries]:
    solid = _block(120, 70, 12) + _block(12, 70, 70).translate((-54, 0, 29))
    solid += _block(50, 10, 30).translate((-25, 30, 18))
    solid -= _rod(11).translate((32, -12, 0)) + _rod(6).translate((0, -18, 0))
    solid -= _rod(13, 40).rotate((0, 90, 0)).translate((-54, -6, 40))
    return _mesh(solid), Symmetries()


def _plate() -> tuple[Mesh, Symmetries]:
    return _mesh(_block(130, 85, 14) - _rod(13).translate((36, 17, 0))), Symmetries()


def _clamp() -> tuple[Mesh, Symmetries]:
    solid = _block(95, 60, 48) - _block(42, 70, 30).translate((14, 0, 14))
    solid += _rod(15, 36).rotate((90, 0, 0)).translate((-26, 44, 0))
    solid -= _rod(8).rotate((90, 0, 0)).translate((-26, 0, 0)) + _rod(7).translate((14, -12, 0))
    return _mesh(solid), Symmetries()


def _flange() -> tuple[Mesh, Symmetries]:
    solid = _block(100, 100, 12) + _rod(28, 36).translate((0, 0, 20)) - _rod(17)
    for quarter in range(4):
        solid -= _rod(7).translate((37, 37, 0)).rotate((0, 0, 90 * quarter))
    quarter_turn = np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    return _mesh(solid), Symmetries(np.array([np.linalg.matrix_power(quarter_turn, n) for n in (1, 2, 3)]))


def _pulley() -> tuple[Mesh, Symmetries]:
    profile = (10, 0), (52, 0), (52, 7), (36, 18), (52, 29), (52, 36), (24, 36), (24, 68), (10, 68)
    return _mesh(_turned(*profile), (0.8, 0.45, 0.12)), Symmetries(axes=ABOUT_Z)


def _carton() -> tuple[Mesh, Symmetries]:
    return printed(_mesh(_block(130, 90, 50)), 1), Symmetries()


def _bottle() -> tuple[Mesh, Symmetries]:
    profile = (0, 0), (34, 0), (36, 5), (36, 105), (30, 122), (14, 138), (14, 160), (0, 160)
    return printed(_mesh(_turned(*profile)), 2), Symmetries()


PARTS: dict[str, Callable[[], tuple[Mesh, Symmetries]]] = {
    "bracket": _bracket,
    "plate": _plate,
    "clamp": _clamp,
    "flange": _flange,
    "pulley": _pulley,
    "carton": _carton,
    "bottle": _bottle,
}


def random_lump(rng: np.random.Generator, diameter: float) -> Mesh:
    """A few blocks, rods and balls stuck together."""
    solid = Manifold()
    for _ in range(rng.integers(2, 6)):
        piece = [_block(1, 1, 1), _rod(0.5, 1, 24), Manifold.sphere(0.5, 24)][rng.integers(3)]
        piece = piece.scale(rng.uniform(0.3, 1.2, 3)).rotate(rng.uniform(0, 360, 3))
        solid += piece.translate(rng.normal(0, 0.2, 3))
    mesh = _mesh(solid, random_colour(rng))
    return replace(mesh, vertices=mesh.vertices * diameter / mesh.diameter)
