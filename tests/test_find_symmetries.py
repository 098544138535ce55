from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up_solids import bare, block, meshed, ring_of, rod, textured, unwelded
from manifold3d import Manifold
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Pose, angle_between
from surepose.io.documents import read_json
from surepose.io.meshes.read import read_mesh
from surepose.mesh.symmetries import Symmetries
from surepose.mesh.symmetry_search.find import find_symmetries

LMO_MODELS = Path(__file__).parents[2] / "shared/data/lmo/models"
ASKEW = Pose(Rotation.from_rotvec([0.4, -0.9, 0.7]).as_matrix(), np.array([5000.0, -300, 40]))


def gear(teeth):
    return rod(30, 10, 96) + ring_of(block(8, 90 / teeth, 10), teeth, 31, 3.0) - rod(6, 20, 32)


def flange(holes):
    return rod(50, 8) - rod(15, 20, 48) - ring_of(rod(4, 20, 24), holes, 36, 17.0)


def plate(thickness, hole_radius):
    return block(100, 60, thickness) - rod(hole_radius, 20, 24).translate((27, 13, 0))


# solid, number of discrete rotations with the identity, number of continuous axes
SHAPES = {
    "box": (lambda: block(100, 60, 30), 4, 0),
    "nearly square box": (lambda: block(100, 99.5, 30), 4, 0),
    "square bar": (lambda: block(30, 30, 100), 8, 0),
    "cube": (lambda: block(40, 40, 40), 24, 0),
    "cube with a bore": (lambda: block(40, 40, 40) - rod(3, 50, 30), 8, 0),
    "tetrahedron": (lambda: Manifold.tetrahedron().scale((20, 20, 20)), 12, 0),
    "triangular prism": (lambda: rod(30, 20, 3), 6, 0),
    "pentagonal pyramid": (lambda: rod(30, 50, 5, top=0), 5, 0),
    "hex nut": (lambda: rod(10, 8, 6) - rod(5, 20, 50), 12, 0),
    "twelve-sided prism": (lambda: rod(30, 20, 12), 24, 0),
    "gear": (lambda: gear(17), 34, 0),
    "fine gear": (lambda: gear(60), 120, 0),
    "gear with a hub": (lambda: gear(11) + (rod(12, 10) - rod(6, 20, 32)).translate((0, 0, 8)), 11, 0),
    "gear with a keyway": (lambda: gear(18) - block(4, 3, 20).translate((6, 0, 0)).rotate((0, 0, 8)), 1, 0),
    "flange": (lambda: flange(5), 10, 0),
    "propeller": (lambda: rod(8, 12) + ring_of(block(40, 12, 2).rotate((25, 0, 0)), 3, 26), 6, 0),
    "angle bracket": (lambda: block(50, 50, 30) - block(50, 50, 40).translate((5, 5, 0)), 2, 0),
    "cylinder": (lambda: rod(20, 70), 2, 1),
    "cylinder with equal moments": (lambda: rod(20, 20 * 1.5747), 2, 1),
    "washer of 32 facets": (lambda: rod(20, 2, 32) - rod(9, 5, 27), 2, 1),
    "cone": (lambda: rod(25, 60, top=0), 1, 1),
    "bottle": (lambda: rod(30, 100, 47) + rod(30, 30, 47, 10).translate((0, 0, 65)), 1, 1),
    "shaft with a flat": (lambda: rod(10, 80) - block(4, 20, 30).translate((11, 0, 30)), 1, 0),
    "disc with a pinhole": (lambda: rod(50, 3) - rod(0.5, 9, 16).translate((21, 13, 0)), 2, 0),
    "plate with a hole": (lambda: plate(6, 2), 1, 0),
    "foil with a pinhole": (lambda: plate(0.05, 0.3), 1, 0),
    "sphere": (lambda: Manifold.sphere(20, 64), 1, 3),
}


@pytest.mark.parametrize("pose", [Pose.shift(np.zeros(3)), ASKEW], ids=["upright", "askew"])
@pytest.mark.parametrize("name", SHAPES)
def test_exact_group(name, pose):
    solid, order, axes = SHAPES[name]
    found = find_symmetries(meshed(solid()).moved(pose))
    assert (len(found.exact.discrete) + 1, len(found.exact.axes)) == (order, axes), found.description
    assert found.description.startswith("a sphere") == (name == "sphere")
    assert len(found.near) <= 12


def test_transforms_are_in_the_mesh_frame():
    prism = meshed(rod(30, 20, 3)).moved(ASKEW)
    for matrix in find_symmetries(prism).exact.discrete:
        assert KDTree(prism.vertices).query(Pose.from_matrix(matrix).apply(prism.vertices))[0].max() < 0.01
    ((axis, point),) = find_symmetries(meshed(rod(25, 60, top=0)).moved(ASKEW)).exact.axes
    assert abs(axis @ ASKEW.R[:, 2]) == pytest.approx(1)
    assert ASKEW.inverse.apply(point)[:2] == pytest.approx(0, abs=0.01)


