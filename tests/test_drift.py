"""The check that new photos are like the calibration's."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from surepose import Estimator, load_photo
from surepose.calibration.file import read_calibration, write_calibration
from surepose.io.bop.truth import read_truth
from surepose.io.config import defaults
from surepose.io.dataset import list_dataset
from surepose.pose.appearance import image_signals
from surepose.stages.bounds import collect_bounds
from surepose.uncertainty import drift as checks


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


def spoilt(image):
    return cv2.GaussianBlur(image, (0, 0), 1.5) // 3


def spoilt_calibration(small_run, path):
    """As if it had been made on other photos, which were dark and blurred."""
    images = [np.array(Image.open(each)) for each in sorted(small_run.glob("scenes/test/*/rgb/*.png"))]
    calibration = read_calibration(small_run / "results/small/calibration.json")
    assert len(calibration.signals) == len(calibration.photos)
    assert any("doubt about object 2" in each for each in calibration.signals)
    write_calibration(
        path, replace(calibration, photos={}, signals=[image_signals(spoilt(each)) for each in images])
    )
    return path


def test_drifted_rows_lose_the_promise(small_run, tmp_path):
    work, calibration = (
        small_run / "results/small/work/photos/0000",
        spoilt_calibration(small_run, tmp_path / "c.json"),
    )
    objects = list_dataset(defaults({"dataset": {"bop": str(small_run / "scenes")}})["dataset"]).objects
    files = (
        [work / "bounds.csv"],
        [work / "observations.h5"],
        calibration,
        tmp_path / "bounds.csv",
        tmp_path / "d.json",
    )
    before = pd.read_csv(work / "bounds.csv")
    collect_bounds(*files, objects, [], [], None)
    after, promised = pd.read_csv(tmp_path / "bounds.csv"), before.status == "ok"
    assert promised.any() and ((after.status == "drifted") == promised).all()
    assert after.message[promised].str.contains("promise no longer applies.*brightness is higher").all()
    assert not after.within_tolerance.any() and after.translation_mm.equals(before.translation_mm)

    collect_bounds(*files, objects, [], [1], None)
    assert json.loads((tmp_path / "d.json").read_text())["message"] is None


def test_the_estimator_warns_of_one_odd_photo_and_tests_many(small_run, tmp_path):
    calibration, scene = spoilt_calibration(small_run, tmp_path / "c.json"), small_run / "scenes/test/000001"
    estimator = Estimator(small_run / "scenes/models/obj_000002.ply", "mm", calibration=calibration)
    for (_, im_id), instances in list(read_truth({1: scene}).items())[:6]:
        photo = load_photo(scene / f"rgb/{im_id:06d}.png", small_run / "scenes/camera.json")
        (found,) = estimator.estimate(photo, instances[1].box)
    assert "far from the calibration's in" in found.message
    assert "promise no longer applies" in estimator.drift()
    assert estimator.drift() is None
