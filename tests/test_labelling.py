"""`surepose board` and `surepose label`, on rasterised photos of the carton."""

import json
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from conftest import FEW_TEMPLATES
from PIL import Image

from surepose import Calibration, Estimator, InputError, Pose
from surepose.cache.store import Store
from surepose.cli import main
from surepose.geometry.board import BOARDS, PAPERS
from surepose.geometry.crops import Photo
from surepose.geometry.poses import angle_between, unit
from surepose.io.bop.labels import precision_in
from surepose.io.bop.truth import read_truth
from surepose.io.config import read_settings
from surepose.io.listing import list_dataset
from surepose.io.photos import camera_of
from surepose.labelling.cameras import calibrate_lens
from surepose.labelling.corners import Corners, find_corners
from surepose.labelling.moved import moved_mm
from surepose.pose.onboarding.parts import part_of
from surepose.render.synthetic.board_scenes import (
    BOARD,
    CAMERA,
    SIZE,
    BoardScenes,
    direction_above,
    hand_held,
    resting_pose,
)
from surepose.render.synthetic.shapes import PARTS
from surepose.settings.run import RunSettings

OVERSIZE = 1.03


@pytest.fixture(scope="module")
def session(small_run, tmp_path_factory):
    """Eight good photos of an oversize part and three bad ones, and the good ones' true poses."""
    folder, rng = tmp_path_factory.mktemp("board"), np.random.default_rng(3)
    for path in (small_run / "scenes" / "models").glob("obj_000001.*"):
        shutil.copy(path, folder)
    (folder / "obj_000001.ply").rename(folder / "my carton.ply")
    (folder / "settings.yaml").write_text(json.dumps(FEW_TEMPLATES))
    (folder / "camera.json").write_text(json.dumps({"K": CAMERA.K.tolist(), "D": CAMERA.distortion.tolist()}))
    (photos := folder / "photos é").mkdir()
    mesh = PARTS["carton"]()[0].moved(Pose.shift(np.zeros(3)), OVERSIZE)
    scenes, part = BoardScenes(mesh, "rasteriser"), resting_pose(mesh, rng)
    cameras = [hand_held(direction_above(rng, azimuth), rng) for azimuth in np.arange(9) * 0.75]
    nudge = Pose.shift(10 * unit(np.cross(cameras[8].inverse.t - part.t, [0, 0, 1])))
    for number, camera in enumerate(cameras):
        image = scenes.photo(nudge @ part if number == 8 else part, camera, rng)
        Image.fromarray(image).save(photos / f"{'nudged' if number == 8 else number}.jpg", quality=93)
    image[:, 250:] = 90
    Image.fromarray(image).save(photos / "covered.jpg")
    (photos / "broken.jpg").write_text("not a photo")
    return folder, [camera @ part for camera in cameras[:8]]


def label(folder, *more):
    words = (
        folder / "my carton.ply",
        folder / "photos é",
        "--units",
        "mm",
        "--config",
        folder / "settings.yaml",
    )
    return main(["label", *map(str, (*words, *more))])


