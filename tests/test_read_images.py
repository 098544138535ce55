import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from surepose.errors import InputError
from surepose.io.images import as_rgb, read_image, read_mask

ROWS, COLUMNS = np.mgrid[:48, :64]
PHOTO = np.dstack([ROWS * 5, COLUMNS * 4, 255 - ROWS * 2]).astype(np.uint8)
MASK = (ROWS - 20) ** 2 + (COLUMNS - 30) ** 2 < 15**2


def difference(a, b):
    assert a.shape == b.shape and a.dtype == np.uint8
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.JPG", "RGB"), ("a.jpg", "CMYK"), ("a.jpg", "L"), ("é 1.png", "RGBA"), ("a.png", "LA"),
        ("a.png", "P"), ("a.png", "1"), ("a.tif", "RGB"), ("a.tif", "CMYK"), ("a.tiff", "L"), ("a.tif", "P"),
    ],
)  # fmt: skip
def test_colour_modes(tmp_path, name, mode):
    image = Image.fromarray(PHOTO).convert(mode)
    image.save(tmp_path / name)
    assert difference(read_image(tmp_path / name), np.array(image.convert("RGB"))) < 2


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("name", "white", "kind"),
    [
        ("a.png", 65535, "u2"), ("a.png", 4095, "u2"), ("a.tif", 1023, "u2"), ("a.tif", 1, "f4"),
        ("a.tif", 255, "f4"), ("a.tif", 1, "f8"),
    ],
)  # fmt: skip
def test_deep_images(tmp_path, name, white, kind, channels):
    expected = PHOTO[..., [2, 2, 2]] if channels == 1 else PHOTO
    stored = np.dstack([expected[..., ::-1], np.full_like(ROWS, 255)])[..., :channels] * (white / 255)
    cv2.imwrite(str(tmp_path / name), stored.astype(kind), [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    assert difference(read_image(tmp_path / name), expected) < 0.5


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_upright_as_in_opencv(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    for name in ("a.jpg", "a.png", "a.tif"):
        Image.fromarray(PHOTO).save(tmp_path / name, exif=exif)
    Image.fromarray(PHOTO).save(tmp_path / "lzw.tif", exif=exif, compression="tiff_lzw")
    deep = cv2.imencode(".png", PHOTO[..., ::-1].astype(np.uint16) * 257)[1].tobytes()
    (tmp_path / "deep.png").write_bytes(deep[:33] + png_chunk(b"eXIf", exif.tobytes()[6:]) + deep[33:])
    upright = cv2.imread(str(tmp_path / "a.jpg"))[..., ::-1]
    assert upright.shape[0] == (64 if orientation > 4 else 48)
    for path in tmp_path.iterdir():
        assert difference(read_image(path), upright) < 2, path.name


@pytest.mark.parametrize("share", [0, 0.002, 0.6])
@pytest.mark.parametrize(
    ("name", "kind"), [("a.jpg", "u1"), ("a.png", "u1"), ("a.png", "u2"), ("a.tif", "u2")]
)
def test_a_truncated_photo_is_an_error(tmp_path, name, kind, share):
    noise = np.random.default_rng(0).integers(0, 255, PHOTO.shape).astype(kind)
    content = cv2.imencode(name[1:], noise)[1].tobytes()
    (tmp_path / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=name):
        read_image(tmp_path / name)


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_huge_photo_is_refused_from_its_header(tmp_path, side):
    header = png_chunk(b"IHDR", struct.pack(">II5B", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", b""))
    with pytest.raises(InputError, match="120 megapixels"):
        read_image(tmp_path / "a.png")


def test_arrays():
    for array in (PHOTO / 255, PHOTO.astype(float), PHOTO.astype(int), PHOTO.astype(">u2") * 257):
        assert difference(as_rgb(array), PHOTO) == 0
    assert difference(as_rgb(PHOTO / 240), (PHOTO * (255 / 240)).clip(0, 255)) < 0.5
    with pytest.raises(InputError, match=r"shape \(3, 48, 64\)"):
        as_rgb(PHOTO.transpose(2, 0, 1))
    with pytest.raises(InputError, match="values from -1"):
        as_rgb(PHOTO / 127.5 - 1)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", MASK * 1),
        ("a.png", MASK * 255),
        ("a.jpg", MASK * 255),
        ("a.png", MASK[..., None] * [128, 0, 0]),
        ("a.png", np.dstack([PHOTO, MASK * 255])),
        ("a.png", MASK[..., None] * [255, 255, 255, 0] + [0, 0, 0, 255]),
    ],
)
def test_masks(tmp_path, name, pixels):
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name)
    assert np.array_equal(read_mask(tmp_path / name), MASK)


@pytest.mark.parametrize(
    ("pixels", "cause"), [(MASK * 0, "empty"), (MASK * (1 + (ROWS > 20)), "several values")]
)
def test_useless_masks(tmp_path, pixels, cause):
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=cause):
        read_mask(tmp_path / "a.png")
