"""One engine behind the API, the command and the rules, on parts that share a table. No box is given.

Stored calibrations stay valid only while its outputs do. If a pinned value has to change, raise
SCORING_VERSION with it, and say in the changelog that users must calibrate again.
"""

import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import FEW_TEMPLATES, run_workflow
from drawn import made_up_part, on_table, photo_of
from PIL import Image
from scipy.spatial.transform import Rotation

from surepose import Calibration, Estimator, InputError, LabelledPhoto, Pose, load_photo
from surepose.calibration.fingerprint import SCORING_VERSION
from surepose.calibration.teamwork import Teamwork, teamwork_of
from surepose.cli import main
from surepose.geometry.crops import box_around
from surepose.io.bop.truth import read_truth
from surepose.io.tables import pose_from_cells
from surepose.pose.presets import PRESETS, Preset
from surepose.pose.records import Detection
from surepose.render.synthetic.scenes import K
from surepose.settings.estimation import METHODS
from surepose.uncertainty.bounds import score

PINNED_SCORES, PINNED_LOGIT, PINNED_JOINT_SCORE = [20.3, 8.37, 874], 5.5, 29.4
PHOTO = "photos/=première vue.png"
SHOWN = ["carton", "pulley", "carton", "carton"]


@pytest.fixture(scope="module")
def project(small_run, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("my project"), np.random.default_rng(2)
    assert main(["init", str(folder)]) == 0
    for path in small_run.glob("scenes/models/obj*"):
        shutil.copy(path, folder / "meshes")
    for number, name in enumerate(("carton", "pulley"), 1):
        (folder / f"meshes/obj_{number:06d}.ply").rename(folder / f"meshes/{name}.ply")
    placed = [
        (part, on_table(part, place, rng)) for part, place in zip(map(made_up_part, SHOWN), (1, 0, 3, 5))
    ]
    (folder / "photos/broken.jpg").write_text("not a photo")
    (folder / "photos/left out.heic").touch()
    Image.fromarray(photo_of(placed).image).save(folder / PHOTO)
    shutil.copy(small_run / "scenes/camera.json", folder / "camera.yaml")
    return folder, [pose for _, pose in placed]


@pytest.fixture(scope="module")
def estimator(project):
    return Estimator(sorted(project[0].glob("meshes/*.ply")), "mm", methods=list(METHODS), **FEW_TEMPLATES)


@pytest.fixture(scope="module")
def found(project, estimator):
    """In the order of SHOWN."""
    folder, truths = project
    estimates = [e for e in estimator.estimate(load_photo(folder / PHOTO, K)) if e.status == "ok"]
    assert len(estimates) == len(truths)
    return [min(estimates, key=lambda each: np.linalg.norm(each.pose.t - truth.t)) for truth in truths]


def test_the_api_the_command_and_the_rules_agree(project, found, capsys):
    folder, truths = project
    assert [each.part for each in pickle.loads(pickle.dumps(found))] == SHOWN
    assert all(np.linalg.norm(each.pose.t - truth.t) < 6 for each, truth in zip(found, truths))
    expected = sorted((each.part, each.score, *each.pose.matrix.ravel()) for each in found)

    config = yaml.safe_load((folder / "config.yaml").read_text().replace("# units", "units")) | FEW_TEMPLATES
    assert "left out.heic" in run_workflow(folder, config, "poses", "bounds")
    detections, bounds = (
        pd.read_csv(folder / f"results/my_parts/{name}.csv") for name in ("detections", "bounds")
    )
    assert set(zip(detections.photo, detections.status)) == {
        ("'=première vue.png", "ok"),
        ("broken.jpg", "unreadable_photo"),
    }
    assert set(bounds.status) == {"no_calibration", "unreadable_photo"}
    rows = detections.query("status == 'ok'").itertuples()
    by_rules = sorted((row.name, row.score, *pose_from_cells(row.R, row.t).matrix.ravel()) for row in rows)

    words = [
        *sorted(folder.glob("meshes/*.ply")),
        folder / PHOTO,
        "--camera",
        folder / "camera.yaml",
    ]
    assert (
        main(["estimate", *map(str, [*words, "--units", "mm", "--config", folder / "config.yaml", "--json"])])
        == 0
    )
    printed = (each for each in json.loads(capsys.readouterr().out) if each["status"] == "ok")
    by_command = sorted((each["part"], each["score"], *np.ravel(each["matrix_mm"])) for each in printed)
    for others in (by_rules, by_command):
        assert others == [pytest.approx(each, abs=1e-6) for each in expected]


def test_the_table_narrows_the_poses_and_a_part_that_may_not_show_it_changes_nothing(project, estimator):
    folder, truths = project
    photo, hulls = load_photo(folder / PHOTO, K), [estimator.parts[name].hull for name in SHOWN]
    boxes = [box_around(photo.camera.pixels(truth.apply(hull))) for truth, hull in zip(truths, hulls)]
    detections = [Detection(1 + (name == "pulley"), box) for name, box in zip(SHOWN, boxes)]
    engine = estimator.engine
    cartons = replace(engine, parts={1: engine.parts[1]}).estimate(
        photo, [d for d in detections if d.obj_id == 1]
    )
    beside_a_pulley = engine.estimate(photo, detections, table=[1])
    for together, again in zip(cartons.final, beside_a_pulley.final):
        assert np.array_equal(together.observation.pose.matrix, again.observation.pose.matrix)
    variances = [
        sum(np.trace(each.observation.covariance) for each in own) for own in (cartons.alone, cartons.final)
    ]
    assert variances[1] < variances[0]


def test_the_table_is_used_whenever_the_calibrations_parts_are_all_there():
    entries = [{"obj_id": number, "digest": name} for number, name in enumerate("abc")]
    calibration = Calibration({}, {"1": None}, {}, object_set=["a", "b"])
    assert teamwork_of(entries, True, calibration) == Teamwork([0, 1], True)
    fewer = teamwork_of(entries[1:], True, calibration)
    assert (fewer.table, fewer.together) == ([], False) and "has 1 more part" in fewer.note


def test_the_scores_are_those_of_this_version(project, estimator, found):
    """Each label is so far off that the number format of the networks hardly matters."""
    off = Pose(Rotation.from_rotvec([0.3, 0, 0]).as_matrix(), np.array([10.0, 0, 80]))
    scores = [
        [
            score(
                estimator.parts[each.part],
                each.outcome.observation,
                method,
                Pose(off.R @ truth.R, truth.t + off.t),
            )
            for method in METHODS
        ]
        for each, truth in zip(found, project[1])
    ]
    logits = [np.log(each.score / (1 - each.score)) for each in found]
    assert SCORING_VERSION == 4
    assert np.median(scores, 0) == pytest.approx(PINNED_SCORES, rel=0.1)
    assert np.median(logits) == pytest.approx(PINNED_LOGIT, abs=0.5)
    assert PRESETS["default"] == PRESETS["trained"] == Preset(8, 4, (4, 3, 2), 10)
    assert PRESETS["fast"] == Preset(2, 1, (1, 1))


def test_the_joint_scores_are_those_of_this_version(estimator):
    part, shown = (
        made_up_part("carton"),
        Pose(Rotation.from_rotvec([2.0, 0.6, -0.4]).as_matrix(), np.zeros(3)),
    )
    cameras = [
        Pose(R, -R @ [30.0, -20, 700]) for R in Rotation.from_rotvec([[0, 0, 0], [0, 0.8, 0]]).as_matrix()
    ]
    poses = [camera.inverse @ shown for camera in cameras]
    photos = [photo_of([(part, pose)]) for pose in poses]
    boxes = [box_around(photos[0].camera.pixels(pose.apply(part.hull))) for pose in poses]
    carton = Estimator(estimator.engine.parts[1].entry["mesh"], "mm", **FEW_TEMPLATES)
    (joint,) = carton.estimate_views(photos, cameras, boxes)
    label = Pose.shift(np.array([5, 0, 0])) @ poses[0]
    assert score(part, joint.outcome.observation, "pose", label) == pytest.approx(
        PINNED_JOINT_SCORE, rel=0.15
    )


def test_a_calibration_from_python_is_the_workflows_and_bounds_one_part_alone(small_run, estimator, tmp_path):
    scene, names = small_run / "scenes/test/000001", {1: "carton", 2: "pulley"}
    split, labels = pd.read_csv(small_run / "results/small/split.csv"), read_truth({1: scene})

    def labelled(im_id):
        instances = sorted(labels[1, im_id], key=lambda each: -each.visible_fraction)
        own = {name: [each for each in instances if each.obj_id == n] for n, name in names.items()}
        poses = {name: [each.rigid_pose for each in own[name]] for name in own}
        boxes = {name: [each.box for each in own[name] if each.visible_fraction >= 0.1] for name in own}
        return LabelledPhoto(load_photo(scene / f"rgb/{im_id:06d}.png", K), poses, boxes)

    Calibration.fit(estimator, map(labelled, split.im_id[split.role == "calibration"])).save(
        tmp_path / "own.json"
    )
    own, workflows = map(
        Calibration.load, (tmp_path / "own.json", small_run / "results/small/calibration.json")
    )
    assert own.objects["1"].together["pose"] == pytest.approx(
        workflows.objects["1"].together["pose"], rel=1e-3
    )
    assert own.cameras == workflows.cameras and own.photos.keys() == workflows.photos.keys()

    new = labelled(split.im_id[split.role == "test"].iloc[0])
    mesh, box = estimator.engine.parts[2].entry["mesh"], new.boxes["pulley"][0]
    (unbounded,) = Estimator(mesh, "mm", **FEW_TEMPLATES).estimate(new.photo, box)
    (bounded,) = Estimator(mesh, "mm", calibration=own, epsilon=0.4).estimate(new.photo, box)
    assert bounded.status == "ok" and own.bound(unbounded, 0.4) == bounded.bound
    with pytest.raises(InputError, match="preset was default and is now fast"):
        own.bound(Estimator(mesh, "mm", preset="fast", **FEW_TEMPLATES).estimate(new.photo, box)[0])
