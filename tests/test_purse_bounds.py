"""No pose of a PURSE may exceed a bound, and the bounds must be close to the worst poses."""

from dataclasses import replace

import numpy as np
import pytest
from purse_cases import (
    FLIP,
    SPIN,
    SPIN_AND_FLIP,
    K,
    extreme_poses,
    make_case,
    share_of_limits,
    turns_about_z,
    twin_errors,
)
from scipy.spatial.transform import Rotation

from surepose.errors import InputError
from surepose.geometry.poses import Pose
from surepose.uncertainty import KeypointSets, Purse, boxes, cone_lp, worst_case, worst_case_sdp
from surepose.uncertainty.scene import make_scene

CASES = {
    "usual": {},
    "wide": {"pixels": 25},
    "tiny": {"pixels": 0.05},
    "thin": {"pixels": 12, "aspect": 30},
    "flat": {"extent": (80, 60, 0)},
    "three keypoints": {"count": 3, "pixels": 3},
    "off-centre origin": {"origin": (400, -250, 100)},
    "off-centre origin, point on the part": {"origin": (400, -250, 100), "point": (420, -250, 90)},
    "close up": {"depth": 130, "pixels": 40},
    "long lens": {"depth": 20_000, "camera": K * [[25], [25], [1]]},
    "reference far outside": {"pixels": 3, "reference_off": 60},
    "flip": {"symmetries": FLIP, "extent": (8, 8, 80)},
    "flip that moves the point": {"symmetries": FLIP, "extent": (8, 8, 80), "point": (150, 0, 0)},
    "twelve teeth": {"symmetries": turns_about_z(12), "pixels": 14, "point": (60, 0, 20)},
    "spin": {"symmetries": SPIN},
    "spin that moves the point": {"symmetries": SPIN_AND_FLIP, "point": (60, 0, 20)},
    "keypoints on the axis": {"symmetries": SPIN, "extent": (0, 0, 80), "pixels": 1.5},
    "keypoints near the axis": {"symmetries": SPIN, "extent": (1, 1, 80), "pixels": 3},
}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", CASES)
def test_bounds_hold_and_are_tight(name, seed):
    case = make_case(seed, **CASES[name])
    poses = extreme_poses(case)
    # A small gap leaves an error in the bound nowhere to hide.
    for gap in (0.002, 0.04):
        bound = worst_case(case.purse, case.reference, case.point, gap)
        assert bound.status == "ok"
        assert (share_of_limits(case, poses, bound) <= 1).all()
    assert max(bound.rotation_gap, bound.translation_gap) <= 0.04 + 1e-9
    assert (share_of_limits(case, poses, bound) > 0.8).all()


@pytest.mark.parametrize("name", ["wide", "off-centre origin", "twelve teeth", "spin that moves the point"])
def test_a_box_bounds_the_pose_at_its_corner(name):
    """Corners are where a linearisation is farthest off, and extreme poses where a cone has no room."""
    case, rng = make_case(2, **CASES[name]), np.random.default_rng(0)
    rotations, translations = extreme_poses(case, rounds=100)
    degrees, mm = twin_errors(case, rotations, translations)
    scene = make_scene(case.purse, case.reference, case.point)
    lp = cone_lp.allocate(scene.cones)
    model_centre = case.purse.model_points.mean(0)
    arms = (case.purse.model_points - model_centre) @ case.reference.R.T / scene.unit_mm
    to_view = np.linalg.lstsq(arms, scene.points, rcond=None)[0].T
    for R, t, angles, distances in zip(rotations, translations, degrees, mm):
        turn = Rotation.from_matrix(to_view @ R @ case.reference.R.T @ to_view.T).as_rotvec()
        state = np.r_[turn, to_view @ (R @ model_centre + t) / scene.unit_mm]
        errors = np.radians(angles.min()), distances[angles.argmin()] / scene.unit_mm
        for _ in range(20):
            half_widths = 10 ** rng.uniform(-3, 0.3, 6)
            box = np.r_[state + half_widths * rng.choice([-1, 1], 6), half_widths]
            for goal in (boxes.ROTATION, boxes.TRANSLATION):
                assert boxes.bound_error(scene, lp, box, goal, 0.0)[0] >= errors[goal]


def test_stopping_early_only_loosens_the_bounds():
    case = make_case(3, pixels=15)
    poses = extreme_poses(case)
    bounds = [worst_case(case.purse, case.reference, max_steps=steps) for steps in (1, 30, 200, 600, 10_000)]
    for bound in bounds:
        assert bound.status in ("ok", "undecided")
        assert (share_of_limits(case, poses, bound) <= 1).all()
    assert bounds[2].status == "ok"
    assert bounds[2].rotation_gap > 0.1
    assert bounds[2].rotation_deg > 1.1 * bounds[-1].rotation_deg


