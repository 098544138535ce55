"""Occlusion-LINEMOD's can and driller, with an eighth of the templates. The floors are under what the
default settings reach, and are there to catch a collapse that made-up scenes would not show."""

import json
import shutil

import numpy as np
import pytest
from conftest import FEW_TEMPLATES, SHARED, needs_real_data

from surepose import Calibration, Estimator, InputError, LabelledPhoto, load_photo
from surepose.cli import main
from surepose.evaluation.errors import pose_errors
from surepose.io.bop.detections import read_detections
from surepose.io.bop.truth import read_truth
from surepose.uncertainty.pose_bound import twin_errors

pytestmark = needs_real_data
LMO, FAULTS = SHARED / "lmo", SHARED.parent / "faults" / "poses"
SCENE = LMO / "test" / "000002"
CAN, DRILLER = 5, 8
WRONG_PX = 25


def photo(im_id, camera=LMO / "camera.json"):
    return load_photo(next(SCENE.glob(f"rgb/{im_id:06d}.*")), camera)


def estimator_of(*obj_ids, **settings):
    meshes = [{"mesh": LMO / f"models/obj_{obj_id:06d}.ply", "name": obj_id} for obj_id in obj_ids]
    return Estimator(meshes, "mm", **FEW_TEMPLATES | settings)


@pytest.fixture(scope="module")
def truth():
    """By photo and part, for the half of the photos that nothing was fitted to."""
    labels = read_truth({2: SCENE})
    im_ids = sorted(int(path.stem) for path in SCENE.glob("rgb/*"))[1::2]
    return {im_id: {str(each.obj_id): each for each in labels[2, im_id]} for im_id in im_ids}


@pytest.fixture(scope="module")
def boxes():
    found = read_detections(SHARED / "detections" / "yolox_lmo-test.json")
    return lambda im_id: next(each.box for each in found[2, im_id] if each.obj_id == CAN)


@pytest.fixture(scope="module")
def calibration(truth, boxes):
    labelled = (
        LabelledPhoto(photo(im_id), {"5": [truth[im_id]["5"].rigid_pose]}, {"5": boxes(im_id)})
        for im_id in list(truth)[::3]
    )
    return Calibration.fit(estimator_of(CAN), labelled)


def is_right(estimator, found, label):
    part, K = estimator.parts[found.part], photo(3).camera.K
    return pose_errors(found.pose, label.pose, part.hull + part.centre, part.symmetries, K).mspd_px < WRONG_PX


def test_poses_from_a_detectors_boxes_are_right_and_their_bounds_hold(truth, boxes, calibration):
    estimator, im_ids = estimator_of(CAN, calibration=calibration, epsilon=0.2), list(truth)[1::3]
    found = [(estimator.estimate(photo(im_id), boxes(im_id))[0], truth[im_id]["5"]) for im_id in im_ids]
    bounded, part = [(each, label) for each, label in found if each.status == "ok"], estimator.part
    right = [is_right(estimator, each, label) for each, label in bounded]
    assert sum(right) >= 0.75 * len(im_ids) and len(right) - sum(right) <= 1
    held = [
        each.bound.holds(twin_errors(part, *map(part.from_file_frame, (each.pose, label.rigid_pose))))
        for each, label in bounded
    ]
    assert np.mean(held) >= 0.75 and np.median([each.bound.rotation_deg for each, _ in bounded]) < 25


def test_a_search_finds_most_parts_and_seldom_a_wrong_pose(truth):
    estimator, im_ids = estimator_of(CAN, DRILLER), list(truth)[5::25]
    right = [
        is_right(estimator, each, truth[im_id][each.part])
        for im_id in im_ids
        for each in estimator.estimate(photo(im_id))
        if each.status == "ok"
    ]
    assert sum(right) >= 0.5 * 2 * len(im_ids) and len(right) - sum(right) <= 1


def test_a_speck_in_a_mask_changes_nothing():
    estimator = estimator_of(DRILLER)
    clean, speck = (
        estimator.estimate(photo(8), mask=FAULTS / f"mask_{name}.png")[0] for name in ("clean", "speck")
    )
    assert speck.status == "ok" and np.array_equal(speck.pose.matrix, clean.pose.matrix)
    assert speck.pose.t == pytest.approx([-72, 23, 1015], abs=25)


def test_a_pose_from_a_wrong_box_is_declined_and_kept():
    (corners,) = estimator_of(DRILLER).estimate(photo(8), (245, 186, 323, 303))
    assert corners.status == "declined" and corners.pose and "two corners" in corners.message
    black = load_photo(np.zeros((480, 640, 3), np.uint8), LMO / "camera.json")
    for shown in (photo(3), black):
        (found,) = estimator_of(CAN).estimate(shown, (20, 380, 90, 90))
        assert found.status == "declined" and found.pose and "corners" not in found.message


def test_a_calibration_refuses_another_focal_length(calibration, boxes):
    K = photo(3).camera.K.copy()
    K[0, 0] = K[1, 1] = 620
    with pytest.raises(InputError, match=r"fx was 572\.411 and is now 620"):
        estimator_of(CAN, calibration=calibration).estimate(photo(3, K), boxes(3))


def test_labels_in_metres_are_named_and_calibrate_nothing(tmp_path, capsys):
    scene = tmp_path / "test" / "000002"
    (scene / "rgb").mkdir(parents=True)
    (tmp_path / "models").symlink_to(LMO / "models")
    for path in [*sorted(SCENE.glob("rgb/*"))[:3], *SCENE.glob("scene_[cg]*.json")]:
        shutil.copyfile(path, scene / path.relative_to(SCENE))
    labels = json.loads((scene / "scene_gt.json").read_text())
    for label in (label for own in labels.values() for label in own):
        label["cam_t_m2c"] = [value / 1000 for value in label["cam_t_m2c"]]
    (scene / "scene_gt.json").write_text(json.dumps(labels))
    (tmp_path / "config.yaml").write_text(
        json.dumps(FEW_TEMPLATES | {"dataset": {"bop": ".", "only": [CAN]}})
    )
    assert main(["calibrate", str(tmp_path), "--out", str(tmp_path / "c.json"), "--boxes", "gt"]) == 1
    assert "a unit is wrong" in capsys.readouterr().out and not (tmp_path / "c.json").exists()
