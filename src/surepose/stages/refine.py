"""Stage: refine a shard's hypotheses into one pose for each box."""

import time
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

from tqdm import tqdm

from surepose.geometry.crops import Photo
from surepose.geometry.part import Part
from surepose.geometry.poses import Array, Pose
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.digests import code_digest, file_digest
from surepose.io.parts import part_of
from surepose.io.photos import open_photo, photo_key
from surepose.io.store import Record, Store, load, save
from surepose.pose.fit import Fit
from surepose.pose.found import evidence, found_among
from surepose.pose.presets import PRESETS, REFINER_WEIGHTS
from surepose.pose.tournament import best_fit


def refine(
    hypotheses: Path,
    fits: Path,
    photos: list[PhotoEntry],
    objects: list[ObjectEntry],
    preset: str,
    detecting: bool,
    store: str | None,
) -> None:
    kept, records = Store(store), load(hypotheses)
    entries = {entry["obj_id"]: entry for entry in objects}
    part = cache(lambda obj_id: part_of(kept, entries[obj_id]))
    method = (preset, file_digest(REFINER_WEIGHTS), code_digest(__name__))
    for entry in tqdm(photos, "refinement", mininterval=2, delay=2):
        record = records[photo_key(entry)]
        proposed = [found for found in record["detections"].values() if "hypotheses" in found]
        if not proposed and (not detecting or "digest" not in record):
            continue
        work = [(part(found["obj_id"]), found.pop("hypotheses")) for found in proposed]
        ingredients = (record["digest"], entry["camera"], [(each.key, poses) for each, poses in work], method)
        result = kept.record("fits", ingredients, partial(_refine, entry, work, preset))
        for found, outcome in zip(proposed, result["outcomes"].values()):
            found |= outcome
        record["seconds"] += result["seconds"]
        if detecting:
            photo = open_photo(entry)
            confirmed = [
                row for obj_id in entries for row in _confirmed(proposed, obj_id, part(obj_id), photo, entry)
            ]
            record["detections"] = {str(number): found for number, found in enumerate(confirmed)}
    save(fits, records)


def _confirmed(
    proposed: list[Record], obj_id: int, part: Part, photo: Photo, entry: PhotoEntry
) -> list[Record]:
    """The instances that were found, or one row to say that none was.

    Where a list of targets says that the part is there, that row keeps the best guess, as BOP expects.
    """
    posed = [found for found in proposed if found["obj_id"] == obj_id and "fit" in found]
    fits = [Fit.from_record(found["fit"]) for found in posed]
    evidences = [evidence(photo, part, fit) for fit in fits]
    if kept := found_among(fits, evidences, part):
        return [posed[index] for index in kept]
    is_target = str(obj_id) in (entry["targets"] or {})
    guess = posed[evidences.index(max(evidences))] if posed and is_target else {"obj_id": obj_id}
    return [guess | {"status": "not_found"}]


def _refine(entry: PhotoEntry, work: list[tuple[Part, Array]], preset: str) -> Record:
    photo = open_photo(entry)
    started = time.perf_counter()
    outcomes: Record = {}
    for number, (part, matrices) in enumerate(work):
        fit = best_fit(photo, part, [Pose.from_matrix(matrix) for matrix in matrices], PRESETS[preset])
        outcomes[str(number)] = {"fit": asdict(fit)} if fit else {"status": "no_pose"}
    return {"outcomes": outcomes, "seconds": time.perf_counter() - started}
