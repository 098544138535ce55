"""Stage: which photos calibrate and which test."""

from pathlib import Path

import pandas as pd

from surepose.io.digests import digest
from surepose.io.tables import write_table


def split_photos(
    split: Path,
    photo_ids: list[list[int]],
    groups: list[list[list[int]]],
    labelled: list[int],
    calibration_fraction: float,
    seed: int,
) -> None:
    """`labelled` lists the scenes that may calibrate. A group of views follows its first photo."""
    first = {tuple(member): group[0] for group in groups for member in group}
    table = pd.DataFrame(photo_ids, columns=["scene_id", "im_id"])
    table["role"] = [
        "calibration"
        if scene_id in labelled and draw(seed, scene_id, im_id) < calibration_fraction
        else "test"
        for scene_id, im_id in (first.get(tuple(ids), ids) for ids in photo_ids)
    ]
    write_table(split, table)


def draw(seed: int, scene_id: int, im_id: int) -> float:
    """Uniform in [0, 1), and a photo's own, so that adding photos moves no other."""
    return int(digest(seed, scene_id, im_id)[:12], 16) / 16**12
