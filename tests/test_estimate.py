"""`surepose estimate` and the Python API, on users' own files."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import trimesh
import yaml
from conftest import FEW_TEMPLATES, ROOT, run_workflow
from PIL import Image
from scipy.spatial.transform import Rotation

from surepose import Camera, Estimator, InputError, Pose, load_photo
from surepose.cli import main
from surepose.geometry.poses import angle_between
from surepose.io.bop.truth import read_truth
from surepose.io.meshes.ply_writer import write_ply
from surepose.io.meshes.read import read_mesh
from surepose.io.tables import pose_from_cells
from surepose.render.synthetic.scenes import SIZE, K, Scenes
from surepose.render.synthetic.shapes import PARTS


@pytest.fixture
def scenes(small_run):
    return small_run / "scenes"


@pytest.fixture
def calibration(small_run):
    return small_run / "results" / "small" / "calibration.json"


@pytest.fixture
def clear_view(scenes):
    """The photo in which the pulley and both cartons are best seen, and its instances."""
    truth = read_truth({1: scenes / "test" / "000001"})
    (_, im_id), instances = max(
        truth.items(), key=lambda item: min(each.visible_fraction for each in item[1])
    )
    return scenes / "test" / "000001" / "rgb" / f"{im_id:06d}.png", instances


def is_close(pose, truth, degrees=4, mm=15):
    return angle_between(pose.R, truth.R) < degrees and np.linalg.norm(pose.t - truth.t) < mm


def estimate(capsys, *words):
    code, printed = main(["estimate", *map(str, words)]), capsys.readouterr()
    return (json.loads(printed.out) if "--json" in words else printed.out) if code == 0 else printed.err


def test_the_command_gives_the_workflows_pose_and_bound(small_run, scenes, calibration, capsys, tmp_path):
    rows = pd.read_csv(small_run / "results/small/bounds.csv").query("obj_id == 2 and status == 'ok'")
    row = rows.iloc[0]
    box = (
        pd.read_csv(small_run / "results/small/detections.csv")
        .query(f"obj_id == 2 and im_id == {row.im_id}")
        .box.item()
    )
    moved = shutil.copy(scenes / "models/obj_000002.ply", tmp_path / "poulie é.ply")
    (tmp_path / "robot.yaml").write_text("quaternion_xyzw: [0, 0, 1, 0]\nposition_m: [1, 0, 0]\n")
    words = [
        moved,
        scenes / f"test/000001/rgb/{row.im_id:06d}.png",
        "--camera",
        scenes / "camera.json",
        "--units",
        "mm",
    ]
    words += ["--box", box.replace(" ", ","), "--calibration", calibration, "--epsilon", 0.4]
    for expected in rows[rows.im_id == row.im_id].itertuples():
        (found,) = estimate(
            capsys, *words, "--json", "--method", expected.method, "--camera-pose", tmp_path / "robot.yaml"
        )
        assert found["t_mm"] == pytest.approx(pose_from_cells(row.R, row.t).t, abs=0.01)
        assert found["bound"]["translation_mm"] == pytest.approx(expected.translation_mm, rel=0.02)
    x, y, z = found["position_m"]
    assert found["robot"]["position_m"] == pytest.approx([1 - x, -y, z])
    assert Rotation.from_quat(found["quaternion_xyzw"]).as_matrix() == pytest.approx(np.array(found["R"]))
    assert "With probability 0.6, within" in estimate(capsys, *words, "--overlay", tmp_path / "seen.png")
    assert (np.array(Image.open(tmp_path / "seen.png")) != np.array(Image.open(words[1]))).any()
    assert "With probability" in estimate(capsys, *words, "--overlay", tmp_path / "seen.png")
    other = shutil.copy(words[1], tmp_path / "another photo.png")
    assert "would overwrite" in estimate(capsys, *words, "--overlay", other)
    assert other.read_bytes() == words[1].read_bytes()


def test_every_setting_takes_effect_or_is_refused(scenes, calibration, clear_view, capsys, tmp_path):
    (path, instances), pulley = clear_view, scenes / "models/obj_000002.ply"
    photo, box = load_photo(path, K), instances[1].box

    def first(**settings):
        return Estimator(pulley, "mm", calibration=calibration, **settings).estimate(photo, box)[0]

    assert "epsilon 0.01 at confidence 0.9 needs 230" in first(epsilon=0.01).message
    assert "epsilon 0.01 needs 99" in first(epsilon=0.01, confidence="none").message
    found = first(epsilon=[0.5, 0.4], methods=["purse_ball", "pose"], tolerance={"rotation_deg": 1e-3})
    assert (found.bound.method, found.bound.epsilon, found.within_tolerance) == ("purse_ball", 0.4, False)
    assert len(found.bounds) == 4
    with pytest.raises(InputError, match="`shard_size` is a setting of `surepose run`"):
        first(shard_size=3)

    settings = {
        "name": "mine",
        "calibration": str(calibration),
        "epsilon": 0.4,
        "tolerance": {"depth_mm": 1e-3},
    }
    (tmp_path / "settings.yaml").write_text(yaml.safe_dump(settings))
    words = [pulley, path, "--camera", scenes / "camera.json", "--units", "mm", "--json"]
    words += ["--box", ",".join(map(str, box)), "--config", tmp_path / "settings.yaml"]
    (strict,), (lax,) = estimate(capsys, *words), estimate(capsys, *words, "--tolerance", "20,50")
    assert (strict["part"], strict["status"], strict["bound"]["epsilon"]) == ("obj_000002", "ok", 0.4)
    assert (strict["within_tolerance"], lax["within_tolerance"]) == (False, True)


def test_a_photo_does_not_change_with_the_callers_buffer():
    buffer, matrix = np.full((480, 640, 3), 7, np.uint8), K.copy()
    photo = load_photo(buffer, matrix)
    buffer[:], matrix[:] = 0, 0
    assert (photo.image == 7).all() and np.array_equal(photo.camera.K, K)


def test_every_copy_is_found_and_an_absent_part_is_not(scenes, clear_view):
    (path, instances), carton = clear_view, Estimator(scenes / "models/obj_000001.ply", "mm", **FEW_TEMPLATES)
    found = carton.estimate(load_photo(path, K))
    assert [each.status for each in found] == ["ok", "ok"] and found[0].score >= found[1].score
    assert all(
        any(is_close(each.pose, truth.pose) for each in found) for truth in instances if truth.obj_id == 1
    )
    assert found[0].bound is None and "no calibration" in found[0].message
    for image in (Scenes([PARTS["clamp"]()[0]], 5, "rasteriser").photo(0)[0], np.zeros((480, 640), np.uint8)):
        assert [(each.status, each.pose) for each in carton.estimate(load_photo(image, K))] == [
            ("not_found", None)
        ]


def test_a_photo_in_any_form_gives_the_pose(scenes, clear_view, tmp_path):
    (path, (truth, *_)), carton = (
        clear_view,
        Estimator(scenes / "models/obj_000001.ply", "mm", **FEW_TEMPLATES),
    )
    image = Image.open(path)
    turned = Image.Exif()
    turned[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "on its side.JPG", quality=95, exif=turned)
    image.convert("L").save(tmp_path / "grey.tif")
    image.convert("RGBA").save(tmp_path / "alpha.png")
    cv2.imwrite(str(tmp_path / "deep.png"), np.array(image)[..., ::-1].astype(np.uint16) * 16)
    for saved in tmp_path.iterdir():
        assert is_close(carton.estimate(load_photo(saved, K), truth.box)[0].pose, truth.pose), saved.name

    x, y, width, height = map(round, truth.box)
    mask = np.zeros((480, 640), np.uint8)
    mask[max(y, 0) : y + height, max(x, 0) : x + width] = 1
    assert is_close(carton.estimate(load_photo(path, K), mask=mask)[0].pose, truth.pose)

    large = load_photo(
        np.array(image.resize((5120, 3840))), np.diag([8, 8, 1]) @ K + [[0, 0, 3.5], [0, 0, 3.5], [0, 0, 0]]
    )
    assert is_close(carton.estimate(large, np.multiply(truth.box, 8))[0].pose, truth.pose)

    lens = Camera(K, SIZE, np.array([-0.45, 0.15, 0, 0, 0]))
    ideal = (lens.rays(np.indices(SIZE).T.reshape(-1, 2)) @ K[:2].T).reshape(480, 640, 2).astype(np.float32)
    bent = cv2.remap(np.array(image), ideal, None, cv2.INTER_CUBIC)
    found = carton.estimate(load_photo(bent, lens))
    assert any(is_close(each.pose, truth.pose) for each in found)


@pytest.mark.parametrize(
    ("name", "units", "per_mm"),
    [("part.STL", "in", 1 / 25.4), pytest.param("part.glb", None, 1e-3, marks=pytest.mark.slow)],
)
def test_the_pose_is_in_the_files_own_frame_and_needs_no_colour(tmp_path, name, units, per_mm):
    mesh = PARTS["bracket"]()[0]
    to_file = Pose(Rotation.from_rotvec([0.3, 1.1, -0.6]).as_matrix(), np.array([900.0, -400, 250]))
    trimesh.Trimesh(to_file.apply(mesh.vertices) * per_mm, mesh.faces).export(
        tmp_path / name, name[-3:].lower()
    )
    red = replace(mesh, colours=np.tile(np.float32([0.8, 0.1, 0.1]), (len(mesh.vertices), 1)))
    photos = map(Scenes([red], 3, "rasteriser").photo, range(9))
    image, (label,) = next(photo for photo in photos if photo[1][0].visible_fraction == 1)
    box = label.box if units else None
    (found,) = Estimator(tmp_path / name, units, **FEW_TEMPLATES).estimate(load_photo(image, K), box)
    assert is_close(found.pose @ to_file, label.pose)


def test_a_calibration_is_refused_when_what_made_it_changed(scenes, calibration, clear_view, tmp_path):
    pulley, photo = scenes / "models/obj_000002.ply", load_photo(clear_view[0], K)
    changed = tmp_path / pulley.name
    write_ply(changed, read_mesh(pulley, "mm").moved(Pose.shift(np.zeros(3)), 1.03))
    attempts = {
        "the mesh .* changed": lambda: Estimator(changed, "mm", calibration=calibration),
        "its units changed": lambda: Estimator(pulley, "cm", calibration=calibration),
        "preset was default and is now fast": lambda: Estimator(
            pulley, "mm", calibration=calibration, preset="fast"
        ),
        "the symmetries of object 2": lambda: Estimator(
            pulley, "mm", calibration=calibration, symmetries="none"
        ),
        "the point of object 2": lambda: Estimator(pulley, "mm", calibration=calibration, point=(0, 0, 30)),
        "fx was 620 and is now 626": lambda: Estimator(pulley, "mm", calibration=calibration).estimate(
            load_photo(clear_view[0], K * [[1.01], [1], [1]]), clear_view[1][1].box
        ),
        "box source was gt and is now detect": lambda: Estimator(
            pulley, "mm", calibration=calibration
        ).estimate(photo),
    }
    for cause, attempt in attempts.items():
        with pytest.raises(InputError, match=cause):
            attempt()
    document = json.loads(calibration.read_text())
    del document["objects"]["2"]
    (tmp_path / "other.json").write_text(json.dumps(document))
    (found,) = Estimator(pulley, "mm", calibration=tmp_path / "other.json").estimate(
        photo, clear_view[1][1].box
    )
    assert (found.status, found.bound) == ("not_calibrated", None) and found.pose


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], "does not state its unit"),
        (["--units", "m"], r"mm across with `units` m"),
        (["--units", "mm", "--box", "-90,5,40,40"], "outside the photo"),
        (["--units", "mm", "--epsilon", "10"], "epsilon.*less than 1"),
        (["--units", "mm", "--calibration", "absent.json"], "absent.json: no such file"),
    ],
)
def test_mistakes_take_two_lines_at_most(scenes, clear_view, capsys, words, expected):
    message = estimate(
        capsys, scenes / "models/obj_000001.ply", clear_view[0], "--camera", scenes / "camera.json", *words
    )
    assert re.search(expected, message) and message.count("\n") <= 2


@pytest.mark.slow
def test_trained_weights_travel_with_their_calibration(scenes, tmp_path):
    settings = {
        "preset": "trained",
        "training_effort": 0.01,
        "keypoints": {"source": "head"},
        "templates": {"views": "coarse_sphere", "turns": 1, "renderer": "rasteriser"},
        "features": {"size": 112, "layers": [4], "matching": [4]},
        "decline_below": 0,
        "confidence": "none",
    }
    config = {"name": "own", "dataset": {"bop": str(scenes), "only": [2]}, "boxes": "gt", "epsilon": 0.4}
    run_workflow(tmp_path, config | settings, "bounds")
    results = shutil.move(tmp_path / "results/own", tmp_path / "moved")
    row, of_sets, _ = pd.read_csv(results / "bounds.csv").head(3).itertuples()
    truth = read_truth({1: scenes / "test/000001"})[1, row.im_id][1]

    def estimator():
        return Estimator(
            scenes / "models/obj_000002.ply", "mm", calibration=results / "calibration.json", confidence=None
        )

    photo = load_photo(scenes / f"test/000001/rgb/{row.im_id:06d}.png", K)
    (found,) = estimator().estimate(photo, truth.box, epsilon=0.4)
    assert found.pose.t == pytest.approx(pose_from_cells(row.R, row.t).t, abs=0.01)
    assert found.bound.translation_mm == pytest.approx(row.translation_mm, rel=0.02)
    # So little training leaves the head's keypoints useless, where the refiner's would give a bound.
    (found,) = estimator().estimate(photo, truth.box, epsilon=0.4, method="purse_ball")
    assert found.status == of_sets.status == "unbounded"
    (results / "trained/2.safetensors").unlink()
    with pytest.raises(InputError, match=r"2\.safetensors is missing"):
        estimator()


def test_help_loads_nothing_heavy():
    script = "import sys; from surepose.cli import _parser; _parser(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "False"