def test_a_plate_with_a_hole_has_three_near_flips():
    mesh = meshed(plate(6, 2)).moved(ASKEW)
    found = find_symmetries(mesh)
    assert found.description == "no exact symmetry; nearly symmetric under 3 flips"
    corners = ASKEW.apply(meshed(block(100, 60, 6)).vertices)
    for matrix in found.near:
        assert KDTree(corners).query(Pose.from_matrix(matrix).apply(corners))[0].max() < 0.3


def test_near_motions_are_one_per_coset():
    found = find_symmetries(meshed(block(100, 98, 30)))
    assert (len(found.exact.discrete), len(found.near)) == (3, 1)
    found = find_symmetries(meshed(rod(20, 70) - rod(4, 6).translate((0, 0, 35))))
    assert found.description == "round about (0, 0, 1); nearly symmetric under 1 flip"


def test_a_flange_with_a_dowel_hole_is_near_its_bolt_pattern():
    found = find_symmetries(meshed(flange(5) - rod(1.5, 20, 16).translate((25, 0, 0))))
    turns = [angle_between(M[:3, :3], np.eye(3)) for M in found.near[:9] if M[2, 2] > 0]
    assert sorted(turns) == pytest.approx([72, 72, 144, 144], abs=3)


def test_an_irregular_part_has_none():
    solid = block(80, 20, 20) + block(20, 50, 20).translate((30, 25, 0)) + rod(8, 40).translate((-30, 0, 25))
    assert find_symmetries(meshed(solid)).description == "no exact symmetry"


def test_winding_and_duplicate_vertices_do_not_matter():
    mesh = unwelded(meshed(rod(20, 70)))
    faces = np.where(
        np.random.default_rng(0).random((len(mesh.faces), 1)) < 0.5, mesh.faces, mesh.faces[:, ::-1]
    )
    assert find_symmetries(bare(mesh.vertices, faces)).description == "round about (0, 0, 1), with a flip"


def test_a_flat_sheet():
    sheet = bare([[0, 0, 0], [80, 0, 0], [80, 50, 0], [0, 50, 0]], [[0, 1, 2], [0, 2, 3]])
    assert find_symmetries(sheet).description == "2-fold about (1, 0, 0), (0, 1, 0) and (0, 0, 1)"


def printed_box(*labels):
    """The picture goes through the box from top to bottom."""
    mesh, picture = meshed(block(100, 60, 30)), np.full((128, 128, 3), 200, np.uint8)
    for rows, columns in labels:
        picture[rows, columns] = (200, 30, 30)
    return textured(mesh, mesh.vertices[:, :2] / [100, 60] + 0.5, picture)


def test_a_small_label_breaks_symmetry():
    label, opposite = np.s_[20:26, 30:36], np.s_[102:108, 92:98]
    assert (
        find_symmetries(printed_box(label)).description == "no exact symmetry; nearly symmetric under 3 flips"
    )
    assert find_symmetries(printed_box(label, opposite)).description.startswith(
        "2-fold about (0, 0, 1); nearly"
    )


def test_colours_on_a_cylinder():
    mesh = meshed(rod(20, 70).refine_to_length(4))
    x, y, z = mesh.vertices.T

    def painted(where):
        return find_symmetries(replace(mesh, colours=np.where(where[:, None], [1.0, 0, 0], 0.6)))

    assert painted(z > 34.9).exact.discrete.size == 0
    found = painted((x > 15) & (z > 5) & (y > 0))
    assert not len(found.exact.axes) and not len(found.exact.discrete)
    assert 6 <= len(found.near) <= 12


def test_the_result_is_repeatable():
    mesh = meshed(plate(6, 2)).moved(ASKEW)
    assert np.array_equal(find_symmetries(mesh).near, find_symmetries(mesh).near)


@pytest.mark.skipif(not LMO_MODELS.is_dir(), reason="needs the LM-O models")
@pytest.mark.parametrize("obj_id", [1, 9, 10, 11])
def test_scans_are_near_the_symmetries_that_bop_lists(obj_id):
    listed = Symmetries.from_bop(read_json(LMO_MODELS / "models_info.json")[str(obj_id)]).discrete
    found = find_symmetries(read_mesh(LMO_MODELS / f"obj_{obj_id:06}.ply", "mm"))
    assert len(found.exact.transforms) == 1 and len(found.near) == len(listed)
    assert (angle_between(found.near[:, :3, :3], listed[:, :3, :3]) < 4).all()
