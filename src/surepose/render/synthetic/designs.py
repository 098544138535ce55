"""Random machined parts, each with a revision that differs from it by one hole, pocket or boss."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from manifold3d import CrossSection, Manifold
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose
from surepose.mesh.mesh import Mesh, corner_normals
from surepose.mesh.symmetries import Symmetries

SIDES = 36
SAME, NEARLY_SAME = 1e-4, 0.08  # of the volume, that a turn moves out of the solid
TURNS = np.concatenate(
    [
        Rotation.create_group("O").as_matrix(),
        Rotation.from_euler("z", [[60], [120], [240], [300]], True).as_matrix(),
    ]
)


class Design(NamedTuple):
    """Centred on the bounding box of the body without its features, so that revisions share a frame."""

    mesh: Mesh
    symmetries: Symmetries
    near_symmetries: Array


class Face(NamedTuple):
    """Where features may go."""

    axis: int
    middle: tuple[float, float, float]
    half_size: tuple[float, float]  # along the next two axes
    thickness: float


Body = tuple[Manifold, list[Face]]
Feature = tuple[Manifold, bool]  # and whether it is added


def _block(size: tuple[float, float, float], middle: tuple[float, float, float] = (0, 0, 0)) -> Manifold:
    return Manifold.cube(size, center=True).translate(middle)


def _rod(radius: float, length: float, sides: int = SIDES) -> Manifold:
    return Manifold.cylinder(length, radius, radius, sides, center=True)


def _plate(rng: np.random.Generator, thickest: float = 12) -> Body:
    width, thickness = rng.uniform(20, 90), rng.uniform(1.5, thickest)
    outline = CrossSection.square((100, width), True)
    if rng.random() < 0.3:
        radius = rng.uniform(2, width / 2.2)
        outline = outline.offset(-radius).offset(radius)
    solid = outline.extrude(thickness).translate((0, 0, -thickness / 2))
    return solid, [Face(2, (0, 0, 0), (48, width / 2), thickness)]


def _bracket(rng: np.random.Generator) -> Body:
    """An L, a U or a Z of sheet."""
    width, sheet = (
        rng.choice([rng.uniform(12, 30), rng.uniform(30, 90), rng.uniform(30, 90)]),
        rng.uniform(1.5, 7),
    )
    solid, faces = _block((100, width, sheet)), [Face(2, (0, 0, 0), (44, width / 2), sheet)]
    for end in (-1, 1)[: rng.choice([1, 1, 2])]:
        height = rng.uniform(20, 85)
        middle = end * (50 - sheet / 2), 0, rng.choice([1, 1, -1]) * (height - sheet) / 2
        solid += _block((sheet, width, height), middle)
        faces.append(Face(0, middle, (width / 2, height / 2 - sheet), sheet))
    return solid, faces


def _housing(rng: np.random.Generator) -> Body:
    size = 100, rng.uniform(35, 95), rng.uniform(20, 70)
    solid = _block(size)
    for _ in range(rng.integers(4)):
        other = _block(tuple(rng.uniform(0.3, 1.1, 3) * size), tuple(rng.choice([-0.45, 0, 0.45], 3) * size))
        solid = (
            solid + other
            if rng.random() < 0.5 or (solid - other).volume() < 0.4 * solid.volume()
            else solid - other
        )
    return solid, [
        Face(k, (0, 0, 0), (size[(k + 1) % 3] / 2, size[(k + 2) % 3] / 2), size[k]) for k in range(3)
    ]


def _turned(rng: np.random.Generator) -> Body:
    """A washer, nut, flange, bush or screw."""
    length = rng.choice([rng.uniform(4, 20), rng.uniform(20, 60), rng.uniform(100, 400)])
    solid, radius = (
        _rod(45, min(length, rng.uniform(8, 50)), rng.choice([6, SIDES, SIDES])),
        rng.uniform(15, 32),
    )
    thickness = 2 * solid.bounding_box()[5]
    solid += _rod(radius, length).translate((0, 0, (length - thickness) / 2))
    if rng.random() < 0.7:
        solid -= _rod(radius * rng.uniform(0.5, 0.85), 1000)
    return solid, [Face(2, (0, 0, 0), (36, 36), thickness)] if rng.random() < 0.5 else []


def _bent_rod(rng: np.random.Generator) -> Body:
    """A hex key, a hook or a crank."""
    radius, sides, arm = rng.uniform(1.2, 4.5), rng.choice([4, 6, 6, 16]), rng.uniform(18, 60)
    solid = _rod(radius, 100, sides)
    for end in (-1, 1)[: rng.choice([1, 1, 1, 2])]:
        bent = _rod(radius, arm, sides).translate((0, 0, arm / 2 - radius)).rotate((0, 90, 0))
        solid += bent.rotate((0, 0, rng.choice([0, 90, 180]))).translate((0, 0, end * (50 - radius)))
    return solid, []


BODIES: tuple[Callable[[np.random.Generator], Body], ...] = (_plate, _bracket, _housing, _turned, _bent_rod)


def _feature(faces: list[Face], rng: np.random.Generator) -> Feature:
    face = faces[rng.integers(len(faces))]
    radius = min(rng.uniform(2.5, 10), 0.6 * min(face.half_size))
    kind, side = rng.choice(["hole", "pocket", "boss"], p=[0.7, 0.1, 0.2]), rng.choice([-1, 1])
    depth = {"hole": 1.02 * face.thickness, "pocket": min(face.thickness, 30), "boss": rng.uniform(6, 30)}[
        kind
    ]
    tool = _rod(radius, depth, rng.choice([SIDES, SIDES, SIDES, 4]))
    if rng.random() < 0.15:
        tool = (tool + tool.translate((radius * rng.uniform(0.5, 2), 0, 0))).hull()
    place = rng.uniform(-1, 1, 2) * np.maximum(np.subtract(face.half_size, 1.4 * radius), 0)
    tool = tool.translate((*place, 0 if kind == "hole" else side * face.thickness / 2))
    onto_face = np.roll(np.eye(3), face.axis + 1, 0)
    return tool.transform(np.c_[onto_face, face.middle]), kind == "boss"


def random_designs(rng: np.random.Generator, body: int) -> tuple[Design, Design | None]:
    """A part with one of the BODIES, and its revision if it has a place for features."""
    solid, faces = BODIES[body](rng)
    if not faces:
        return _design(solid, []), None
    features = [_feature(faces, rng) for _ in range(rng.integers(7))]
    # One feature is added, removed or moved.
    pair = [[*features, _feature(faces, rng)], features + [_feature(faces, rng)] * rng.integers(2)]
    first, second = rng.permutation(2)
    return _design(solid, pair[first]), _design(solid, pair[second])


def mirrored(design: Design, axis: int) -> Design:
    """The part for the other hand."""
    flip = np.diag([-1.0 if k == axis else 1.0 for k in range(4)])
    vertices, faces = design.mesh.vertices @ flip[:3, :3], design.mesh.faces[:, ::-1].copy()
    exact = Symmetries(flip @ design.symmetries.discrete @ flip, design.symmetries.axes)
    return Design(
        Mesh(vertices, faces, corner_normals(vertices, faces)), exact, flip @ design.near_symmetries @ flip
    )


def _design(body: Manifold, features: list[Feature]) -> Design:
    solid = body
    for tool, is_added in features:
        solid = solid + tool if is_added else solid - tool
    solid = solid.translate(-np.reshape(body.bounding_box(), (2, 3)).mean(0))
    raw = solid.to_mesh()
    vertices, faces = np.array(raw.vert_properties[:, :3], float), np.array(raw.tri_verts, np.int32)
    return Design(Mesh(vertices, faces, corner_normals(vertices, faces)), *_symmetries(solid, vertices))


def _symmetries(solid: Manifold, vertices: Array) -> tuple[Symmetries, Array]:
    def moved_out(R: Array) -> float:
        if np.abs(np.ptp(vertices @ R.T, axis=0) - np.ptp(vertices, axis=0)).max() > 15:
            return 1.0
        return (solid.transform(np.c_[R, np.zeros(3)]) - solid).volume() / solid.volume()

    is_round = moved_out(Rotation.from_euler("z", 360 / SIDES, True).as_matrix()) < SAME
    turns = [R for R in TURNS if np.trace(R) < 2.99]
    shares = np.array([moved_out(R) for R in turns])
    motions = np.array([Pose(R, np.zeros(3)).matrix for R in turns])
    if is_round:
        flips = motions[(shares < SAME) & (motions[:, 2, 2] < 0)][:1]
        exact = Symmetries(flips, np.array([[[0.0, 0, 1], [0, 0, 0]]]))
    else:
        exact = Symmetries(motions[shares < SAME])
    return exact, exact.distinct_from(motions[shares < NEARLY_SAME])
