"""Thin, plain and shiny parts that once gave wrong poses with the status ok, under the default settings.

Each mesh takes minutes to prepare, so these are slow. test_verification.py has quick cases of each kind.
"""

import json

import numpy as np
import pytest
from conftest import SHARED, needs_real_data
from scipy.spatial.transform import Rotation

from surepose import Estimator, Pose, load_photo
from surepose.cli import main
from surepose.geometry.crops import box_around
from surepose.geometry.poses import angle_between
from surepose.uncertainty.pose_bound import twin_errors

pytestmark = [needs_real_data, pytest.mark.slow]
LMO, STEEL, FAULTS = SHARED / "lmo", SHARED / "steel", SHARED.parent / "faults" / "poses"
CAMERA, BRACKET = STEEL / "camera.yaml", STEEL / "bracket_A.stl"


def true_poses(folder):
    """By photo: each part's name and its pose."""
    return {
        photo: [(each["part"], Pose.from_matrix(np.array(each["matrix_mm"]))) for each in truth["parts"]]
        for photo, truth in json.loads((STEEL / f"{folder}_truth.json").read_text()).items()
    }


def errors(estimator, found, truth):
    part = estimator.parts[found.part]
    return twin_errors(part, part.from_file_frame(found.pose), part.from_file_frame(truth))


def test_an_absent_bracket_is_not_found_on_a_marker_board():
    photo = load_photo(next(LMO.glob("test/000002/rgb/000969.*")), LMO / "camera.json")
    assert [each.status for each in Estimator(FAULTS / "absent_bracket.stl", "mm").estimate(photo)] == [
        "not_found"
    ]


def test_a_hex_key_is_right_or_not_ok():
    photo = load_photo(FAULTS / "hex_key.png", LMO / "camera.json")
    (found,) = Estimator(FAULTS / "hex_key.stl", "mm").estimate(photo, (313, 149, 64, 159))
    off = angle_between(found.pose.R, Rotation.from_quat([0.038, 0.381, -0.758, 0.528]).as_matrix())
    assert found.status != "ok" or (off < 10 and np.linalg.norm(found.pose.t - [10, 0, 250]) < 15)


@pytest.mark.parametrize("names", [["bracket_A"], ["bracket_A", "bracket_B", "nut_M20"]])
def test_look_alikes_are_each_found_once_as_themselves(names):
    estimator = Estimator([STEEL / f"{name}.stl" for name in names], "mm")
    for photo, truths in true_poses("three").items():
        found = [
            e for e in estimator.estimate(load_photo(STEEL / "three" / photo, CAMERA)) if e.status == "ok"
        ]
        assert sorted(each.part for each in found) == sorted(name for name, _ in truths if name in names)
        for each in found:
            assert (
                min(errors(estimator, each, pose)[:, 4].min() for name, pose in truths if name == each.part)
                < 10
            )


@pytest.mark.parametrize("boxes", ["detect", "gt"])
def test_a_calibration_from_the_board_gives_no_useless_bound_on_the_table(boxes, tmp_path):
    labelled, made = SHARED.parent / "released" / "d269ca6" / "labelled", tmp_path / "calibration.json"
    assert main(["calibrate", str(labelled), "--out", str(made), "--boxes", boxes]) == 0
    estimator, held = Estimator(BRACKET, "mm", calibration=made, epsilon=0.2), []
    for photo, ((_, truth),) in true_poses("table").items():
        shown = load_photo(STEEL / "table" / photo, CAMERA)
        box = box_around(
            shown.camera.pixels(estimator.part.from_file_frame(truth).apply(estimator.part.hull))
        )
        for found in estimator.estimate(shown, box if boxes == "gt" else None):
            assert found.status != "drifted"
            if found.status == "ok":
                assert found.bound.rotation_deg < 20 and found.bound.translation_mm < 30
                held.append(found.bound.holds(errors(estimator, found, truth)))
    assert sum(held) >= 0.7 * (16 if boxes == "gt" else len(held))
    assert estimator.drift() is None
