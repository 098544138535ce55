"""Fits the verifier that surepose ships, and one for each real object that has not seen it.

usage: python -m surepose.training.verifier BOP_FOLDER DETECTIONS_FILE OUT_FOLDER

The examples' cues are kept in OUT_FOLDER. Delete them there to have them made again.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm, trange

from surepose.io.photos import open_photo
from surepose.threads import serial_numpy
from surepose.training.verifier_examples import Table, joined, tabulated
from surepose.training.verifier_fit import fitted_verifier
from surepose.training.verifier_photos import LabelledPhotos, photo_examples
from surepose.training.verifier_renders import (
    absent_examples,
    cut_off_examples,
    steel_examples,
    sunlit_examples,
    varied_examples,
)

MADE_UP_PARTS = {
    varied_examples: 750,
    steel_examples: 800,
    absent_examples: 750,
    cut_off_examples: 200,
    sunlit_examples: 16,
}


def fit_verifiers(photos: LabelledPhotos, out: Path) -> None:
    def rendered() -> Table:
        backgrounds = [open_photo(entry).image for entry in photos.for_fitting]
        return tabulated(
            example
            for make, count in MADE_UP_PARTS.items()
            for seed in trange(count, desc=make.__name__)
            for example in make(seed, backgrounds)
        )

    def real() -> Table:
        made = tqdm(photo_examples(photos, fitted_verifier(renders)), "real examples")
        return joined([tabulated(examples, obj_id) for obj_id, examples in made])

    out.mkdir(parents=True, exist_ok=True)
    renders = _kept(out / "renders.npz", rendered)
    table = joined([renders, _kept(out / "photos.npz", real)])
    fitted_verifier(table).save(out / "verifier.safetensors")
    for obj_id in photos.parts:
        fitted_verifier(table, left_out=obj_id).save(left_out_file(out, obj_id))


def left_out_file(folder: Path, obj_id: int) -> Path:
    return folder / f"without_{obj_id}.safetensors"


def _kept(path: Path, make: Callable[[], Table]) -> Table:
    if not path.is_file():
        np.savez_compressed(path, *make())
    with np.load(path) as file:
        names, *columns = file.values()
    return Table(names.tolist(), *columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("dataset", "detections", "out"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    with serial_numpy():
        fit_verifiers(LabelledPhotos(given.dataset, given.detections), given.out)
