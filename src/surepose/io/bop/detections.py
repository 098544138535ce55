"""BOP's detections file: a JSON list of boxes or masks with scores."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surepose.errors import InputError
from surepose.geometry.crops import Box
from surepose.io.documents import as_fields, as_number, as_numbers, as_whole_number, read_json

ID_KEYS = ("scene_id", "image_id", "category_id")


class ScoredBox(NamedTuple):
    obj_id: int
    score: float
    box: Box  # x, y, width, height in pixels, from the top left
    seconds: float = 0.0  # the detector's time on the whole photo


def read_detections(path: Path) -> dict[tuple[int, int], list[ScoredBox]]:
    """Detections by (scene id, image id), by falling score. Useless boxes are left for the caller."""
    by_image: dict[tuple[int, int], list[ScoredBox]] = {}
    for (scene_id, image_id, obj_id), fields, where in identified_records(path, "score and bbox", "score"):
        score = as_number(fields["score"], f"{where}: `score`")
        seconds = max(
            as_number(fields.get("time") or 0, f"{where}: `time`"), 0.0
        )  # BOP writes -1 for unknown
        by_image.setdefault((scene_id, image_id), []).append(
            ScoredBox(obj_id, score, _box(fields, where), seconds)
        )
    return {image: sorted(found, key=lambda each: -each.score) for image, found in by_image.items()}


def identified_records(
    path: Path, content: str, *required: str
) -> Iterator[tuple[tuple[int, ...], dict[str, Any], str]]:
    """Each record's scene, image and object id, its fields, and its place for messages."""
    records = read_json(path)
    if not isinstance(records, list):
        raise InputError(
            f"{path}: must be a JSON list of records, each with {', '.join(ID_KEYS)}, {content}."
        )
    for number, record in enumerate(records, 1):
        where = f"{path}: record {number}"
        fields = as_fields(record, where)
        if missing := [key for key in (*ID_KEYS, *required) if key not in fields]:
            raise InputError(f"{where} has no `{missing[0]}`; its keys are {', '.join(fields) or 'none'}.")
        yield tuple(as_whole_number(fields[key], f"{where}: `{key}`") for key in ID_KEYS), fields, where


def _box(fields: dict[str, Any], where: str) -> Box:
    if fields.get("bbox") not in (None, []):
        x, y, width, height = as_numbers(fields["bbox"], f"{where}: `bbox` (x, y, width, height)", 4)
        return x, y, width, height
    if not isinstance(fields.get("segmentation"), dict):
        raise InputError(f"{where} needs a `bbox` (x, y, width, height) or a run-length `segmentation`.")
    where = f"{where}: `segmentation`"
    return _mask_box(as_fields(fields["segmentation"], where), where)


def _mask_box(mask: dict[str, Any], where: str) -> Box:
    """The box of COCO's runs, which go down the columns and start with background."""
    height, width = as_numbers(mask.get("size"), f"{where}: `size` (height, width)", 2)
    counts = mask.get("counts")
    runs = np.array(
        _unpacked(counts) if isinstance(counts, str) else as_numbers(counts, f"{where}: `counts`")
    )
    if min(height, width) < 1 or (runs < 0).any() or runs.sum() != height * width:
        raise InputError(f"{where}: its runs do not fill a mask of {width:g}x{height:g}. Export it again.")
    ends = np.cumsum(runs)
    on = (np.arange(len(runs)) % 2 == 1) & (runs > 0)
    if not on.any():
        return 0.0, 0.0, 0.0, 0.0
    first_x, first_y = np.divmod((ends - runs)[on], height)
    last_x, last_y = np.divmod(ends[on] - 1, height)
    top, bottom = (0, height - 1) if (last_x > first_x).any() else (first_y.min(), last_y.max())
    return float(first_x[0]), float(top), float(last_x[-1] - first_x[0] + 1), float(bottom - top + 1)


def _unpacked(text: str) -> list[float]:
    """COCO's string holds signed numbers, five bits a character; from the fourth on they are differences."""
    runs: list[float] = []
    value = bits = 0
    for character in text:
        code = ord(character) - 48
        value |= (code & 31) << bits
        bits += 5
        if not code & 32 or bits > 60:
            value -= (1 << bits) if code & 16 else 0
            runs.append(float(value) + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs
