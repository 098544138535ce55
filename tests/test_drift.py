"""The check that new photos are like the calibration's."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from conftest import SMALL_RUN
from drawn import made_up_part, photo_of
from scipy.spatial.transform import Rotation

from surepose import Calibration, Estimator, Pose, load_photo
from surepose.calibration import drift as checks
from surepose.geometry.crops import Photo
from surepose.io.bop.truth import read_truth
from surepose.io.listing import list_dataset
from surepose.pose.appearance import appearance
from surepose.settings.datasets import BopDataset
from surepose.settings.estimation import BoundSettings
from surepose.stages.bounds import bound_shard
from surepose.stages.drift import check_drift


def test_it_keeps_its_level_over_many_signals_and_finds_a_shift_in_one(monkeypatch):
    monkeypatch.setattr(checks, "SHUFFLES", 99)
    rng = np.random.default_rng(0)

    def photos(count, shift=0.0):
        values = rng.normal(size=(count, 12)).round(1) + shift * (np.arange(12) == 3)
        return [
            {f"signal {n}": value for n, value in enumerate(row) if n < 6 or rng.random() < 0.7}
            for row in values
        ]

    assert sum(bool(checks.drift(photos(15), photos(10))) for _ in range(400)) <= 8
    assert "(signal 3 is lower)" in checks.drift(photos(30), photos(20, -2))
    assert checks.drift(photos(30), []) is None
    assert checks.drift(photos(30), photos(1) * 50) is None


def test_the_signals_follow_the_parts_own_pixels_and_not_its_background():
    part, pose = (
        made_up_part("carton"),
        Pose(Rotation.from_rotvec([0.6, 0.3, 0.4]).as_matrix(), np.array([0, 0, 600.0])),
    )
    photo, elsewhere = (photo_of([(part, pose)], seed) for seed in range(2))
    usual = appearance(photo, part, pose)
    assert appearance(elsewhere, part, pose) == pytest.approx(usual, abs=0.03)
    spoilt = appearance(Photo(cv2.GaussianBlur(photo.image, (0, 0), 1.5) // 2, photo.camera), part, pose)
    assert spoilt["brightness"] < usual["brightness"] - 0.5 and spoilt["sharpness"] < usual["sharpness"] - 0.2


def darker_calibration(small_run, path, darker):
    """As if it had been made on other photos, in which the pulley was darker by that logarithm."""
    calibration = Calibration.load(small_run / "results/small/calibration.json")
    name = "brightness of object 2"
    middle = np.median([each[name] for each in calibration.signals if name in each])
    signals = [{name: middle - darker + offset} for offset in np.linspace(-0.3, 0.3, 25)]
    replace(calibration, photos={}, signals=signals).save(path)
    return path


def through_rules(small_run, calibration, folder, spared=()):
    results = small_run / "results/small"
    objects = list_dataset(BopDataset(bop=str(small_run / "scenes"))).objects
    observations, verdict = results / "work/photos/0000/observations.h5", folder / "drift.json"
    check_drift([observations], calibration, verdict, objects, [], list(spared), None)
    settings = BoundSettings(epsilon=0.4, methods="pose", tolerance=SMALL_RUN["tolerance"])
    bound_shard(
        observations,
        calibration,
        results / "split.csv",
        verdict,
        folder / "rows.csv",
        objects,
        settings,
        True,
        None,
    )
    return json.loads(verdict.read_text())["message"], pd.read_csv(folder / "rows.csv").query("obj_id == 2")


def through_api(small_run, calibration):
    scene = small_run / "scenes/test/000001"
    estimator = Estimator(
        small_run / "scenes/models/obj_000002.ply", "mm", calibration=calibration, epsilon=0.4
    )
    labels = read_truth({1: scene})

    def estimate(im_id):
        photo = load_photo(scene / f"rgb/{im_id:06d}.png", small_run / "scenes/camera.json")
        return estimator.estimate(photo, labels[1, im_id][1].box)[0]

    return estimator, estimate


def test_a_photo_far_from_the_calibrations_is_drifted_through_every_interface(small_run, tmp_path):
    calibration = darker_calibration(small_run, tmp_path / "c.json", 2)
    message, rows = through_rules(small_run, calibration, tmp_path, spared=[1])
    assert message is None and set(rows.status) == {"drifted"}
    assert rows.translation_mm.notna().all() and not rows.within_tolerance.any()
    found = through_api(small_run, calibration)[1](rows.im_id.iloc[0])
    assert (found.status, found.message, found.bound) == ("drifted", rows.message.iloc[0], None)


def test_a_shift_that_only_many_photos_show_is_drift_through_every_interface(small_run, tmp_path):
    calibration = darker_calibration(small_run, tmp_path / "c.json", 0.5)
    message, rows = through_rules(small_run, calibration, tmp_path)
    assert "brightness of object 2 is higher" in message and set(rows.status) == {"drifted"}
    estimator, estimate = through_api(small_run, calibration)
    passed = [im_id for im_id in range(12) if estimate(im_id).status == "ok"]
    assert estimator.drift() == message and estimator.drift() is None
    assert estimate(passed[0]).status == "drifted"
