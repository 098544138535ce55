"""One pose from several views: the API, the workflow, and the file of camera poses."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import SMALL_RUN, run_workflow
from scipy.spatial.transform import Rotation

from surepose import Calibration, Camera, Estimator, InputError, Pose, load_photo
from surepose.geometry.crops import box_around
from surepose.geometry.poses import project
from surepose.io.bop.labels import LabelPrecision
from surepose.io.bop.truth import read_truth
from surepose.io.cameras.view_groups import grouped
from surepose.io.listing import list_dataset
from surepose.io.tables import pose_from_cells
from surepose.render.raster import draw
from surepose.render.synthetic.scenes import SIZE, K
from surepose.render.synthetic.shapes import PARTS
from surepose.settings.datasets import OwnDataset

IN_WORLD = Pose(Rotation.from_rotvec([0.9, 0.5, -0.3]).as_matrix(), np.array([400.0, -200, 50]))


def camera_at(degrees):
    """From its frame to the world's."""
    R = Rotation.from_euler("y", degrees, degrees=True).as_matrix()
    return Pose(R, IN_WORLD.t - R @ [30, -20, 750])


@pytest.fixture(scope="module")
def pair():
    """Two photos of the carton, their cameras' poses, and their boxes."""
    mesh, cameras = PARTS["carton"]()[0], [camera_at(0), camera_at(45)]
    poses = [camera.inverse @ IN_WORLD for camera in cameras]
    photos = [load_photo(draw(mesh, pose, K, SIZE).shaded(), Camera(K)) for pose in poses]
    return photos, cameras, [box_around(project(pose.apply(mesh.hull), K)) for pose in poses]


def carton_under(small_run, path, **changes):
    calibration = Calibration.load(small_run / "results/small/calibration.json")
    (replace(calibration, signals=[], objects={"1": replace(calibration.objects["1"], **changes)})).save(path)
    return Estimator(small_run / "scenes/models/obj_000001.ply", "mm", calibration=path, confidence=None)


def test_two_views_fix_the_depth_but_need_their_own_calibration(small_run, pair, tmp_path):
    photos, cameras, boxes = pair
    estimator = carton_under(small_run, tmp_path / "one_view.json")
    (joint,) = estimator.estimate_views(photos, cameras, boxes, epsilon=0.4)
    assert np.linalg.norm(joint.robot_pose.t - IN_WORLD.t) < 0.5
    assert (cameras[0] @ joint.pose).t == pytest.approx(joint.robot_pose.t)
    assert joint.status == "not_calibrated" and joint.bound is None and "2 views" in joint.message

    inverted = estimator.estimate_views(photos, [camera.inverse for camera in cameras], boxes)
    assert [each.status for each in inverted] == ["views_disagree"]
    with pytest.raises(InputError, match="2 photos came with 1 camera poses"):
        estimator.estimate_views(photos, cameras[:1])


def test_bounds_widen_with_the_labels_error_and_with_strain_between_views(small_run, pair, tmp_path):
    photos, cameras, boxes = pair
    scores = {"pose from 2 views": [1.0] * 9}
    exact = carton_under(small_run, tmp_path / "exact.json", scores=scores)
    board = carton_under(
        small_run, tmp_path / "board.json", scores=scores, labels=LabelPrecision("board", 1, 2)
    )
    (tight,), (wide,) = (each.estimate_views(photos, cameras, boxes) for each in (exact, board))
    assert wide.bound.calibrated_on == "board" and "Calibrated on the board" in wide.message
    assert wide.bound.rotation_deg == pytest.approx(tight.bound.rotation_deg + 1)
    assert wide.bound.depth_mm == pytest.approx(tight.bound.depth_mm + 2)
    assert wide.bound.surface_mm == pytest.approx(tight.bound.surface_mm + 2 + np.radians(83), abs=0.01)
    (strained,) = exact.estimate_views(
        photos, [cameras[0], Pose.shift(np.array([0, 2, 0])) @ cameras[1]], boxes
    )
    assert strained.bound.translation_mm > 2 * tight.bound.translation_mm


