"""Stored calibrations stay valid only while the scores do. If a value here has to change, raise
SCORING_VERSION with it, and say in the changelog that users must calibrate again."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Photo
from surepose.geometry.part import Part
from surepose.geometry.poses import Pose
from surepose.io.calibration_file import read_calibration, write_calibration
from surepose.pose.fingerprint import SCORING_VERSION
from surepose.pose.found import MIN_EVIDENCE, evidence
from surepose.pose.heatmaps import keypoints_of, spread_keypoints
from surepose.pose.presets import PRESETS, Preset
from surepose.pose.tournament import best_fit
from surepose.render.raster import Light, draw
from surepose.render.scenes import SIZE, K
from surepose.render.shapes import PARTS
from surepose.uncertainty.bounds import METHODS, score

STORED = Path(__file__).parent / "stored" / "calibration_1.json"


def test_the_scores_are_those_of_this_version():
    mesh, symmetries = PARTS["clamp"]()
    part = Part("", mesh, "", "", np.zeros(3), mesh.hull, symmetries, np.zeros((0, 4, 4)), "", np.zeros(3))
    shown = Pose(Rotation.from_rotvec([2.0, 0.6, -0.4]).as_matrix(), np.array([60.0, -40, 700]))
    image = draw(mesh, shown, K, SIZE).shaded(Light((0.5, -0.2, -1), 0.3, 0.9))
    photo = Photo((255 * image).astype(np.uint8), Camera(K))
    fit = best_fit(photo, part, [shown], PRESETS["default"])
    points = spread_keypoints(part, 9)
    seen = fit.observed(K, points, keypoints_of(part, fit, points, K))
    # A label this far off makes the scores insensitive to the precision that the network runs in.
    label = Pose(Rotation.from_rotvec([0.3, 0, 0]).as_matrix() @ shown.R, shown.t + np.array([10, 0, 80]))
    scores = [score(part, seen, method, label) for method in METHODS]
    assert SCORING_VERSION == 1
    assert scores == pytest.approx([14.58, 8.89, 952], rel=0.05)
    assert 1 - fit.score == pytest.approx(0.00154, rel=0.15)
    assert evidence(photo, part, fit) - MIN_EVIDENCE == pytest.approx(0.94, abs=0.06)
    assert (PRESETS["default"], PRESETS["fast"]) == (Preset(8, 4, (4, 2, 1, 1)), Preset(3, 1, (1, 1)))


def test_a_stored_calibration_opens_whole(tmp_path):
    calibration = read_calibration(STORED)
    assert calibration.objects["2"].scores["pose"][-1] == np.inf
    write_calibration(tmp_path / "again.json", calibration)
    stored, again = (json.loads(path.read_text()) for path in (STORED, tmp_path / "again.json"))
    assert [entry.pop("labels") for entry in again["objects"].values()] == [None]
    assert again == stored | {"version": 2, "signals": []}
