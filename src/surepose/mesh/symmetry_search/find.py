"""A part's symmetries, found from its shape and colours."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose, angle_between, unit
from surepose.mesh.mesh import Mesh
from surepose.mesh.symmetries import Symmetries
from surepose.mesh.symmetry_search.candidates import find_candidates
from surepose.mesh.symmetry_search.exact import continuous_axes, exact_group
from surepose.mesh.symmetry_search.near import near_motions
from surepose.mesh.symmetry_search.self_overlap import SelfOverlap

POLYHEDRA = {12: "a tetrahedron", 24: "a cube", 60: "an icosahedron"}


@dataclass(frozen=True, eq=False)
class FoundSymmetries:
    exact: Symmetries
    near: Array  # (n, 4, 4), best fit first; `pose.matrix @ near[i]` looks almost like `pose`
    description: str


def find_symmetries(mesh: Mesh) -> FoundSymmetries:
    """In the mesh's frame. Give the mesh as read: simplifying it can break an exact symmetry."""
    overlap = SelfOverlap(mesh)
    candidates = find_candidates(overlap)
    axes = continuous_axes(overlap, candidates)
    group = exact_group(overlap, candidates, axes)
    exact = Symmetries(
        np.reshape([overlap.in_mesh_frame(Pose(R, np.zeros(3))) for R in group[1:]], (-1, 4, 4)),
        np.reshape([(_signed(axis), overlap.centre) for axis in axes], (-1, 2, 3)),
    )
    motions = [] if len(axes) > 1 else near_motions(overlap, candidates, exact.transforms[:, :3, :3])
    near = np.reshape([overlap.in_mesh_frame(motion) for motion in motions], (-1, 4, 4))
    return FoundSymmetries(exact, near, _exact_in_words(group, axes) + _near_in_words(near))


def _exact_in_words(group: Array, axes: Array) -> str:
    if len(axes) > 1:
        return "a sphere: its position can be found, its orientation cannot"
    if len(axes):
        return f"round about {_direction(axes[0])}" + (", with a flip" if len(group) > 1 else "")
    if len(group) == 1:
        return "no exact symmetry"
    directions = unit(Rotation.from_matrix(group[1:]).as_rotvec())
    folds = (np.abs(directions @ directions.T) > 0.99999).sum(1) + 1
    if len(group) > 2 * folds.max():
        return f"the {len(group)} rotations of {POLYHEDRA.get(len(group), 'a polyhedron')}"
    if len(group) == 4 and folds.max() == 2:
        return "2-fold about {}, {} and {}".format(*sorted(map(_direction, directions), reverse=True))
    main = f"{folds.max()}-fold about {_direction(directions[folds.argmax()])}"
    return main + (f", with {folds.max()} flips" if len(group) > folds.max() else "")


def _near_in_words(near: Array) -> str:
    flips = int((angle_between(near[:, :3, :3], np.eye(3)) > 170).sum())
    counts = {"flip": flips, "turn": len(near) - flips}
    words = [f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count]
    return f"; nearly symmetric under {' and '.join(words)}" if words else ""


def _signed(axis: Array) -> Array:
    return axis * np.sign(axis[np.abs(axis).argmax()])


def _direction(axis: Array) -> str:
    return "({:g}, {:g}, {:g})".format(*(_signed(axis).round(3) + 0.0))