def test_photos_of_the_board_become_a_dataset_to_calibrate_on(session, capsys):
    folder, truths = session
    out = folder / "labelled"
    assert label(folder, "--camera", folder / "camera.json", "--out", out) == 0
    printed = capsys.readouterr()
    assert "Labelled 8 of 11 photos" in printed.out
    assert re.search(r"nudged.jpg: the part has moved, by about (9|10|11) mm", printed.err)
    assert "covered.jpg: too little of the board" in printed.err
    assert "broken.jpg: is not a readable image" in printed.err
    assert float(re.search(r"it is ([\d.]+)% larger", printed.err)[1]) == pytest.approx(3, abs=0.3)

    config = RunSettings.checked(read_settings(out / "config.yaml"), {"dataset": {"views": {"count": 2}}})
    assert config.templates.views == "coarse_sphere"
    dataset = list_dataset(config.dataset)
    labels, stated = read_truth(dataset.labelled_scenes), precision_in(out)[1]
    assert len(labels) == 8 and len(dataset.groups) == 4
    for (made,), truth in zip(labels.values(), truths):
        assert angle_between(made.pose.R, truth.R) < min(0.5, stated.rotation_deg)
        assert np.linalg.norm(made.pose.t - truth.t) < min(1, stated.translation_mm)
    assert camera_of(dataset.photos[0]).distortion == pytest.approx(CAMERA.distortion)
    own = Estimator(folder / "my carton.ply", "mm", **FEW_TEMPLATES).part
    assert part_of(Store(), dataset.objects[0]).source_digest == own.source_digest
    assert Image.open(out / "contact_sheet.jpg").size == (1800, 672)

    made = folder / "calibration.json"
    assert main(["calibrate", str(out), "--out", str(made), "--boxes", "gt", "--epsilon", "0.3"]) == 0
    assert re.search(
        r"found ([78]) of 8 times, with 0 false finds; \1 distinct views", capsys.readouterr().out
    )
    assert Calibration.load(made).objects["1"].labels == stated

    assert label(folder, "--out", out) == 1
    assert "exists and is not an empty folder" in capsys.readouterr().err
    assert label(folder, "--out", folder / "other") == 1
    assert "9 photos show the board, but the intrinsics need 10" in capsys.readouterr().err
    assert not (folder / "other").exists()


def test_a_photo_is_not_left_out_for_being_hard(session):
    folder, truths = session
    part = Estimator(folder / "my carton.ply", "mm", **FEW_TEMPLATES).part
    image, label = (
        np.array(Image.open(folder / "photos é" / "0.jpg")),
        Pose(truths[0].R, truths[0].t / OVERSIZE),
    )
    wrong = Pose.shift(np.array([12.0, 0, 0])) @ label
    assert moved_mm(Photo(image, CAMERA), part, wrong, []) == pytest.approx(12, abs=1.5)
    for picture in (image, cv2.GaussianBlur(image, (0, 0), 5) // 6, np.zeros_like(image)):
        assert moved_mm(Photo(picture, CAMERA), part, label, [wrong]) is None


def test_the_board_gives_the_intrinsics_unless_it_is_always_seen_face_on():
    rng = np.random.default_rng(0)

    def seen_from(camera):
        every = Corners(np.arange(54), np.zeros((54, 2)))
        return replace(
            every, pixels=CAMERA.pixels(camera.apply(every.on(BOARD))) + rng.normal(0, 0.1, (54, 2))
        )

    camera, error = calibrate_lens(
        BOARD, [seen_from(hand_held(direction_above(rng), rng)) for _ in range(14)], SIZE
    )
    assert np.abs(camera.K - CAMERA.K).max() < 3 * error * CAMERA.K[0, 0] < 6
    with pytest.raises(InputError, match="fix the intrinsics only"):
        calibrate_lens(BOARD, [seen_from(Pose.shift([0, 0, 450] - BOARD.middle)) for _ in range(14)], SIZE)


def test_the_printed_board_has_its_true_size(tmp_path, capsys):
    picture, pdf = tmp_path / "board.png", tmp_path / "board.pdf"
    assert main(["board", str(picture), "--paper", "Letter"]) == 0
    page = Image.open(picture)
    board, corners = find_corners(np.array(page.convert("RGB")))
    on_paper = (corners.pixels + 0.5) * 25.4 / page.info["dpi"][0]
    assert len(corners.ids) == 54
    assert on_paper == pytest.approx(
        corners.on(board)[:, :2] + ([279.4, 215.9] - board.size_mm) / 2, abs=0.05
    )
    assert main(["board", str(pdf)]) == 0
    points = re.search(rb"MediaBox \[ 0 0 ([\d.]+) ([\d.]+)", pdf.read_bytes()).groups()
    assert np.array(points, float) * 25.4 / 72 == pytest.approx([297, 210], abs=0.01)
    assert main(["board", str(pdf)]) == 1 and "exists" in capsys.readouterr().err


def test_each_board_fits_its_paper_and_is_told_from_the_others():
    markers = np.concatenate([board.markers for board in BOARDS])
    assert len(set(markers)) == len(markers)
    for board, page_mm in PAPERS.values():
        assert (page_mm - board.size_mm).min() > 25
        assert find_corners(np.dstack([board.page(page_mm, 2)] * 3))[0] == board
