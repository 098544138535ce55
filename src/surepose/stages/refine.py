"""Stage: refine a shard's hypotheses into one pose for each box, each part alone and then all together."""

import time
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

from tqdm import tqdm

from surepose.cache.store import Record, Store, load, save
from surepose.geometry.crops import CropCamera
from surepose.geometry.poses import Pose
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.digests import code_digest, file_digest
from surepose.io.photos import open_photo, photo_key
from surepose.mesh.part import Part
from surepose.pose.onboarding.parts import part_of
from surepose.pose.presets import PRESETS
from surepose.pose.refinement.hypotheses import HypothesisRefiner
from surepose.pose.scene.together import Attempt, confirmed, settled_together
from surepose.pose.shipped import REFINER_WEIGHTS
from surepose.pose.trained import Trained, by_object, read_trained

Work = list[tuple[Part, Trained | None, Record]]


def refine(
    hypotheses: Path,
    fits: Path,
    photos: list[PhotoEntry],
    objects: list[ObjectEntry],
    preset: str,
    detecting: bool,
    together: bool,
    store: str | None,
    trained: list[Path] | None = None,
) -> None:
    """A photo's record gets `alone` beside its `detections` where working together changed those."""
    kept, records, files = Store(store), load(hypotheses), by_object(trained)
    entries = {entry["obj_id"]: entry for entry in objects}
    part = cache(lambda obj_id: part_of(kept, entries[obj_id]))
    learnt = cache(lambda obj_id: read_trained(files[obj_id]) if files else None)
    method = (preset, detecting, together, file_digest(REFINER_WEIGHTS), code_digest(__name__))
    for entry in tqdm(photos, "refinement", mininterval=2, delay=2):
        record = records[photo_key(entry)]
        if "digest" not in record:
            continue
        proposed = [found for found in record["detections"].values() if "hypotheses" in found]
        others = [found for found in record["detections"].values() if "hypotheses" not in found]
        work: Work = [
            (part(found["obj_id"]), learnt(found["obj_id"]), _taken_start(found)) for found in proposed
        ]
        inputs = [(each.key, own and own.key, start) for each, own, start in work]
        result = kept.record(
            "fits",
            (record["digest"], entry["camera"], inputs, method),
            partial(_refine, entry, work, preset, detecting, together),
        )
        record["seconds"] += result.pop("seconds")
        for name, outcomes in result.items():
            rows = [proposed[int(number)] | outcome for number, outcome in outcomes.items()]
            rows = _with_misses(rows, entry, list(entries)) if detecting else rows + others
            record[name] = {str(number): row for number, row in enumerate(rows)}
    save(fits, records)


def _taken_start(found: Record) -> Record:
    start = {name: found.pop(name) for name in ("hypotheses", "ranking")}
    return start | {"crop_camera": found["crop_camera"], "obj_id": int(found["obj_id"])}


def _with_misses(rows: list[Record], entry: PhotoEntry, obj_ids: list[int]) -> list[Record]:
    """A part that was not found gets one row. It keeps its best guess only where a list of targets says
    that the part is there, as BOP expects."""
    rows = [row for row in rows if row["status"] == "ok" or str(row["obj_id"]) in (entry["targets"] or {})]
    listed = {row["obj_id"] for row in rows}
    return rows + [{"obj_id": each, "status": "not_found"} for each in obj_ids if each not in listed]


def _refine(entry: PhotoEntry, work: Work, preset: str, detecting: bool, together: bool) -> Record:
    photo = open_photo(entry)
    started = time.perf_counter()
    attempts: dict[int, Attempt] = {}
    for number, (part, trained, start) in enumerate(work):
        refiner = HypothesisRefiner(photo, part, trained.refiner if trained else None)
        if fit := refiner.best_fit(list(map(Pose.from_matrix, start["hypotheses"])), PRESETS[preset]):
            crop_camera = CropCamera(**start["crop_camera"])
            attempts[number] = Attempt(start["obj_id"], refiner, fit, crop_camera, start["ranking"])
    alone = confirmed(attempts) if detecting else attempts
    joint = confirmed(attempts, alone.values()) if detecting and together else alone
    joint = settled_together(joint, PRESETS[preset]) if together else joint

    def outcomes(chosen: dict[int, Attempt]) -> Record:
        rows: dict[int, Record] = {} if detecting else {n: {"status": "no_pose"} for n in range(len(work))}
        for number, each in chosen.items():
            rows[number] = {"status": "ok" if each.is_found else "not_found", "fit": asdict(each.fit)}
        return {str(number): row for number, row in rows.items()}

    own = {} if joint == alone else {"alone": outcomes(alone)}
    return {"detections": outcomes(joint), **own, "seconds": time.perf_counter() - started}
