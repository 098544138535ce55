"""Photos and masks. They are turned upright by their EXIF orientation, as viewers and `cv2.imread` do."""

import io
import struct
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from surepose.errors import InputError
from surepose.geometry.poses import Array
from surepose.io.documents import read_bytes

MAX_MEGAPIXELS = 120
MAX_FILE_MB = 1500
SPECK = 0.03  # of a mask's largest piece
SENSOR_BITS = (8, 10, 12, 14, 16)
BRIGHTEST_HIGHLIGHT = 16.0  # floats up to this are on a scale of 0 to 1; larger ones are sensor counts


def read_image(path: Path) -> Array:
    """(H, W, 3) uint8 RGB, upright."""
    return as_rgb(decode_image(read_bytes(path, MAX_FILE_MB), str(path)), str(path))


def read_mask(path: Path) -> Array:
    """(H, W) bool, upright."""
    return as_mask(decode_image(read_bytes(path, MAX_FILE_MB), str(path)), str(path))


def as_rgb(array: Array, name: str = "image") -> Array:
    """(H, W, 3) uint8 from a grey, RGB or RGBA array of any depth. Alpha is dropped."""
    pixels = _with_channels(array, name)
    pixels = _as_uint8(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1], name)
    return np.ascontiguousarray(pixels) if pixels.shape[2] == 3 else np.repeat(pixels, 3, axis=2)


def as_mask(array: Array, name: str = "mask") -> Array:
    """(H, W) bool: the pixels above half of the top value, in alpha if that varies, else in any channel."""
    pixels = _with_channels(array, name)
    if pixels.shape[2] in (2, 4):
        alpha = pixels[..., -1:]
        pixels = alpha if alpha.min() < alpha.max() or not alpha.any() else pixels[..., :-1]
    level = np.nan_to_num(pixels.max(axis=2).astype(np.float32))
    if level.max() <= 0:
        raise InputError(f"{name}: the mask is empty. Mark the part's pixels with 1 or 255.")
    level /= level.max()
    mask = level > 0.5
    # Soft edges and JPEG ringing are thin, so eroding leaves only whole regions of a third value.
    between = cv2.erode(((level > 0.1) & (level < 0.9)).astype(np.uint8), np.ones((7, 7), np.uint8))
    if between.sum() > 0.1 * mask.sum():
        raise InputError(f"{name}: the mask has regions of several values. Use 0 and 1, or 0 and 255.")
    return mask


def without_specks(mask: Array) -> Array:
    """A stray pixel would stretch the mask's box. A part that is cut in two keeps both pieces."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    return mask & (areas >= SPECK * areas[1:].max())[pieces]


def decode_image(
    content: bytes, name: str, max_megapixels: int = MAX_MEGAPIXELS, upright: bool = True
) -> Array:
    """Grey, RGB or RGBA pixels at the file's own depth."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of large images and odd EXIF tags
            if content.startswith(tuple(TiffImagePlugin.PREFIXES)):
                width, height, deep = _tiff_layout(content)
                _check_pixel_count(width, height, name, max_megapixels)
                if deep:
                    return _decode_deep(content, cv2.IMREAD_UNCHANGED)  # a TIFF comes upright even so
            image = Image.open(io.BytesIO(content))
            _check_pixel_count(*image.size, name, max_megapixels)
            if image.format == "PNG" and content[24] == 16 and image.mode in ("RGB", "RGBA"):
                image.load()  # unlike OpenCV, Pillow says why a file is broken
                turning = 0 if upright else cv2.IMREAD_IGNORE_ORIENTATION
                return _decode_deep(content, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | turning)
            if upright:
                ImageOps.exif_transpose(image, in_place=True)
            if image.mode[0] not in "IF" and (image.has_transparency_data or image.mode not in ("L", "RGB")):
                return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))
            return np.array(image)
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(
            f"{name}: is far above the limit of {max_megapixels} megapixels. Scale it down."
        ) from None
    except UnidentifiedImageError:
        raise InputError(f"{name}: is not a readable image. Save it as JPEG, PNG or TIFF.") from None
    except (OSError, SyntaxError, ValueError, KeyError, struct.error, cv2.error):
        raise InputError(f"{name}: the image is truncated or damaged. Copy or save it again.") from None


def _check_pixel_count(width: int, height: int, name: str, max_megapixels: int) -> None:
    if width * height > max_megapixels * 10**6:
        raise InputError(
            f"{name}: is {width}x{height}; the limit is {max_megapixels} megapixels. Scale it down."
        )


def _tiff_layout(content: bytes) -> tuple[int, int, bool]:
    """Width, height, and whether the samples are deeper than Pillow keeps. It cannot open float RGB."""
    tags = TiffImagePlugin.ImageFileDirectory_v2(content[: 16 if content[2] == 43 else 8])
    stream = io.BytesIO(content)
    stream.seek(tags.next or 0)
    tags.load(stream)
    bits = tags.get(TiffImagePlugin.BITSPERSAMPLE, (1,))
    deep = bits[0] > 32 or (bits[0] > 8 and len(bits) > 1)
    return tags[TiffImagePlugin.IMAGEWIDTH], tags[TiffImagePlugin.IMAGELENGTH], deep


def _decode_deep(content: bytes, flags: int) -> Array:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if pixels is None:
        raise OSError("OpenCV could not decode the image")
    return pixels[..., 2::-1] if pixels.ndim == 3 else pixels


def _with_channels(array: Array, name: str) -> Array:
    pixels = np.asarray(array)
    shaped = pixels[..., None] if pixels.ndim == 2 else pixels
    if shaped.ndim != 3 or shaped.shape[2] > 4 or not shaped.size or shaped.dtype.kind not in "buif":
        raise InputError(
            f"{name}: is an array of {pixels.dtype} with shape {pixels.shape}. "
            "Give numbers shaped (height, width) or (height, width, channels), in RGB order."
        )
    return shaped


def _as_uint8(pixels: Array, name: str) -> Array:
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if low < -0.25 * high:
        raise InputError(f"{name}: has values from {low:.3g} to {high:.3g}. Give 0 to 1 or 0 to 255.")
    if pixels.dtype.kind in "bf" and high <= BRIGHTEST_HIGHLIGHT:
        white = 1.0
    else:
        white = next((2.0**bits - 1 for bits in SENSOR_BITS if high < 2**bits), high)
    values *= 255 / white
    return np.rint(values, out=values).clip(0, 255, out=values).astype(np.uint8)
