"""Seeded property tests of views, crops, rendering and PnP."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from surepose.geometry.cameras import Camera
from surepose.geometry.crops import (
    Photo,
    aim_at,
    crop_camera_around,
    crop_camera_on_box,
    intrinsics,
    pose_filling_crop,
    upright_crop_camera,
)
from surepose.geometry.pnp import fit_pose
from surepose.geometry.poses import Pose, angle_between, project, unit
from surepose.geometry.view_sets import look_from, view_directions
from surepose.mesh.mesh import Mesh, corner_normals
from surepose.render.blender import Studio
from surepose.render.raster import draw
from surepose.render.synthetic.scenes import SIZE, K
from surepose.render.synthetic.shapes import PARTS

CAMERAS = [
    Camera(K),
    Camera(K + 4 * np.eye(3, k=1) * [[1], [0], [0]]),
    Camera(K, SIZE, np.array([-0.25, 0.08, 1e-3, -1e-3, 0])),
    Camera(K, SIZE, np.array([0.05, -0.01, 0, 0]), True),
]


def random_pose(seed):
    rng = np.random.default_rng(seed)
    return Pose(
        Rotation.random(random_state=rng).as_matrix(), rng.uniform([-150, -100, 500], [150, 100, 900])
    )


def test_view_sets():
    assert [len(view_directions(name)) for name in ("coarse_sphere", "sphere", "hemisphere")] == [
        42,
        162,
        301,
    ]
    upper = view_directions("hemisphere")
    assert np.degrees(np.arcsin(upper[:, 2].min())) == pytest.approx(6.74, abs=0.01)
    rotations = look_from(upper)
    assert np.allclose(np.linalg.det(rotations), 1) and np.allclose(rotations[:, 2], -upper)
    assert (rotations[:, 1, 2] <= 1e-9).all()  # +z is up, and the camera's y is down


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("zoom", [1, 6])
def test_a_crop_shows_a_spot_where_its_crop_camera_says(camera, zoom):
    scaled = Camera(np.diag([zoom, zoom, 1]) @ camera.K, None, camera.distortion, camera.fisheye)
    point = np.array([[0.35, -0.22, 1.0]])
    (x, y), (rows, columns) = scaled.pixels(point)[0], np.ogrid[: 480 * zoom, : 640 * zoom]
    image = (
        np.exp(-((columns - x) ** 2) / (32 * zoom**2)) * np.exp(-((rows - y) ** 2) / (32 * zoom**2))
    ).astype(np.float32)
    crop_camera = crop_camera_on_box(scaled, (x - 30 * zoom, y - 50 * zoom, 90 * zoom, 80 * zoom), 128)
    moments = cv2.moments(Photo(image, scaled).crop(crop_camera))
    expected = project(point @ crop_camera.aim.T, crop_camera.K)[0]
    assert np.array([moments["m10"], moments["m01"]]) / moments["m00"] == pytest.approx(expected, abs=0.1)
    assert scaled.rays(np.array([[x, y]])) == pytest.approx(point, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_filling_a_crop_camera_recovers_the_translation(seed):
    pose, hull = random_pose(seed), PARTS["bracket"]()[0].hull
    crop_camera = crop_camera_around(pose.apply(hull), aim_at(pose.t), 224)
    assert pose_filling_crop(pose.R, hull, crop_camera).t == pytest.approx(pose.t, abs=1)


@pytest.mark.parametrize("seed", range(5))
def test_the_papers_crop_is_upright_and_200_mm_wide(seed):
    pose = random_pose(seed)
    crop_camera = upright_crop_camera(pose, 200, 100)
    origin, up = project(
        (crop_camera.from_camera @ pose).apply(np.array([[0, 0, 0], [0, 0, 10.0]])), crop_camera.K
    )
    assert origin == pytest.approx([49.5, 49.5]) and up[0] == pytest.approx(49.5) and up[1] < 49.5
    assert crop_camera.K[0, 0] * 200 / np.linalg.norm(pose.t) == pytest.approx(100)


@pytest.mark.parametrize("seed", range(10))
def test_pnp_converges_despite_outliers(seed):
    rng, truth = np.random.default_rng(seed), random_pose(seed)
    points = rng.uniform(-60, 60, (300, 3))
    seen = project(truth.apply(points), np.eye(3))
    seen[:30] += rng.normal(0, 0.02, (30, 2))
    start = Pose(Rotation.from_rotvec(0.2 * unit(rng.normal(size=3))).as_matrix() @ truth.R, truth.t * 1.1)
    pose, covariance = fit_pose(start, points, seen, np.full((300, 2), 1e-3))
    assert angle_between(pose.R, truth.R) < 0.1 and np.linalg.norm(pose.t - truth.t) < 1
    assert covariance[5, 5] > 10 * covariance[3, 3] * (abs(truth.t[0]) < 50)


@pytest.mark.parametrize("name", ["carton", "pulley", "bracket"], ids=["texture", "vertex colours", "bare"])
def test_blender_and_the_rasteriser_agree(name):
    mesh, pose, studio = PARTS[name]()[0], random_pose(1), Studio()
    studio.add(mesh, glow=1.0)
    studio.light(np.array([0, 0, 1.0]), 0.0)
    colour, depth = studio.shoot(pose, K, SIZE)
    surface = draw(mesh, pose, K, SIZE)
    both = surface.mask & (depth > 0)
    assert (surface.mask != (depth > 0)).sum() < 0.002 * both.sum()
    assert np.percentile(np.abs(depth - surface.depth)[both], 99) < 0.05
    assert np.median(np.abs(colour - surface.albedo)[both]) < 0.01


def test_winding_does_not_change_the_picture():
    mesh, pose = PARTS["clamp"]()[0], random_pose(2)
    faces = np.where(
        np.random.default_rng(0).random((len(mesh.faces), 1)) < 0.5, mesh.faces, mesh.faces[:, ::-1]
    )
    mixed = Mesh(mesh.vertices, faces, corner_normals(mesh.vertices, faces))
    assert np.abs(draw(mixed, pose, K, SIZE).shaded() - draw(mesh, pose, K, SIZE).shaded()).max() < 0.02


def test_a_floor_that_passes_behind_the_camera_is_drawn_below_the_horizon():
    vertices, faces = (
        np.array([[-9e3, 100, -500], [9e3, 100, -500], [0, 100, 9e4]]),
        np.array([[0, 1, 2]], np.int32),
    )
    depth = draw(
        Mesh(vertices, faces, corner_normals(vertices, faces)),
        Pose.shift(np.zeros(3)),
        intrinsics(100, 101),
        (101, 101),
    ).depth
    assert not depth[:50].any() and depth[100] == pytest.approx(200)
