from dataclasses import replace

import numpy as np
import pytest
from made_up_solids import area, bare, block, face_normals, meshed, rod, textured, unwelded
from manifold3d import Manifold
from trimesh.remesh import subdivide

from surepose.geometry.poses import unit
from surepose.mesh.simplify import simplified
from surepose.mesh.surface import interpolate, spread_by_area, surface_colours
from surepose.mesh.symmetry_search.face_tree import FaceTree


def degrees_between(a, b):
    return np.degrees(np.arccos((a * b).sum(-1).clip(-1, 1)))


def points_on(mesh, count=4000):
    corners = mesh.vertices[mesh.faces]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    faces, weights = spread_by_area(areas, count, np.random.default_rng(0))
    return interpolate(mesh.vertices, mesh.faces[faces], weights), surface_colours(mesh, faces, weights)


def nearest_on(mesh, points):
    tree = FaceTree(mesh.vertices[mesh.faces], np.zeros((len(mesh.faces), 3)))
    return tree.nearest(points, points, 1e3, 180)


def test_a_long_thin_block_is_flat():
    mesh = meshed(block(500, 2, 3))
    assert mesh.normals.dtype == np.float32
    assert np.abs(mesh.normals - face_normals(mesh)[:, None]).max() < 1e-6


@pytest.mark.parametrize("is_scrambled", [False, True])
def test_a_coarse_cylinder_has_a_smooth_side_and_flat_caps(is_scrambled):
    mesh = meshed(rod(5, 300, 12))
    if is_scrambled:
        mesh = unwelded(mesh)
        turned = np.random.default_rng(1).random((len(mesh.faces), 1)) < 0.5
        mesh = bare(mesh.vertices, np.where(turned, mesh.faces[:, ::-1], mesh.faces))
    flat = face_normals(mesh)
    radial = unit(mesh.vertices[mesh.faces] * [1, 1, 0])
    radial *= np.sign((radial * flat[:, None]).sum(-1, keepdims=True))
    expected = np.where(np.abs(flat[:, None, 2:]) > 0.5, flat[:, None], radial)
    assert np.abs(mesh.normals - expected).max() < 1e-5


def test_a_plane_stays_flat_beside_a_fillet():
    mesh = meshed(
        Manifold.batch_hull([rod(3, 20, 16).translate((x, y, 0)) for x in (0, 100) for y in (0, 60)])
    )
    flat = face_normals(mesh)
    is_plane = np.abs(flat).max(1) > 0.9999
    assert degrees_between(mesh.normals[is_plane], flat[is_plane, None]).max() < 0.3


def test_a_noisy_scan_keeps_its_vertex_normals():
    sphere = meshed(Manifold.sphere(50, 96))
    mesh = bare(
        sphere.vertices + np.random.default_rng(0).normal(0, 0.25, sphere.vertices.shape), sphere.faces
    )
    corners, summed = mesh.vertices[mesh.faces], np.zeros_like(mesh.vertices)
    np.add.at(
        summed, mesh.faces, np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, None]
    )
    assert np.percentile(degrees_between(mesh.normals, unit(summed)[mesh.faces]), 99) < 3


def test_normals_are_unit_vectors_even_on_faces_without_area():
    mesh = bare([[0, 0, 0], [9, 0, 0], [0, 9, 0], [4, 0, 0]], [[0, 1, 2], [0, 3, 1], [0, 0, 1]])
    assert np.linalg.norm(mesh.normals, axis=-1) == pytest.approx(1)
    assert mesh.normals[0] == pytest.approx(np.tile([0, 0, 1], (3, 1)))


def test_the_face_tree_finds_exact_distances():
    points = np.random.default_rng(0).uniform(-40, 40, (500, 3))
    beyond = np.abs(points) - [25, 15, 10]
    expected = np.linalg.norm(beyond.clip(0), axis=1) - beyond.max(1).clip(None, 0)
    assert nearest_on(meshed(block(50, 30, 20).refine(5)), points).distances == pytest.approx(
        expected, abs=1e-4
    )