def test_the_workflow_splits_calibrates_and_bounds_whole_groups(run_copy):
    """The pulley's frame is taken for the world's, so it stands still while the cartons fly about."""
    scene = run_copy / "scenes/test/000001"
    cameras = json.loads((scene / "scene_camera.json").read_text())
    for (_, im_id), instances in read_truth({1: scene}).items():
        pose = instances[1].pose
        cameras[str(im_id)] |= {"cam_R_w2c": pose.R.ravel().tolist(), "cam_t_w2c": pose.t.tolist()}
    (scene / "scene_camera.json").write_text(json.dumps(cameras))
    config = SMALL_RUN | {
        "dataset": {"bop": "scenes", "views": {"count": 2}},
        "methods": ["pose"],
        "confidence": "none",
    }
    run_workflow(run_copy, config | {"split": {"seed": 2}}, "views")

    results = run_copy / "results/small"
    roles, rows = pd.read_csv(results / "split.csv").role.to_numpy(), pd.read_csv(results / "views.csv")
    assert (roles[::2] == roles[1::2]).all() and len(set(roles)) == 2
    assert set(rows.status[rows.obj_id == 1]) == {"views_disagree"}
    pulley = rows.query("obj_id == 2 and epsilon == 0.4")
    calibrating, bounded = pulley[pulley.status == "calibrates"], pulley[pulley.status == "ok"]
    assert set(roles[calibrating.im_id]) == {"calibration"} and set(roles[bounded.im_id]) == {"test"}
    scores = Calibration.load(results / "calibration.json").objects["2"].scores
    assert len(scores["pose from 2 views"]) == len(calibrating) < len(scores["pose"])
    for row in bounded.itertuples():
        assert np.linalg.norm(pose_from_cells(row.R, row.t).t) == pytest.approx(
            row.true_translation_mm, abs=1e-6
        )
    assert bounded.true_translation_mm.median() < 2 and bounded.covered.notna().all()


def test_groups_are_made_from_the_cameras_alone():
    cameras = [camera_at(degrees) for degrees in (0, 10, 44, 57, 150)]
    assert grouped(cameras, 2, None) == [[0, 1], [2, 3]]
    assert grouped(cameras, 2, 45) == [[0, 2], [1, 3]]
    assert grouped(cameras, 3, 45) == []


STILL = "{quaternion_xyzw: [0, 0, 0, 1], position_m: [0.5, 0, 0]}"


def listed(folder, text):
    for name in ("a.jpg", "b.jpg", "part.stl", "camera.yaml", "other.yaml"):
        (folder / name).write_text(name)
    (folder / "views.yaml").write_text(text)
    files = {"meshes": ".", "images": ".", "camera": "camera.yaml", "views": "views.yaml"}
    return list_dataset(OwnDataset(**{key: str(folder / name) for key, name in files.items()}))


def test_a_file_of_views_gives_each_photo_its_pose_and_camera(tmp_path):
    dataset = listed(tmp_path, f"first:\n  b.jpg: {STILL}\n  a.jpg: {STILL[:-1]}, camera: other.yaml}}\n")
    (group,) = dataset.groups
    assert [photo["im_id"] for photo in group["photos"]] == [1, 0]
    assert group["camera_poses"][0][0] == [1, 0, 0, 500]
    assert [photo["camera"]["file"] for photo in dataset.photos] == [
        str(tmp_path / name) for name in ("other.yaml", "camera.yaml")
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"a.jpg: {STILL}\nb.jpg: {STILL}", "`a.jpg` is not a group"),
        (f"g: {{a.jpg: {STILL}}}", "at least two photos"),
        (f"g: {{a.jpg: {STILL}, c.jpg: {STILL}}}", "c.jpg is not in"),
        (f"g: {{a.jpg: {STILL}, b.jpg: {STILL}}}\nh: {{a.jpg: {STILL}, b.jpg: {STILL}}}", "in two groups"),
        (
            f"g: {{a.jpg: {STILL}, b.jpg: {{quaternion_xyzw: [0, 0, 0, 1], t: [1, 2, 3]}}}}",
            "b.jpg: has no position",
        ),
    ],
)
def test_a_faulty_file_of_views_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        listed(tmp_path, text)
