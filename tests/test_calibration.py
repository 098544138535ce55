"""What counts as a sample, and when scores give no bound, on simulated poses."""

import re
from dataclasses import replace

import numpy as np
import pytest
from drawn import made_up_observation, made_up_part
from scipy.spatial.transform import Rotation

from surepose import Camera, Pose
from surepose.calibration.cameras import CameraRecord, changes_from
from surepose.calibration.samples import Samples
from surepose.calibration.thresholds import threshold_of
from surepose.pose.records import Outcome
from surepose.render.synthetic.scenes import K
from surepose.status import Status
from surepose.uncertainty.bounds import score

PART = made_up_part("bracket")


def random_pose(rng):
    return Pose(Rotation.random(None, rng).as_matrix(), rng.uniform([-200, -150, 600], [200, 150, 900]))


def found_at(truth, error):
    turn = Rotation.from_rotvec(0.01 * error[:3]).as_matrix()
    return Outcome(1, Status.OK, observation=made_up_observation(Pose(turn @ truth.R, truth.t + error[3:])))


def sampled(photos):
    """Of (placement, outcomes, truths)."""
    samples = Samples(PART)
    for number, photo in enumerate(photos):
        samples.add(str(number), *photo)
    return samples


def threshold(samples, epsilon=0.1, confidence=0.9):
    return threshold_of(PART, samples.scores["pose"], samples.details, "pose", epsilon, confidence)


def singles(rng, count, placement="1", size=1.0):
    truths = [random_pose(rng) for _ in range(count)]
    return [(placement, [found_at(truth, size * rng.normal(size=6))], [truth]) for truth in truths]


def test_the_default_needs_22_views_and_holds_for_nine_calibrations_in_ten():
    rng = np.random.default_rng(0)
    assert "21 calibration samples were given" in threshold(sampled(singles(rng, 21))).message
    scores = np.array(
        [score(PART, found[0].observation, "pose", true[0]) for _, found, true in singles(rng, 2000)]
    )
    details = sampled([]).details
    for count in (22, 45):
        limits = [
            threshold_of(PART, rng.choice(scores, count), details, "pose", 0.1, 0.9) for _ in range(400)
        ]
        assert 0.86 < np.mean([(scores <= limit.value).mean() >= 0.9 for limit in limits]) < 0.99


def test_copies_in_one_photo_and_frames_from_one_place_count_once():
    rng = np.random.default_rng(1)
    truths = [Pose(np.eye(3), np.array([200.0 * n, 0, 2000])) for n in range(9)]
    heap = "1", [found_at(truth, rng.normal(size=6)) for truth in truths], truths
    one_taken = "1", heap[1][1:], truths[1:]
    ((_, _, (still,)),) = singles(rng, 1)
    shaken = [found_at(still, 0.3 * rng.normal(size=6)).observation.pose for _ in range(40)]
    frames = [("1", [found_at(pose, rng.normal(size=6))], [pose]) for pose in shaken]
    samples = sampled([heap, one_taken, *frames])
    assert len(samples.scores["pose"]) == 2 and samples.accepted == 57
    assert threshold(samples).status == "too_few_samples" and "distinct views" in threshold(samples).message


def test_a_placement_that_the_others_do_not_cover_is_covered_on_its_own():
    rng = np.random.default_rng(2)
    alike = [photo for name in "abcd" for photo in singles(rng, 50, name)]
    assert not threshold(sampled(alike)).message
    samples = sampled(alike + singles(rng, 10, "on edge", size=4))
    found, own = threshold(samples), samples.details.placements["on edge"]["pose"]
    assert "Placement on edge" in found.message and np.mean(np.array(own) <= found.value) >= 0.9


def test_false_and_wild_samples_give_no_bound_and_name_their_likely_cause():
    rng = np.random.default_rng(3)
    photos = singles(rng, 30)
    in_metres = [(name, found, [Pose(true.R, true.t / 1000)]) for name, found, (true,) in photos]
    beside = Pose.shift(np.array([400.0, 0, 0]))
    unlabelled = [
        (name, [*found, found_at(beside @ true[0], np.zeros(6))], true) for name, found, true in photos
    ]
    half_turn = Pose(np.diag([1.0, -1, -1]), np.zeros(3))
    flipped = [(name, found, [true @ half_turn]) for name, found, (true,) in photos[:3]] + photos[3:]
    causes = {
        "0.001 times as far.*unit": in_metres,
        "copies that have no label": unlabelled,
        "180 deg": flipped,
    }
    for cause, labelled in causes.items():
        found = threshold(sampled(labelled))
        assert found.status == "unbounded" and re.search(cause, found.message), found.message
    assert threshold(sampled(photos)).status == "ok"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"K": K * [[1.004], [1], [1]]}, None),
        ({"K": K * [[1.024], [1], [1]]}, None),
        ({"K": K * [[1.03], [1], [1]]}, "fx was 620 to 632.4 and is now 638.6"),
        ({"K": K + np.array([[0, 0, 0], [0, 0, 5], [0, 0, 0]])}, "cy was 243.6"),
        ({"distortion": np.zeros(5)}, None),
        ({"distortion": np.array([-0.1, 0, 0, 0])}, "lens"),
        ({"distortion": np.zeros(4), "fisheye": True}, "lens"),
    ],
)
def test_a_camera_outside_the_calibrations_range_is_named(change, named):
    image = np.zeros((480, 640, 3))
    known = [CameraRecord.of(Camera(K * [[scale], [1], [1]]), image) for scale in (1, 1.02)]
    changes = changes_from(known, CameraRecord.of(replace(Camera(K), **change), image))
    assert named in changes[0] if named else not changes
    assert "640x480 and are now 640x400" in changes_from(known, CameraRecord.of(Camera(K), image[:400]))[0]
