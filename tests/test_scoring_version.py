"""Stored calibrations stay valid only while the scores do. If a value here has to change, raise
SCORING_VERSION with it, and say in the changelog that users must calibrate again."""

import json
from pathlib import Path

import numpy as np
import pytest
from drawn import made_up_part, photo_of
from scipy.spatial.transform import Rotation

from surepose.calibration.file import read_calibration, write_calibration
from surepose.calibration.fingerprint import SCORING_VERSION
from surepose.geometry.poses import Pose, unit
from surepose.pose.multiview.joint import joint_fits
from surepose.pose.multiview.view import View
from surepose.pose.presets import PRESETS, Preset
from surepose.pose.refinement.heatmaps import keypoints_of, spread_keypoints
from surepose.pose.refinement.hypotheses import HypothesisRefiner
from surepose.pose.scene.plane import Plane
from surepose.pose.verification.found import MIN_EVIDENCE, evidence
from surepose.render.synthetic.scenes import K
from surepose.uncertainty.bounds import METHODS, score

STORED = Path(__file__).parent / "stored" / "calibration_1.json"


def test_the_scores_are_those_of_this_version():
    part = made_up_part("clamp")
    shown = Pose(Rotation.from_rotvec([2.0, 0.6, -0.4]).as_matrix(), np.array([60.0, -40, 700]))
    photo = photo_of([(part, shown)])
    fit = HypothesisRefiner(photo, part).best_fit([shown], PRESETS["default"])
    points = spread_keypoints(part, 9)
    seen = fit.observed(K, points, keypoints_of(part, fit, points, K))
    # A label this far off makes the scores insensitive to the precision that the network runs in.
    label = Pose(Rotation.from_rotvec([0.3, 0, 0]).as_matrix() @ shown.R, shown.t + np.array([10, 0, 80]))
    scores = [score(part, seen, method, label) for method in METHODS]
    on_table = Plane(unit(np.array([0, -1.0, -1])), shown.t + np.array([0, 32, 32])).settled(part.mesh, fit)
    assert SCORING_VERSION == 3
    assert scores == pytest.approx([22.84, 8.82, 939], rel=0.08)
    assert score(part, on_table.observed(K), "pose", label) == pytest.approx(23.6, rel=0.08)
    assert fit.suspicion == pytest.approx(-3.18, abs=0.1)
    assert evidence(photo, part, fit) - MIN_EVIDENCE == pytest.approx(0.86, abs=0.1)
    assert PRESETS["default"] == PRESETS["trained"] == Preset(8, 4, (4, 3, 2), 10)
    assert PRESETS["fast"] == Preset(2, 1, (1, 1))


def test_the_joint_scores_are_those_of_this_version():
    part, shown = made_up_part("clamp"), Pose(Rotation.from_rotvec([2.0, 0.6, -0.4]).as_matrix(), np.zeros(3))
    turns = Rotation.from_rotvec([[0, 0, 0], [0, 0.8, 0]]).as_matrix()
    cameras = [Pose(R, -R @ [30.0, -20, 700]) for R in turns]
    views = [View(photo_of([(part, camera.inverse @ shown)]), camera) for camera in cameras]
    (joint,) = joint_fits(views, part, [[view.sees(shown)] for view in views])
    label = views[0].sees(Pose.shift(np.array([5, 0, 0])) @ shown)
    assert score(part, joint.observed(views), "pose", label) == pytest.approx(31.8, rel=0.15)


def test_a_stored_calibration_opens_whole(tmp_path):
    calibration = read_calibration(STORED)
    assert calibration.objects["2"].scores["pose"][-1] == np.inf
    write_calibration(tmp_path / "again.json", calibration)
    stored, again = (json.loads(path.read_text()) for path in (STORED, tmp_path / "again.json"))
    added = dict.fromkeys(("labels", "together", "trained"))
    stored["objects"] = {obj_id: entry | added for obj_id, entry in stored["objects"].items()}
    assert again == stored | {"version": 2, "signals": [], "company": []}
