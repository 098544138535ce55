"""A camera's calibration, as BOP, OpenCV and ROS write it."""

import re
from pathlib import Path

import numpy as np

from surepose.errors import InputError
from surepose.geometry.cameras import Camera
from surepose.geometry.poses import Array
from surepose.io.cameras.dialects import read_camera_document
from surepose.io.cameras.fields import Fields, as_matrix, plain_fields, plain_key
from surepose.io.documents import as_fields, as_number, as_whole_number

# Keys are compared in lower case, without `_`, `-` or spaces.
MATRIX_KEYS = ("cameramatrix", "k", "camk", "intrinsicmatrix", "mtx")
DISTORTION_KEYS = (
    "distortioncoefficients", "d", "dist", "distortion", "distcoeffs", "distcoeff", "distcoefs",
    "distortioncoeffs", "coeffs",
)  # fmt: skip
MODEL_KEYS = ("distortionmodel", "cameramodel", "model", "cameratype")
PINHOLE_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4")
PINHOLE_MODELS = ("", "plumbbob", "rationalpolynomial", "pinhole", "opencv", "radtan", "brownconrady", "none")
FISHEYE_MODELS = ("equidistant", "fisheye", "opencvfisheye", "kannalabrandt")
PINHOLE_COUNTS = (4, 5, 8, 12, 14)
MIN_FOCAL_PX = 20.0


def read_camera(path: Path) -> Camera:
    fields = plain_fields(read_camera_document(path), f"{path}: the camera file")
    K, size = _camera_matrix(fields, path), _image_size(fields, path)
    _check_full_frame(fields, size, path)
    if size and not (0 < K[0, 2] < size[0] and 0 < K[1, 2] < size[1]):
        raise InputError(
            f"{path}: the principal point ({K[0, 2]:g}, {K[1, 2]:g}) is outside its "
            f"{size[0]}x{size[1]} image. Check the width, the height, cx and cy."
        )
    return Camera(K, size, *_lens(fields, path))


def check_size(camera: Camera, image: Array, photo_name: str) -> None:
    """Refuses a photo that the camera's intrinsics are not for."""
    height, width = image.shape[:2]
    photo = f"{photo_name}: the photo is {width}x{height}"
    turned = (
        "The sides are swapped: photos are turned upright by their EXIF tag, so calibrate them that way up."
    )
    mend = "Use the calibration for this size, or photos of the calibrated size."
    if camera.size is not None:
        if tuple(camera.size) != (width, height):
            advice = turned if tuple(camera.size) == (height, width) else mend
            raise InputError(f"{photo}, but the camera is for {camera.size[0]}x{camera.size[1]}.\n{advice}")
        return
    # Crops move the principal point too, so it must be off on both axes, or near the photo's edge.
    centre = camera.K[:2, 2] + 0.5
    ratios = centre / [width / 2, height / 2]
    is_swapped = np.abs(centre / [height / 2, width / 2] - 1).max() < 0.08 and np.abs(ratios - 1).min() > 0.2
    if is_swapped or ratios.max() < 0.7 or ratios.min() > 1.4 or np.abs(ratios - 1).max() > 0.9:
        raise InputError(
            f"{photo}, but the principal point suggests about {2 * centre[0]:.0f}x{2 * centre[1]:.0f}.\n"
            f"{turned if is_swapped else mend} If the camera is right, state its width and height."
        )


def _agreed(readings: list[Array], what: str, path: Path) -> Array:
    if any(each.shape != readings[0].shape or not np.allclose(each, readings[0], 1e-4) for each in readings):
        raise InputError(f"{path}: gives the {what} twice, with different values. Keep one.")
    return readings[0]


def _camera_matrix(fields: Fields, path: Path) -> Array:
    where = f"{path}: the camera matrix"
    readings = [as_matrix(fields[key], where, 9).reshape(3, 3) for key in MATRIX_KEYS if key in fields]
    missing = [key for key in ("fx", "fy", "cx", "cy") if key not in fields]
    if not missing:
        fx, fy, cx, cy = (as_number(fields[key], f"{path}: `{key}`") for key in ("fx", "fy", "cx", "cy"))
        skew = as_number(fields.get("skew", readings[0][0, 1] if readings else 0), f"{path}: `skew`")
        readings.append(np.array([[fx, skew, cx], [0, fy, cy], [0, 0, 1]]))
    if not readings:
        raise InputError(
            f"{path}: has no {', '.join(missing)} and no camera_matrix or K. "
            "Give BOP's camera.json, OpenCV's calibration or ROS's camera_info."
        )
    return _checked_matrix(_agreed(readings, "camera matrix", path), str(path))


def checked_camera(camera: Camera) -> Camera:
    """One that a program made, held to the rules for files."""
    K = as_matrix(np.asarray(camera.K).tolist(), "camera: the camera matrix", 9).reshape(3, 3)
    distortion = np.array(camera.distortion, float).ravel()
    if len(distortion) not in ((4,) if camera.fisheye else (0, *PINHOLE_COUNTS)):
        raise InputError(
            f"camera: {len(distortion)} distortion coefficients fit none of OpenCV's lens models."
        )
    return Camera(_checked_matrix(K, "camera"), camera.size, distortion, camera.fisheye)


def _checked_matrix(K: Array, path: str) -> Array:
    where = f"{path}: the camera matrix"
    if not K.any():
        raise InputError(f"{where} is all zeros, as ROS reports for an uncalibrated camera. Calibrate it.")
    if not np.allclose([K[1, 0], *K[2]], [0, 0, 0, 1]):
        raise InputError(
            f"{where} must read fx, 0, cx, 0, fy, cy, 0, 0, 1. If it is transposed, write it by rows."
        )
    if min(K[0, 0], K[1, 1]) < MIN_FOCAL_PX or not 0.2 < K[0, 0] / K[1, 1] < 5:
        raise InputError(f"{path}: the focal lengths are {K[0, 0]:g} and {K[1, 1]:g}. Give both in pixels.")
    return K


def _image_size(fields: Fields, path: Path) -> tuple[int, int] | None:
    names = (("imagewidth", "width", "w"), ("imageheight", "height", "h"))
    sides = [next((fields[key] for key in keys if key in fields), None) for keys in names]
    pair = next(
        (fields[key] for key in ("imagesize", "resolution", "cameraresolution") if key in fields), None
    )
    if sides == [None, None]:
        if pair is None:
            return None
        sides = list(as_matrix(pair, f"{path}: the image size (width, height)", 2))
    if None in sides:
        raise InputError(f"{path}: gives only one of width and height. Give both.")
    width, height = (
        as_whole_number(side, f"{path}: the {name}") for side, name in zip(sides, ("width", "height"))
    )
    return width, height


def _check_full_frame(fields: Fields, size: tuple[int, int] | None, path: Path) -> None:
    """ROS gives K for the whole sensor, even while it publishes binned or cropped images."""
    roi = plain_fields(fields.get("roi") or {}, f"{path}: `roi`")
    is_cropped = (roi.get("width", 0), roi.get("height", 0)) not in ((0, 0), size)
    if is_cropped or any(fields.get(key, 0) not in (0, 1) for key in ("binningx", "binningy")):
        raise InputError(
            f"{path}: has binning or a region of interest. Give intrinsics for the photos as saved."
        )


def _lens(fields: Fields, path: Path) -> tuple[Array, bool]:
    fisheye = _is_fisheye(fields, path)
    terms = ("k1", "k2", "k3", "k4") if fisheye else PINHOLE_TERMS
    readings = []
    for key in DISTORTION_KEYS:
        value = fields.get(key)
        if isinstance(value, dict) and "data" not in as_fields(value, str(path)):
            readings.append(_named_terms(plain_fields(value, str(path)), terms, path))
        elif value is not None:
            readings.append(as_matrix(value, f"{path}: the distortion"))
    if named := {key: value for key, value in fields.items() if re.fullmatch(r"[kps]\d", key)}:
        readings.append(_named_terms(named, terms, path))
    if not readings:
        # A key that we do not know may still be the distortion, and ignoring that would bend every pose.
        hints = _distortion_hints(fields)
        if hints or fisheye or plain_key(fields.get("distortionmodel", "")) not in ("", "none", "pinhole"):
            cause = (
                f"`{hints[0]}` cannot be read as distortion"
                if hints
                else "its lens model has no coefficients"
            )
            raise InputError(f"{path}: {cause}. List them as distortion_coefficients, in OpenCV's order.")
        return np.zeros(0), False
    distortion = _agreed(readings, "distortion", path)
    if fisheye and len(distortion) >= 4 and not distortion[4:].any():
        return distortion[:4], True
    if not fisheye and (len(distortion) in PINHOLE_COUNTS or not distortion.any()):
        return (distortion if distortion.any() else np.zeros(0)), False
    expected = "a fisheye lens has 4" if fisheye else "OpenCV's model has 4, 5, 8, 12 or 14"
    raise InputError(
        f"{path}: has {len(distortion)} distortion coefficients, but {expected}. Check the list."
    )


def _distortion_hints(fields: Fields, depth: int = 3) -> list[str]:
    hints = []
    for key, value in fields.items():
        if re.search(
            r"^dist(?!ance|ortionmodel)|distortion(?!model)|radial|tangential|coef|^k1$", plain_key(key)
        ):
            hints.append(key)
        elif isinstance(value, dict) and depth:
            hints += [f"{key}.{inner}" for inner in _distortion_hints(value, depth - 1)]
    return hints


def _is_fisheye(fields: Fields, path: Path) -> bool:
    # `model` may just as well hold the camera's make, so it counts only beside coefficients.
    has_terms = any(key in fields for key in (*DISTORTION_KEYS, "k1"))
    stated = [fields[key] or "" for key in MODEL_KEYS if key in fields and (has_terms or key != "model")]
    for model in stated:
        if plain_key(model) not in PINHOLE_MODELS + FISHEYE_MODELS:
            raise InputError(
                f"{path}: the lens model `{model}` is not supported. "
                "Calibrate with plumb_bob, rational_polynomial or equidistant."
            )
    flags = [plain_key(fields.get(key)) in ("1", "true") for key in ("fisheyemodel", "fisheye", "isfisheye")]
    return any(flags) or any(plain_key(model) in FISHEYE_MODELS for model in stated)


def _named_terms(named: Fields, terms: tuple[str, ...], path: Path) -> Array:
    values = {key: as_number(value, f"{path}: `{key}`") for key, value in named.items()}
    if unknown := [key for key, value in values.items() if value and key not in terms]:
        raise InputError(
            f"{path}: `{unknown[0]}` is not a term of this lens model, which has {', '.join(terms)}."
        )
    if len(terms) > 4 and "k4" in values and not {"p1", "k5"} & set(values):
        raise InputError(
            f"{path}: k1 to k4 alone suggest a fisheye lens. Add `distortion_model: equidistant`."
        )
    count = next(count for count in PINHOLE_COUNTS if not set(terms[count:]) & set(values))
    return np.array([values.get(term, 0.0) for term in terms[:count]])
