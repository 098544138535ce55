"""Parts that share a table."""

from dataclasses import replace

import numpy as np
import pytest
from drawn import made_up_part, photo_of
from scipy.spatial.transform import Rotation

from surepose.geometry.crops import aim_at, crop_camera_around
from surepose.geometry.poses import Pose, angle_between, unit
from surepose.mesh.resting import resting_ups
from surepose.pose.presets import PRESETS
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.hypotheses import HypothesisRefiner
from surepose.pose.scene.plane import shared_plane
from surepose.pose.scene.together import Attempt, confirmed, settled_together
from surepose.render.synthetic.shapes import _block, _mesh, _rod

UP, ORIGIN = unit(np.array([0.1, -0.7, -0.7])), np.array([0.0, 0, 900])
PARTS = [made_up_part(name) for name in ("bracket", "clamp", "carton", "flange", "clamp", "plate")]


def on_table(part, place, rng, lift=0.0):
    rest = rng.choice(resting_ups(part.mesh))
    spin = Rotation.from_rotvec(UP * rng.uniform(0, 2 * np.pi)) * Rotation.align_vectors(UP, rest)[0]
    R, sideways = spin.as_matrix(), 170 * np.array([place % 3 - 1, place // 3 - 0.5]) @ aim_at(UP)[:2]
    return Pose(R, ORIGIN + sideways + UP * (lift - (part.hull @ R.T @ UP).min()))


def with_error(truth, rng, depth_mm=10.0):
    """As one photo leaves it: unsure mostly along the line of sight."""
    sight, covariance = unit(truth.t), np.diag([3e-4] * 3 + [1.0] * 3)
    covariance[3:, 3:] += depth_mm**2 * np.outer(sight, sight)
    error = rng.multivariate_normal(np.zeros(6), covariance)
    pose = Pose(Rotation.from_rotvec(error[:3]).as_matrix() @ truth.R, truth.t + error[3:])
    return Fit(pose, covariance, -1.2, *[None] * 4)


def test_a_block_rests_on_six_sides_and_a_rod_only_on_its_ends():
    assert np.abs(resting_ups(_mesh(_block(90, 60, 40)))).round(3).sum(0).tolist() == [2, 2, 2]
    assert sorted(resting_ups(_mesh(_rod(30, 80)))[:, 2].round(3)) == [-1, 1]


def test_a_shared_plane_cuts_the_error_and_leaves_a_raised_part_where_it_is():
    rng, before, after, raised = np.random.default_rng(0), [], [], []
    for _ in range(25):
        truths = [on_table(part, n, rng, lift=90 * (n == 5)) for n, part in enumerate(PARTS)]
        placed = [(part.mesh, with_error(truth, rng)) for part, truth in zip(PARTS, truths)]
        plane = shared_plane(placed)
        assert np.degrees(np.arccos(plane.up @ UP)) < 4
        settled = [plane.settled(*each) for each in placed]
        before += [np.linalg.norm(fit.pose.t - truth.t) for (_, fit), truth in zip(placed[:5], truths)]
        after += [np.linalg.norm(fit.pose.t - truth.t) for fit, truth in zip(settled[:5], truths)]
        raised.append(np.linalg.norm(settled[5].pose.t - placed[5][1].pose.t))
        assert settled[5].covariance[5, 5] > 0.9 * placed[5][1].covariance[5, 5]
    assert np.mean(after) < 0.7 * np.mean(before) and np.median(raised) < 4


def test_parts_in_a_heap_and_a_pair_share_no_plane():
    rng, planes = np.random.default_rng(1), 0
    for _ in range(100):
        truths = [Pose(Rotation.random(None, rng).as_matrix(), ORIGIN + rng.normal(0, 80, 3)) for _ in PARTS]
        planes += bool(shared_plane([(p.mesh, with_error(t, rng)) for p, t in zip(PARTS, truths)]))
    assert planes <= 2
    pair = [(part.mesh, with_error(on_table(part, n, rng), rng)) for n, part in enumerate(PARTS[:2])]
    assert shared_plane(pair) is None


def attempt(obj_id, photo, part, start, ranking=None):
    refiner = HypothesisRefiner(photo, part)
    crop_camera = crop_camera_around(start.apply(part.hull), aim_at(start.t), 224)
    return Attempt(obj_id, refiner, refiner.best_fit([start], PRESETS["fast"]), crop_camera, ranking)


def test_the_table_rescues_a_part_that_failed_on_its_own():
    rng, parts = np.random.default_rng(2), PARTS[:4]
    truths = [on_table(part, n, rng) for n, part in enumerate(parts)]
    photo, ranking = photo_of(list(zip(parts, truths))), Rotation.random(400, rng).as_matrix()
    ranking[30] = Rotation.from_rotvec([0.2, 0, 0.1]).as_matrix() @ truths[0].R
    attempts = {n: attempt(n, photo, part, truths[n], ranking) for n, part in enumerate(parts)}
    upset = Pose(Rotation.from_rotvec([1.0, 0.8, 0]).as_matrix() @ truths[0].R, truths[0].t)
    attempts[0] = replace(attempts[0], fit=attempt(0, photo, parts[0], upset).fit)
    assert angle_between(attempts[0].fit.pose.R, truths[0].R) > 20
    for each, truth in zip(settled_together(attempts, PRESETS["default"]).values(), truths):
        assert angle_between(each.fit.pose.R, truth.R) < 2
        assert each.fit.pose.t == pytest.approx(truth.t, abs=4)


def test_a_part_is_not_found_on_the_side_of_one_that_fits_better(monkeypatch):
    flange, plate = PARTS[3], PARTS[5]
    shown = Pose(Rotation.from_rotvec([2.8, 0.3, 0]).as_matrix(), np.array([0.0, 0, 650]))
    photo = photo_of([(flange, shown)])
    attempts = {
        0: attempt(1, photo, flange, shown),
        1: attempt(2, photo, plate, Pose(shown.R, 1.4 * shown.t)),
    }
    monkeypatch.setattr("surepose.pose.found.MIN_EVIDENCE", -9)
    assert [each.is_found for each in confirmed(attempts).values()] == [True, True]
    assert [each.is_found for each in confirmed(attempts, attempts.values()).values()] == [True, False]
