"""Keypoints, their sets, the PURSE, RANSAG, and the example in the docs."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from purse_cases import FLIP, SPIN, K, make_case
from scipy.spatial.transform import Rotation

from surepose.errors import InputError
from surepose.geometry.poses import Pose, angle_between, project
from surepose.uncertainty import Keypoints, KeypointSets, Purse, quantile, ransag

KINDS = ["ball", "ellipse"]


def blobs(centres, sigmas=(1.5, 1.5)):
    rows, columns = np.mgrid[:48, :64]
    offsets = (np.stack([columns, rows], -1) - np.array(centres)[:, None, None]) / sigmas
    return np.exp(-(offsets**2).sum(-1) / 2)


def detect(case, rng):
    pixels = project(case.truth.apply(case.purse.model_points), K)
    axes = rng.normal(size=(len(pixels), 2, 2)) + 3 * np.eye(2)
    noise = (axes @ rng.standard_t(3, size=(len(pixels), 2, 1)))[..., 0]
    return Keypoints.from_points(pixels + noise, axes @ axes.swapaxes(1, 2) + 0.01 * np.eye(2))


def test_heatmaps_decode_without_a_half_cell_shift():
    keypoints = Keypoints.from_heatmaps(
        blobs([(20, 30), (40.3, 10.6)], (2, 1)) - 5, [[4, 0, 100], [0, 4, 50]]
    )
    assert keypoints.peaks.tolist() == [[180, 170], [260, 94]]
    assert keypoints.means == pytest.approx(np.array([[180, 170], [261.2, 92.4]]), abs=0.02)
    assert keypoints.covariances[0] == pytest.approx(16 * (np.diag([4, 1]) + np.eye(2) / 12), abs=0.5)


def test_heatmaps_go_through_a_homography():
    homography = np.array([[3, 0.5, 100], [-0.4, 3, 50], [2e-3, -1e-3, 1]])
    maps = blobs([(20, 30)], (1.5, 1))
    keypoints = Keypoints.from_heatmaps(maps, homography)
    rows, columns = np.mgrid[:48, :64].reshape(2, -1)
    pixels = project(np.c_[columns, rows, np.ones(len(rows))], homography)
    assert keypoints.means[0] == pytest.approx(np.average(pixels, 0, maps.ravel()), abs=0.05)
    assert keypoints.covariances[0] == pytest.approx(
        np.cov(pixels.T, aweights=maps.ravel(), bias=True), abs=1
    )


@pytest.mark.parametrize("kind", KINDS)
def test_scores_do_not_depend_on_the_photo_size(kind):
    maps, points = blobs([(20, 30), (40, 10), (5, 5)]), np.array([[21, 32, 0], [43, 10, 0], [5, 4, 0.0]])
    cameras = [np.diag([scale, scale, 1.0]) for scale in (1, 7)]
    pose = Pose.shift(np.array([0, 0, 1.0]))
    small, large = (Keypoints.from_heatmaps(maps, zoom).score(kind, points, zoom, pose) for zoom in cameras)
    assert small == pytest.approx(large)
    assert small == pytest.approx(
        3 / (2 * np.pi * 1.5**2) if kind == "ball" else 9 / (1.5**2 + 1 / 12), rel=0.01
    )


@pytest.mark.parametrize("kind", KINDS)
def test_maps_that_say_nothing_give_wide_sets_and_sharp_ones_finite_sets(kind):
    maps = np.zeros((4, 48, 64))
    maps[0, 10, 10], maps[2], maps[3, 0, 0] = 1, np.nan, np.inf
    shapes = Keypoints.from_heatmaps(maps, np.eye(3)).sets(kind, 1).shapes
    radii = np.linalg.eigvalsh(shapes) ** -0.5
    assert (radii[0] > 0.2).all()
    assert (radii[1:] > 10 * radii[0]).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("symmetries", [None, FLIP, SPIN])
def test_a_pose_is_in_the_purse_exactly_up_to_its_score(kind, symmetries):
    rng = np.random.default_rng(0)
    for seed in range(20):
        case = make_case(seed, symmetries=symmetries)
        keypoints, points = detect(case, rng), case.purse.model_points
        twin = case.truth @ Pose.from_matrix(case.purse.symmetries.transforms[-1])
        score = keypoints.score(kind, points, K, twin, symmetries)
        assert score == pytest.approx(keypoints.score(kind, points, K, case.truth, symmetries))
        for limit, inside in [(score, True), (score * (1 - 1e-6), False), (np.inf, True), (0, False)]:
            assert Purse(points, K, keypoints.sets(kind, limit), symmetries).contains(twin) == inside


@pytest.mark.parametrize("kind", KINDS)
def test_the_purse_covers_the_truth_as_often_as_promised(kind):
    rng, case = np.random.default_rng(0), make_case(0)
    points, detections = case.purse.model_points, [detect(case, rng) for _ in range(300)]
    scores = np.array([keypoints.score(kind, points, K, case.truth) for keypoints in detections])
    covered = []
    for _ in range(1500):
        new, *calibration = rng.choice(len(scores), 20, replace=False)
        sets = detections[new].sets(kind, quantile(scores[calibration], 0.2))
        covered.append(Purse(points, K, sets).contains(case.truth))
    assert np.mean(covered) == pytest.approx(0.8, abs=0.03)


def test_a_pose_behind_the_camera_is_out_although_it_projects_the_same():
    case = make_case(0, extent=(80, 60, 0))
    behind = Pose(case.truth.R * [-1, -1, 1], -case.truth.t)
    points = case.purse.model_points
    assert project(behind.apply(points), K) == pytest.approx(project(case.truth.apply(points), K))
    assert not case.purse.contains(behind)
    assert detect(case, np.random.default_rng(0)).score("ball", points, K, behind) == np.inf


def test_the_quadratic_forms_are_the_set_inequalities_times_depth_squared():
    case = make_case(0, origin=(30, 0, 10))
    purse, pose = case.purse, case.reference
    s, camera_points = np.r_[pose.R.T.ravel(), pose.t], pose.apply(purse.model_points)
    offsets = project(camera_points, K) - purse.sets.centres
    levels = np.einsum("ki,kij,kj->k", offsets, purse.sets.shapes, offsets)
    assert purse.b @ s == pytest.approx(camera_points[:, 2])
    assert s @ purse.A @ s == pytest.approx(camera_points[:, 2] ** 2 * (levels - 1))


def test_contains_each_agrees_with_contains():
    case, rng = make_case(0, symmetries=FLIP), np.random.default_rng(0)
    rotations = Rotation.from_rotvec(0.05 * rng.normal(size=(100, 3))).as_matrix() @ case.truth.R
    rotations[::2] = rotations[::2] @ FLIP.discrete[0, :3, :3]
    inside = case.purse.contains_each(rotations, np.tile(case.truth.t, (100, 1)))
    assert inside.tolist() == [case.purse.contains(Pose(R, case.truth.t)) for R in rotations]
    assert 0 < inside[::2].sum() < 50


def test_ransag_averages_poses_of_the_set_repeatably():
    case = make_case(0, pixels=4, origin=(400, 0, 0))
    average = ransag(case.purse)
    assert average.status == "ok"
    assert case.purse.contains_each(average.rotations, average.translations).all()
    assert angle_between(average.pose.R, case.truth.R) < 3
    assert np.linalg.norm((average.pose.matrix - case.truth.matrix) @ [400, 0, 0, 1]) < 25
    assert (ransag(case.purse).pose.matrix == average.pose.matrix).all()
    assert (ransag(case.purse, seed=1).pose.matrix != average.pose.matrix).any()


def test_ransag_aligns_twins_before_it_averages():
    case = make_case(0, extent=(5, 5, 80), symmetries=FLIP)
    plain = ransag(Purse(case.purse.model_points, K, case.purse.sets))
    assert angle_between(plain.rotations[:, None], plain.rotations).max() > 150
    average = ransag(case.purse)
    degrees = angle_between(average.rotations, average.pose.R)
    assert (degrees <= angle_between(average.rotations @ FLIP.discrete[0, :3, :3], average.pose.R)).all()
    assert case.purse.contains_each(average.rotations, average.translations).all()


def test_ransag_says_when_it_found_no_pose_in_the_set():
    case = make_case(0, pixels=2)
    points, sets = case.purse.model_points, case.purse.sets
    average = ransag(Purse(points, K, KeypointSets(sets.centres, sets.shapes * 1e4)))
    assert (average.status, len(average.rotations)) == ("fallback", 0)
    assert angle_between(average.pose.R, case.truth.R) < 3
    average = ransag(Purse(points, K, KeypointSets(sets.centres, sets.shapes * 0)))
    assert (average.status, average.pose) == ("failed", None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Keypoints.from_points(np.zeros((4, 3))), r"shape \(4, 3\)"),
        (lambda: Keypoints.from_points([[0, np.nan]]), "NaN"),
        (lambda: Keypoints.from_points([[0, 0]], np.zeros((1, 2, 2))), "positive definite"),
        (lambda: Keypoints.from_points([[0, 0]], confidence=[-1]), "negative"),
        (lambda: Keypoints.from_points([[0, 0]]).sets("box", 1), "'ball' or 'ellipse'"),
        (lambda: Keypoints.from_points([[0, 0]]).sets("ball", np.nan), "quantile"),
        (lambda: Keypoints.from_heatmaps(np.ones((8, 8)), np.eye(3)), "keypoints, height, width"),
        (lambda: Keypoints.from_heatmaps(np.ones((1, 8, 8)), np.zeros((2, 3))), "singular"),
        (lambda: Purse(np.eye(3), K, make_case(0).purse.sets), r"shape \(9, 3\)"),
        (lambda: Purse(np.eye(9, 3), K.T, make_case(0).purse.sets), "camera matrix"),
        (lambda: Purse(np.ones((9, 3)), K, make_case(0).purse.sets), "one place"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_example_in_the_docs_runs_without_torch_or_bpy():
    page = (Path(__file__).parents[1] / "docs" / "uncertainty.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert len([line for line in example.splitlines() if line]) <= 10
    checks = "import sys\nassert not {'torch', 'bpy'} & set(sys.modules)\nassert purse.contains(truth)"
    run = subprocess.run([sys.executable, "-c", example + checks], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "status='ok'" in run.stdout
