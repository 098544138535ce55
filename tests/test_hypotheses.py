"""Choosing among hypotheses, and the edges' last correction."""

import numpy as np
import pytest
from drawn import made_up_part, photo_of
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Pose, angle_between
from surepose.pose.presets import PRESETS
from surepose.pose.refinement.align import aligned
from surepose.pose.refinement.hypotheses import HypothesisRefiner

FLIPS = [(1, -1, -1), (-1, 1, -1), (-1, -1, 1)]
TILTED = Pose(Rotation.from_rotvec([0.6, 0.3, 0.4]).as_matrix(), np.array([50.0, -30, 750]))


def nudged(pose):
    return Pose(
        Rotation.from_rotvec([0.08, -0.06, 0.05]).as_matrix() @ pose.R, pose.t + np.array([3, -3, 25])
    )


def best_fit(photo, part, *starts):
    return HypothesisRefiner(photo, part).best_fit(starts, PRESETS["default"])


def test_edges_beat_the_network_on_an_exact_mesh():
    part, errors = made_up_part("bracket"), []
    for seed, R in enumerate(Rotation.random(5, np.random.default_rng(0)).as_matrix()):
        truth = Pose(R, TILTED.t)
        refiner = HypothesisRefiner(photo_of([(part, truth)], seed), part)
        (rough,) = refiner.rounds(refiner.step([nudged(truth)]), (1, 1, 1))
        fine = aligned(refiner.photo, part.mesh, rough)
        errors.append([np.linalg.norm(fit.pose.t - truth.t) for fit in (rough, fine)])
        assert np.trace(fine.covariance) < np.trace(rough.covariance)
    rough, fine = np.mean(errors, 0)
    assert fine < min(1.5, rough / 2)


def test_a_sharper_photo_gives_a_truer_pose():
    part = made_up_part("clamp")
    fit = best_fit(photo_of([(part, TILTED)], zoom=3), part, nudged(TILTED))
    assert np.linalg.norm(fit.pose.t - TILTED.t) < 0.4 and angle_between(fit.pose.R, TILTED.R) < 0.1


@pytest.mark.parametrize("flip", FLIPS)
def test_a_plate_is_flipped_until_its_hole_is_in_place(flip):
    part = made_up_part("plate", FLIPS)
    fit = best_fit(photo_of([(part, TILTED)]), part, Pose(TILTED.R @ np.diag(flip), TILTED.t))
    assert angle_between(fit.pose.R, TILTED.R) < 1 and fit.score > 0.5
