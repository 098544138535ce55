"""Stage: refine a shard's hypotheses into one pose for each box."""

import time
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

from tqdm import tqdm

from surepose.geometry.part import Part
from surepose.geometry.poses import Pose
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.digests import code_digest, file_digest
from surepose.io.parts import part_of
from surepose.io.photos import open_photo, photo_key
from surepose.io.store import Record, Store, load, save
from surepose.pose.presets import PRESETS, REFINER_WEIGHTS
from surepose.pose.tournament import best_fit


def refine(
    hypotheses: Path,
    fits: Path,
    photos: list[PhotoEntry],
    objects: list[ObjectEntry],
    preset: str,
    store: str | None,
) -> None:
    kept, records = Store(store), load(hypotheses)
    entries = {entry["obj_id"]: entry for entry in objects}
    part = cache(lambda obj_id: part_of(kept, entries[obj_id]))
    method = (preset, file_digest(REFINER_WEIGHTS), code_digest(__name__))
    for entry in tqdm(photos, "refinement", mininterval=2, delay=2):
        record = records[photo_key(entry)]
        proposed = [found for found in record["detections"].values() if "hypotheses" in found]
        if not proposed:
            continue
        work = [(part(found["obj_id"]), found.pop("hypotheses")) for found in proposed]
        ingredients = (record["digest"], entry["camera"], [(each.key, poses) for each, poses in work], method)
        result = kept.record("fits", ingredients, partial(_refine, entry, work, preset))
        for found, outcome in zip(proposed, result["outcomes"].values()):
            found |= outcome
        record["seconds"] += result["seconds"]
    save(fits, records)


def _refine(entry: PhotoEntry, work: list[tuple[Part, Record]], preset: str) -> Record:
    photo = open_photo(entry)
    started = time.perf_counter()
    outcomes: Record = {}
    for number, (part, matrices) in enumerate(work):
        fit = best_fit(photo, part, [Pose.from_matrix(matrix) for matrix in matrices], PRESETS[preset])
        outcomes[str(number)] = {"fit": asdict(fit)} if fit else {"status": "no_pose"}
    return {"outcomes": outcomes, "seconds": time.perf_counter() - started}