def test_a_small_mesh_is_not_simplified():
    mesh = meshed(block(1, 2, 3))
    assert simplified(mesh, 12) is mesh


@pytest.mark.parametrize("scale", [0.05, 20])
def test_simplifying_keeps_holes_and_sharp_edges(scale):
    solid = (block(100, 60, 10) - rod(4, 20, 48).translate((20, 10, 0))).refine_to_length(1.5)
    mesh = unwelded(meshed(solid.scale((scale,) * 3)))
    small = simplified(mesh, 1500)
    assert len(small.faces) <= 1500 and not small.has_colour
    assert nearest_on(small, mesh.vertices[::7]).distances.max() < 0.15 * scale
    assert area(small) == pytest.approx(area(mesh), rel=1e-3)


def colour_errors(mesh, small):
    points, colours = points_on(mesh)
    found = nearest_on(small, points)
    assert found.distances.max() < 0.5
    return np.abs(surface_colours(small, found.faces, found.weights) - colours).max(1)


def test_simplifying_keeps_a_label_of_vertex_colours_on_a_flat_side():
    mesh = meshed(block(100, 60, 30).refine_to_length(1.2))
    label = (np.abs(mesh.vertices[:, :2] - [20, 5]) < [12, 8]).all(1)
    mesh = replace(mesh, colours=np.where(label[:, None], [0.8, 0.1, 0.1], 0.9).astype(np.float32))
    small = simplified(mesh, 3000)
    assert len(small.faces) <= 3000
    assert (colour_errors(mesh, small) > 0.2).mean() < 0.005
    assert area(small) == pytest.approx(area(mesh), rel=0.01)


def two_chart_ball():
    ball = meshed(Manifold.sphere(40, 160))
    is_top = ball.vertices[ball.faces, 2].mean(1) > 0
    mesh = bare(np.tile(ball.vertices, (2, 1)), ball.faces + len(ball.vertices) * is_top[:, None])
    uv = mesh.vertices[:, :2] / [170, 85] + [0.25, 0.5]
    uv[len(ball.vertices) :, 0] += 0.5
    rows, columns = np.mgrid[:256, :256]
    return textured(mesh, uv, np.dstack([rows, columns, 255 * (columns > 127)]).astype(np.uint8))


def test_simplifying_keeps_textures_and_their_seams():
    mesh = two_chart_ball()
    small = simplified(mesh, 2000)
    assert len(small.faces) <= 2000 and small.textures[0] is mesh.textures[0]
    assert (colour_errors(mesh, small) > 0.02).mean() < 0.002


def test_a_texture_with_too_many_seams_becomes_vertex_colours():
    mesh = two_chart_ball()
    mesh = textured(unwelded(mesh), mesh.uv[mesh.faces.ravel()], mesh.textures[0])
    small = simplified(mesh, 2000)
    assert len(small.faces) <= 2000 and not small.textures
    assert np.percentile(colour_errors(mesh, small), 90) < 0.03


def test_loose_triangles_still_meet_the_limit():
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 100, (3000, 1, 3)) + rng.normal(0, 3, (3000, 3, 3))
    assert 0 < len(simplified(bare(corners.reshape(-1, 3), np.arange(9000).reshape(-1, 3)), 300).faces) <= 300


def test_slivers_do_not_use_up_the_faces():
    ball = meshed(Manifold.sphere(40, 48))
    vertices, edges = ball.vertices.copy(), ball.faces[::9, :2]
    vertices[edges[:, 0]] = 0.995 * vertices[edges[:, 1]] + 0.005 * vertices[edges[:, 0]]
    mesh = bare(*subdivide(*subdivide(*subdivide(vertices, ball.faces))))
    assert nearest_on(simplified(mesh, 4000), mesh.vertices[::10]).distances.max() < 0.2
