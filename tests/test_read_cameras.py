import json

import cv2
import numpy as np
import pytest

from surepose.errors import InputError
from surepose.geometry.cameras import Camera
from surepose.io.cameras.intrinsics import check_size, read_camera
from surepose.io.cameras.poses import read_pose

K = np.array([[600.5, 0, 321.5], [0, 601.5, 238.5], [0, 0, 1]])
LENS = [-0.2, 0.1, 1e-05, -0.002, 0.03]
BOP = {"fx": 600.5, "fy": 601.5, "cx": 321.5, "cy": 238.5, "width": 640, "height": 480, "depth_scale": 1.0}
ROS_FILE = f"""image_width: 640
image_height: 480
camera_name: left
camera_matrix: {{rows: 3, cols: 3, data: {K.ravel().tolist()}}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: {LENS}}}
"""
ROS_MESSAGE = f"""header:
  frame_id: camera
height: 480
width: 640
distortion_model: "plumb_bob"
D: {LENS}
K: {K.ravel().tolist()}
binning_x: 0
roi: {{x_offset: 0, y_offset: 0, height: 0, width: 0}}
---
"""
QUARTER_TURN = [[0, -1, 0], [1, 0, 0], [0, 0, 1]]


def saved(folder, content):
    path = folder / ("a.yaml" if isinstance(content, str) else "a.json")
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def is_the_camera(camera):
    return (camera.K.tolist(), camera.size, camera.distortion.tolist()) == (K.tolist(), (640, 480), LENS)


def test_bop(tmp_path):
    camera = read_camera(saved(tmp_path, BOP))
    assert np.array_equal(camera.K, K) and camera.size == (640, 480) and not camera.distortion.size


@pytest.mark.parametrize("name", ["a.yml", "a.xml", "a.json"])
def test_files_that_opencv_writes(tmp_path, name):
    storage = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
    storage.write("calibration_time", "Mon 3 May 10:15:00 2021")
    storage.writeComment("flags: +fix_k4")
    for key, value in {
        "image_width": 640,
        "image_height": 480,
        "camera_matrix": K,
        "fisheye_model": 0,
    }.items():
        storage.write(key, value)
    storage.write("distortion_coefficients", np.array(LENS)[:, None])
    storage.release()
    assert is_the_camera(read_camera(tmp_path / name))


@pytest.mark.parametrize(
    "content",
    [
        ROS_FILE,
        "\ufeff" + ROS_FILE.replace("\n", "\r\n"),
        ROS_MESSAGE * 2 + ROS_MESSAGE[:110],
        ROS_MESSAGE.lower(),
        BOP | dict(zip(["k1", "k2", "p1", "p2", "k3"], LENS)),
        {"mtx": K.tolist(), "distCoeffs": [LENS], "image_size": [640, 480]},
    ],
)
def test_other_dialects(tmp_path, content):
    camera = read_camera(saved(tmp_path, content))
    assert is_the_camera(camera) and not camera.fisheye


def test_lens_models(tmp_path):
    fisheye = read_camera(saved(tmp_path, BOP | {"distortion_model": "equidistant", "D": LENS[:4]}))
    assert fisheye.fisheye and fisheye.distortion.tolist() == LENS[:4]
    rational = read_camera(
        saved(tmp_path, BOP | {"distortion_model": "rational_polynomial", "D": LENS[:4] * 2})
    )
    assert not rational.fisheye and len(rational.distortion) == 8


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ROS_FILE.replace("plumb_bob", "double_sphere"), "`double_sphere` is not supported"),
        (ROS_FILE.replace("plumb_bob", "equidistant"), "a fisheye lens has 4"),
        (ROS_FILE.replace("distortion_coefficients", "lens"), "no coefficients"),
        (ROS_MESSAGE.replace("binning_x: 0", "binning_x: 2"), "binning"),
        (BOP | {"radial_distortion": [0.1, 0.2]}, "cannot be read as distortion"),
        (BOP | {"lens": {"k1": 0.1}}, "cannot be read as distortion"),
        (BOP | {"D": [0.1, 0.2, 0.3]}, "has 3 distortion"),
        (BOP | {"fx": 8, "fy": 8}, "in pixels"),
        (BOP | {"fx": "600,5"}, "`fx` must be a finite number"),
        (BOP | {"width": 320}, "outside"),
        (BOP | {"K": (K * [[2], [2], [1]]).tolist()}, "twice"),
        ({"K": K.T.tolist()}, "transposed"),
        ({"K": [0] * 9}, "uncalibrated"),
        ({"fx": 600, "fy": 600}, "has no cx, cy"),
    ],
)
def test_bad_cameras(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_camera(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("size", "shape", "message"),
    [
        ((640, 480), (960, 1280), "p.jpg.*1280x960.*640x480"),
        ((640, 480), (640, 480), "swapped"),
        (None, (960, 1280), "1280x960.*about 644x478"),
        (None, (240, 320), "320x240"),
        (None, (640, 480), "swapped"),
    ],
)
def test_another_size_is_refused(size, shape, message):
    check_size(Camera(K, size), np.zeros((480, 640, 3)), "p.jpg")
    with pytest.raises(InputError, match=message):
        check_size(Camera(K, size), np.zeros(shape), "p.jpg")


@pytest.mark.parametrize(
    "content",
    [
        {"R": QUARTER_TURN, "t_mm": [100, 200, 300]},
        {"matrix_m": [[0, -1, 0, 0.1], [1, 0, 0, 0.2], [0, 0, 1, 0.3], [0, 0, 0, 1]]},
        "matrix_mm: [0, -1, 0, 100, 1, 0, 0, 200, 0, 0, 1, 300, 0, 0, 0, 1]",
        "quaternion_xyzw: [0, 0, 0.707, 0.707]\nposition_m: [1e-1, 0.2, 0.3]",
    ],
)
def test_poses(tmp_path, content):
    pose = read_pose(saved(tmp_path, content))
    assert np.allclose(pose.R, QUARTER_TURN) and np.allclose(pose.t, [100, 200, 300])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"R": QUARTER_TURN, "t": [1, 2, 3]}, "unit in the key"),
        ({"R": np.diag([1, 1, -1]).tolist(), "t_mm": [1, 2, 3]}, "reflection"),
        ({"R": np.diag([1, 1, 2]).tolist(), "t_mm": [1, 2, 3]}, "not a rotation"),
        ({"quaternion_xyzw": [0, 0, 1, 1], "position_m": [1, 2, 3]}, "length 1.414"),
        ({"R": QUARTER_TURN, "t_mm": [1, 2, 3], "position_m": [1, 2, 3]}, "twice"),
        ({"matrix_mm": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 5, 6, 7, 1]}, "last row"),
    ],
)
def test_bad_poses(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_pose(saved(tmp_path, content))