def test_bounds_are_modulo_symmetry():
    case = make_case(0, **CASES["keypoints on the axis"])
    plain = Purse(case.purse.model_points, K, case.purse.sets)
    assert worst_case(plain, case.reference).rotation_deg > 170
    assert worst_case(case.purse, case.reference).rotation_deg < 120

    case = make_case(0, symmetries=FLIP)
    flipped = case.reference @ Pose.from_matrix(FLIP.discrete[0])
    usual = worst_case(case.purse, case.reference).rotation_deg
    assert worst_case(case.purse, flipped).rotation_deg == pytest.approx(usual, rel=0.05)


def empty_purse(case):
    centres = case.purse.sets.centres.copy()
    centres[0] += 40
    return Purse(case.purse.model_points, K, KeypointSets(centres, case.purse.sets.shapes))


@pytest.mark.parametrize("solver", [worst_case, worst_case_sdp])
def test_empty_and_unbounded_sets_get_infinite_limits(solver):
    case = make_case(0, pixels=2)
    points, sets = case.purse.model_points, case.purse.sets
    for status, purse in [
        ("empty", empty_purse(case)),
        ("unbounded", Purse(points, K, KeypointSets(sets.centres, sets.shapes / 1e4))),
        ("unbounded", Purse(points, K, KeypointSets(sets.centres, sets.shapes * 0))),
    ]:
        bound = solver(purse, case.reference)
        assert (bound.status, bound.rotation_deg, bound.translation_mm) == (status, np.inf, np.inf)


def test_an_empty_set_never_gets_finite_limits_by_stopping_early():
    case = make_case(0, pixels=2)
    for steps in (1, 30, 300, 1000):
        bound = worst_case(empty_purse(case), case.reference, max_steps=steps)
        assert bound.status in ("empty", "undecided")
        assert bound.rotation_deg == bound.translation_mm == np.inf


def test_sets_are_unbounded_exactly_when_they_share_a_pixel():
    angles = np.radians([0, 120, 240])
    corners = np.c_[np.cos(angles), np.sin(angles)]
    reference = Pose.shift(np.array([0, 0, 900.0]))
    for radius, status in [(29.9, "ok"), (30.1, "unbounded")]:
        sets = KeypointSets(K[:2, 2] + 30 * corners, np.tile(np.eye(2) / radius**2, (3, 1, 1)))
        assert worst_case(Purse(np.c_[50 * corners, np.zeros(3)], K, sets), reference).status == status


def test_a_keypoint_that_was_not_found_constrains_nothing():
    case = make_case(0)
    points, sets = case.purse.model_points, case.purse.sets
    missing = Purse(points, K, KeypointSets(sets.centres, sets.shapes * (np.arange(9) > 0)[:, None, None]))
    left_out = Purse(points[1:], K, KeypointSets(sets.centres[1:], sets.shapes[1:]))
    first, second = (worst_case(purse, case.reference, gap=0.005) for purse in (missing, left_out))
    assert first.rotation_deg == pytest.approx(second.rotation_deg, rel=0.006)
    assert first.translation_mm == pytest.approx(second.translation_mm, rel=0.006)


@pytest.mark.parametrize(
    "settings",
    [
        {"pixels": 12, "extent": (80, 60, 0), "origin": (400, -250, 100)},
        pytest.param(
            {"pixels": 4, "aspect": 20, "symmetries": turns_about_z(3), "point": (40, 0, 20)},
            marks=pytest.mark.slow,
        ),
    ],
    ids=["wide, flat and off-centre", "thin and symmetric"],
)
def test_the_sdp_holds_and_agrees_with_branch_and_bound(settings):
    case = make_case(0, count=5, **settings)
    case = replace(case, reference=case.reference @ Pose.from_matrix(case.purse.symmetries.transforms[-1]))
    exact = worst_case_sdp(case.purse, case.reference, case.point)
    assert exact.status == "ok"
    assert (share_of_limits(case, extreme_poses(case), exact) <= 1).all()
    assert max(exact.rotation_gap, exact.translation_gap) < 0.005
    fast = worst_case(case.purse, case.reference, case.point)
    assert 0.999 < fast.rotation_deg / exact.rotation_deg < 1.05
    assert 0.999 < fast.translation_mm / exact.translation_mm < 1.05


def test_a_failed_sdp_gives_no_number():
    case = make_case(0, count=4)
    bound = worst_case_sdp(case.purse, case.reference, max_iterations=1)
    assert (bound.status, bound.rotation_deg, bound.translation_mm) == ("solver_failed", np.inf, np.inf)


def test_bad_input_is_refused():
    case = make_case(0)
    with pytest.raises(InputError, match="not a rotation"):
        worst_case(case.purse, Pose(np.diag([1.0, 1, -1]), case.reference.t))
    with pytest.raises(InputError, match="point holds NaN"):
        worst_case(case.purse, case.reference, [0, np.nan, 0])
    with pytest.raises(InputError, match="gap"):
        worst_case(case.purse, case.reference, gap=-0.1)
