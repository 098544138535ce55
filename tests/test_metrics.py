import numpy as np
import pytest
from conftest import SHARED, needs_real_data
from scipy.spatial.transform import Rotation

from surepose.commands.score import accuracy_of
from surepose.errors import InputError
from surepose.evaluation.errors import pose_errors
from surepose.evaluation.recall import _match
from surepose.evaluation.summaries import median_over_targets
from surepose.geometry.poses import Pose
from surepose.io.bop.results import read_poses
from surepose.render.synthetic.scenes import K
from surepose.render.synthetic.shapes import PARTS

AHEAD = Pose(Rotation.from_rotvec([0.4, -0.9, 0.3]).as_matrix(), np.array([30.0, -20, 700]))


@needs_real_data
@pytest.mark.parametrize(
    ("peer", "expected"),
    [("megapose", [0.48967, 0.59991, 0.51476, 0.61993]), ("keypoints", [0.58395, 0.79428, 0.68450, 0.82103])],
)
def test_peers_score_as_in_bop_toolkit(peer, expected):
    overall = accuracy_of(SHARED / "peers" / f"{peer}_lmo-test.csv", SHARED / "lmo").iloc[-1]
    assert list(overall[["ar_mssd", "ar_mspd", "projection_5px", "acc15"]]) == pytest.approx(
        expected, abs=1e-5
    )


ROW = "2,3,5,0.5,1 0 0 0 1 0 0 0 1,10 20 900,-1"


@pytest.mark.parametrize(
    "text",
    [
        f"scene_id,im_id,obj_id,score,R,t,time\n{ROW}\n",
        f"\ufeffOur poses\r\n\r\nScene ID;IM_ID;obj_id;Score;r;T;time\r\n{ROW.replace(',', ';')}\r\n;;;\r\n",
        ROW,
    ],
)
def test_results_read_the_same_however_they_were_saved(tmp_path, text):
    (path := tmp_path / "poses.csv").write_bytes(text.encode())
    identity = "1.0 0.0 0.0 0.0 1.0 0.0 0.0 0.0 1.0"
    assert read_poses(path).to_numpy().tolist() == [[2, 3, 5, 0.5, identity, "10.0 20.0 900.0"]]


def test_a_broken_result_is_named_by_its_line(tmp_path):
    (path := tmp_path / "poses.csv").write_text(f"{ROW}\n{ROW.replace('10 20', '10')}")
    with pytest.raises(InputError, match="line 2: `t` must have 3 numbers"):
        read_poses(path)


def test_a_shift_is_every_length_error():
    mesh, symmetries = PARTS["bracket"]()
    errors = pose_errors(Pose(AHEAD.R, AHEAD.t + np.array([3, 0, 4])), AHEAD, mesh.vertices, symmetries, K)
    assert [errors.mssd_mm, errors.add_mm, errors.translation_mm, errors.rotation_deg] == pytest.approx(
        [5, 5, 5, 0]
    )


@pytest.mark.parametrize(
    ("name", "degrees", "expected"),
    [("flange", 90, 0), ("flange", 100, 10), ("pulley", 37, 0), ("plate", 180, 180)],
)
def test_twins_are_no_error(name, degrees, expected):
    mesh, symmetries = PARTS[name]()
    turn = Pose(Rotation.from_euler("z", degrees, degrees=True).as_matrix(), np.zeros(3))
    assert pose_errors(AHEAD @ turn, AHEAD, mesh.vertices, symmetries, K).rotation_deg == pytest.approx(
        expected, abs=0.6
    )


def test_each_target_is_taken_once_and_strictly_below_the_limit():
    errors = np.array([[1.0, 2, 9], [0.5, 9, 9], [9, 9, 3]])
    assert _match(errors, 3).tolist() == [0, -1, -1]


def test_missed_targets_count_as_infinite_bounds():
    assert median_over_targets([1, 2, 3], 5) == 3 and median_over_targets([1, 2], 5) == np.inf
