"""The fitted probability that a pose is right, and the fit itself."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from drawn import made_up_part, photo_of
from scipy.spatial.transform import Rotation

from surepose.geometry.crops import Photo
from surepose.geometry.poses import Pose, angle_between
from surepose.pose.presets import PRESETS
from surepose.pose.refinement.hypotheses import HypothesisRefiner
from surepose.pose.verification.cues import measure_cues
from surepose.pose.verification.verifier import read_verifier, shipped_verifier
from surepose.render.synthetic.shapes import _block, _mesh, _rod
from surepose.training import verifier_fit
from surepose.training.verifier_examples import Table, tabulated
from surepose.training.verifier_renders import absent_examples, steel_examples, varied_examples
from surepose.uncertainty.bounds import expected_errors

POSE = Pose(Rotation.from_rotvec([0.5, 0.3, 0.4]).as_matrix(), np.array([30.0, -20, 600]))
PLATE = _block(130, 85, 5) - _rod(10).translate((40, 20, 0))
HOLE, ELSEWHERE = _rod(8).translate((-25, -10, 0)), _rod(8).translate((-25, 14, 0))
BOSS = _rod(11, 24).translate((-25, -10, -12))


def part_of(solid, flips=()):
    mesh = _mesh(solid)
    return replace(made_up_part("plate", flips), mesh=mesh, low_poly=mesh, hull=mesh.hull)


def best_fit(photo, part, start=POSE):
    return HypothesisRefiner(photo, part).best_fit([start], PRESETS["default"])


@pytest.mark.parametrize("name", ["bracket", "clamp", "flange", "pulley", "carton"])
def test_a_right_pose_is_sure_with_a_corner_hidden(name):
    part, lump = made_up_part(name), part_of(_rod(25, 30))
    photo = photo_of([(part, POSE), (lump, Pose(POSE.R, 0.8 * POSE.t + np.array([45, 25, 0])))])
    assert best_fit(photo, part).score > 0.5


@pytest.mark.parametrize(
    ("shown", "asked"),
    [
        (PLATE, PLATE - HOLE),
        (PLATE - HOLE, PLATE),
        (PLATE - HOLE, PLATE - ELSEWHERE),
        (PLATE, PLATE + BOSS),
        (PLATE + BOSS, PLATE),
    ],
    ids=["hole missing", "hole too many", "hole moved", "boss missing", "boss too many"],
)
def test_a_revision_is_not_taken_for_the_part(shown, asked):
    def at_pose(solid):
        """The plates coincide, though a boss moves the middle of the bounding box."""
        return POSE @ Pose.shift(np.reshape(solid.bounding_box(), (2, 3)).mean(0))

    photo = photo_of([(part_of(shown), at_pose(shown))])
    right, wrong = (best_fit(photo, part_of(solid), at_pose(solid)) for solid in (shown, asked))
    assert wrong.log_flow_scale < 0  # the network alone is fooled
    assert wrong.score < 0.5 < right.score


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_nothing_is_found_on_a_blank_photo(grey):
    blank = photo_of([])
    fit = best_fit(Photo(np.full_like(blank.image, grey), blank.camera), made_up_part("carton"))
    assert fit is None or fit.score < 0.05


def test_a_rod_is_not_found_on_a_line_that_runs_on():
    rod, pose = part_of(_block(120, 6, 6)), Pose(np.eye(3), np.array([0.0, 0, 600]))
    blank = photo_of([])
    line = cv2.rectangle(np.full_like(blank.image, 60), (0, 241), (639, 246), (190, 190, 190), -1)
    fit = best_fit(Photo(cv2.GaussianBlur(line, (0, 0), 0.7), blank.camera), rod, pose)
    assert fit.score < 0.5 < best_fit(photo_of([(rod, POSE)]), rod).score


def test_a_pose_is_not_sure_while_its_flip_looks_the_same():
    part = part_of(_block(100, 70, 30) - _rod(9, 20).translate((25, 12, 15)), [(-1, -1, 1)])
    hidden = best_fit(photo_of([(part, POSE)]), part)
    assert hidden.log_odds > 0 and hidden.score < 0.5
    turned_over = Pose(POSE.R @ np.diag([1.0, -1, -1]), POSE.t)
    in_sight = best_fit(photo_of([(part, turned_over)]), part, turned_over)
    assert in_sight.score > 0.5 and angle_between(in_sight.pose.R, turned_over.R) < 2


def test_the_shipped_verifier_knows_every_cue_and_a_doubtful_pose_expects_larger_errors():
    part = made_up_part("clamp")
    fit = best_fit(photo := photo_of([(part, POSE)]), part)
    assert list(measure_cues(photo, part, fit)) == shipped_verifier().cues
    sure, doubtful = (each.observed(photo.camera.K) for each in (fit, fit.rivalled(fit.log_odds)))
    assert (
        doubtful.score < 0.4 and (expected_errors(part, doubtful) > 1.3 * expected_errors(part, sure)).all()
    )


def test_rendered_examples_are_right_and_wrong():
    table = tabulated(each for make in (varied_examples, steel_examples, absent_examples) for each in make(1))
    right, wrong = verifier_fit.labels_of(table)
    assert np.isfinite(table.cues).all() and right[table.kinds == "near"].any()
    assert wrong[table.kinds == "absent"].all() and table.rivals.any()


def test_a_fit_learns_nothing_of_the_object_left_out(monkeypatch, tmp_path):
    monkeypatch.setattr(verifier_fit, "STEPS", 300)
    cues, obj_ids = np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) % 2 * 7
    is_right = (cues[:, 0] > 0) != (obj_ids == 7)  # that object says the opposite
    misses = np.where(is_right, 0.0, 90)[:, None].repeat(3, 1)
    table = Table(["a", "b"], cues, np.full(2000, "any"), obj_ids, misses, np.zeros((2000, 3), int))
    verifier_fit.fitted_verifier(table, left_out=7).save(tmp_path / "fitted.safetensors")
    right, wrong = read_verifier(tmp_path / "fitted.safetensors").log_odds(np.array([[1, 0], [-1, 0]]))
    assert wrong < -2 and right > 2
