"""Parts that share a table, and fits that claim the same pixels."""

from dataclasses import replace

import numpy as np
import pytest
from drawn import ORIGIN, UP, made_up_part, on_table, photo_of
from scipy.spatial.transform import Rotation

from surepose.geometry.crops import aim_at, crop_camera_around
from surepose.geometry.poses import Pose, angle_between, unit
from surepose.mesh.resting import resting_ups
from surepose.pose.presets import PRESETS
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.hypotheses import HypothesisRefiner
from surepose.pose.scene.plane import shared_plane
from surepose.pose.scene.together import Attempt, resolve_scene
from surepose.render.synthetic.shapes import _block, _mesh, _rod

PARTS = [made_up_part(name) for name in ("bracket", "clamp", "carton", "flange", "clamp", "plate")]
FACING = Pose(Rotation.from_rotvec([0.5, 0.3, 0.4]).as_matrix(), np.array([30.0, -20, 600]))


def part_of(solid):
    mesh = _mesh(solid)
    return replace(PARTS[0], mesh=mesh, low_poly=mesh, hull=mesh.hull)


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


def scores(*attempts):
    """Whether each is sure, alone and together."""
    resolved = resolve_scene(attempts, PRESETS["default"], True, [each.obj_id for each in attempts])
    return [[fit.score >= 0.5 for fit in fits] for fits in resolved]


def with_odds(each, log_odds):
    return replace(each, fit=replace(each.fit, log_odds=log_odds, rival_log_odds=-30.0))


def test_the_table_rescues_a_part_that_failed_on_its_own():
    rng, parts = np.random.default_rng(2), PARTS[:4]
    truths = [on_table(part, n, rng) for n, part in enumerate(parts)]
    photo, ranking = photo_of(list(zip(parts, truths))), Rotation.random(400, rng).as_matrix()
    ranking[30] = Rotation.from_rotvec([0.2, 0, 0.1]).as_matrix() @ truths[0].R
    attempts = [attempt(n, photo, part, truths[n], ranking) for n, part in enumerate(parts)]
    upset = Pose(Rotation.from_rotvec([1.0, 0.8, 0]).as_matrix() @ truths[0].R, truths[0].t)
    attempts[0] = replace(attempts[0], fit=attempt(0, photo, parts[0], upset).fit)
    alone, together = resolve_scene(attempts, PRESETS["default"], False, range(4))
    assert angle_between(alone[0].pose.R, truths[0].R) > 20 and alone[0].score < 0.5
    for fit, truth in zip(together, truths):
        assert angle_between(fit.pose.R, truth.R) < 2 and fit.score > 0.5
        assert fit.pose.t == pytest.approx(truth.t, abs=4)


def test_two_fits_of_one_copy_are_one_find_and_two_copies_are_two():
    aside = Pose(FACING.R, FACING.t - np.array([150, 0, 0]))
    photo = photo_of([(PARTS[1], FACING), (PARTS[1], aside)])
    starts = FACING, Pose(FACING.R, FACING.t + np.array([3, -3, 25])), aside
    alone, together = scores(*(attempt(1, photo, PARTS[1], start) for start in starts))
    assert alone == together and alone in ([True, False, True], [False, True, True])


@pytest.mark.parametrize("shown", [0, 1])
def test_revisions_are_compared_where_they_differ(shown):
    """Even where the wrong one, judged by itself, looks the better."""
    plate = _block(130, 85, 6) - _rod(11).translate((36, 17, 0))
    parts = [part_of(plate), part_of(plate - _rod(7).translate((-30, -10, 0)))]
    photo = photo_of([(parts[shown], FACING)])
    attempts = [with_odds(attempt(n, photo, part, FACING), 3 + (n != shown)) for n, part in enumerate(parts)]
    assert scores(*attempts) == [[True, True], [shown == 0, shown == 1]]


def test_revisions_that_differ_out_of_sight_are_both_unsure():
    block = _block(100, 70, 30)
    parts = [part_of(block), part_of(block - _rod(9, 20).translate((0, 0, 15)))]
    photo = photo_of([(parts[0], FACING)])
    attempts = [with_odds(attempt(n, photo, part, FACING), 4.0) for n, part in enumerate(parts)]
    assert scores(*attempts) == [[True, True], [False, False]]


def test_a_plate_is_not_found_on_the_side_of_a_block():
    block, plate = part_of(_block(90, 60, 70)), part_of(_block(90, 60, 3))
    pose = Pose(Rotation.from_rotvec([0.7, 0.4, 0]).as_matrix(), FACING.t)
    photo, on_side = photo_of([(block, pose)]), pose @ Pose.shift(np.array([0, 0, -33.5]))
    attempts = (
        with_odds(attempt(1, photo, block, pose), 3.0),
        with_odds(attempt(2, photo, plate, on_side), 4.0),
    )
    assert scores(*attempts) == [[True, True], [True, False]]


def test_a_small_part_before_a_large_one_and_the_large_one_both_survive():
    large, small = PARTS[2], part_of(_block(40, 30, 14) - _rod(6).translate((8, 3, 0)))
    before = Pose(Rotation.from_rotvec([0.5, -0.4, 0.9]).as_matrix(), 0.85 * FACING.t)
    photo = photo_of([(large, FACING), (small, before)])
    attempts = attempt(1, photo, large, FACING), attempt(2, photo, small, before)
    for odds in (2.0, 5.0), (5.0, 2.0):
        assert scores(*map(with_odds, attempts, odds))[1] == [True, True]


def test_a_part_half_hidden_by_another_is_still_sure():
    front = Pose(Rotation.from_rotvec([0.5, -0.4, 0.9]).as_matrix(), 0.8 * FACING.t + np.array([50, 20, 0]))
    photo = photo_of([(PARTS[2], FACING), (PARTS[1], front)])
    assert scores(attempt(1, photo, PARTS[2], FACING), attempt(2, photo, PARTS[1], front))[1] == [True, True]
