"""The `pose` method and the matching that calibration uses, on simulated errors."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Pose
from surepose.mesh.part import Part
from surepose.render.synthetic.shapes import PARTS
from surepose.uncertainty.bounds import bound, match_to_truth, score
from surepose.uncertainty.conformal import quantile
from surepose.uncertainty.observation import Observation
from surepose.uncertainty.pose_bound import twin_errors

SPREADS = np.array([0.01, 0.01, 0.005, 0.5, 0.5, 4])


def part_named(name, point=(0, 0, 0)):
    mesh, symmetries = PARTS[name]()
    near, point = np.zeros((0, 4, 4)), np.array(point, float)
    return Part("", mesh, mesh, "", "", np.zeros(3), mesh.hull, symmetries, near, "", point)


def simulated(part, rng):
    """An observation with heavy-tailed errors, and a twin of its truth."""
    truth = Pose(
        Rotation.random(random_state=rng).as_matrix(), rng.uniform([-200, -150, 500], [200, 150, 1200])
    )
    log_flow_scale = rng.normal(-1, 0.5)
    error = rng.standard_t(3, 6) * SPREADS * np.exp(log_flow_scale)
    pose = Pose(Rotation.from_rotvec(error[:3]).as_matrix() @ truth.R, truth.t + error[3:])
    twin = truth @ Pose.from_matrix(rng.choice(part.symmetries.transforms))
    return Observation(
        pose, 1.0, np.diag(SPREADS**2) * np.exp(2 * log_flow_scale), log_flow_scale, np.eye(3)
    ), twin


@pytest.mark.parametrize(
    ("name", "point"), [("bracket", (0, 0, 0)), ("bracket", (300, 0, 50)), ("flange", (37, 37, 0))]
)
def test_all_limits_hold_together_as_often_as_promised(name, point):
    part, rng = part_named(name, point), np.random.default_rng(0)
    cases = [simulated(part, rng) for _ in range(600)]
    scores = np.array([score(part, seen, "pose", truth) for seen, truth in cases])
    held = []
    for index, (seen, truth) in enumerate(cases * 2):
        others = rng.choice(np.delete(scores, index % 600), 19, replace=False)
        held.append(
            bound(part, seen, "pose", quantile(others, 0.1), 0.1).holds(twin_errors(part, seen.pose, truth))
        )
    assert 0.87 < np.mean(held) < 0.93


@pytest.mark.parametrize("name", ["clamp", "pulley"])
def test_the_surface_error_is_that_of_the_farthest_moved_vertex(name):
    part, rng = part_named(name), np.random.default_rng(1)
    for seen, truth in (simulated(part, rng) for _ in range(5)):
        errors = twin_errors(part, seen.pose, truth)
        moved = np.linalg.norm(seen.pose.apply(part.mesh.vertices) - truth.apply(part.mesh.vertices), axis=1)
        assert errors[0, 4] == pytest.approx(moved.max())
        assert np.hypot(errors[:, 2], errors[:, 3]) == pytest.approx(errors[:, 1])
        assert errors[:, 0].min() < 10


def test_a_second_detection_of_one_instance_is_false():
    part, rng = part_named("bracket"), np.random.default_rng(2)
    (seen, truth), (other, other_truth) = simulated(part, rng), simulated(part, rng)
    double = replace(seen, score=0.6)
    assert match_to_truth(part, [double, other, seen], [other_truth, truth]) == [None, other_truth, truth]
    assert score(part, double, "pose", None) == np.inf


def test_a_detection_far_from_its_label_is_false_and_leaves_it_to_a_near_one():
    part, rng = part_named("bracket"), np.random.default_rng(3)
    seen, truth = simulated(part, rng)
    elsewhere = replace(seen, pose=Pose.shift(np.array([150.0, 0, 0])) @ seen.pose, score=2.0)
    flipped = replace(seen, pose=seen.pose @ Pose(np.diag([1.0, -1, -1]), np.zeros(3)))
    assert match_to_truth(part, [elsewhere, flipped], [truth]) == [None, truth]
