"""BOP19's recalls for a table of poses."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from surepose.evaluation.errors import PoseErrors, pose_errors
from surepose.geometry.poses import Array
from surepose.io.bop.syntax import reading
from surepose.io.bop.truth import MIN_VISIBLE, Instance, PhotoId
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.meshes.read import read_mesh
from surepose.io.photos import camera_of
from surepose.io.tables import pose_from_cells
from surepose.mesh.symmetries import Symmetries

STEPS = np.arange(1, 11)
RECALLS = ["ar_mssd", "ar_mspd", "add_s", "projection_5px", "acc15"]
KEYS = ["scene_id", "im_id", "obj_id"]


@dataclass(frozen=True, eq=False)
class Model:
    """What errors are measured on: BOP's resampled mesh where the dataset has one."""

    mesh: Path

    @cached_property
    def vertices(self) -> Array:
        resampled = self.mesh.parents[1] / "models_eval" / self.mesh.name
        return read_mesh(resampled if resampled.is_file() else self.mesh, "mm").vertices

    @cached_property
    def info(self) -> tuple[float, Symmetries]:
        with reading(self.mesh.parent / "models_info.json", "a BOP models_info.json") as document:
            info = document[str(int(self.mesh.stem[4:]))]
            return float(info["diameter"]), Symmetries.from_bop(info)


def models_of(objects: list[ObjectEntry]) -> dict[int, Model]:
    return {entry["obj_id"]: Model(Path(entry["bop_mesh"])) for entry in objects}


def target_instances(
    photo: PhotoEntry, instances: list[Instance], obj_ids: list[int]
) -> dict[int, list[Instance]]:
    """By object, the instances that an estimator is expected to find: the most visible ones."""
    if photo["targets"] is None:
        counts = dict(Counter(each.obj_id for each in instances if each.visible_fraction >= MIN_VISIBLE))
    else:
        counts = {int(obj_id): count for obj_id, count in photo["targets"].items()}
    most_visible = sorted(instances, key=lambda each: -each.visible_fraction)
    return {
        obj_id: [each for each in most_visible if each.obj_id == obj_id][:count]
        for obj_id, count in counts.items()
        if obj_id in obj_ids
    }


def score_targets(
    poses: pd.DataFrame,
    photos: list[PhotoEntry],
    truth: dict[PhotoId, list[Instance]],
    models: dict[int, Model],
) -> pd.DataFrame:
    """A row for each target: the share of each metric's thresholds that it meets, and its errors.

    A target with no estimate meets none and has infinite errors.
    """
    estimates: dict[tuple[int, ...], list[tuple[str, str]]] = {}
    for *key, R, t in poses.sort_values("score", ascending=False, kind="stable")[
        [*KEYS, "R", "t"]
    ].to_numpy():
        estimates.setdefault(tuple(key), []).append((R, t))
    rows = []
    for photo in photos:
        photo_id = photo["scene_id"], photo["im_id"]
        for obj_id, targets in target_instances(photo, truth.get(photo_id, []), list(models)).items():
            best = estimates.get((*photo_id, obj_id), [])[: len(targets)]
            rows += [(*photo_id, obj_id, *row) for row in _score_object(best, targets, models[obj_id], photo)]
    return pd.DataFrame(rows, columns=[*KEYS, "visible_fraction", *RECALLS, *PoseErrors._fields])


def _score_object(
    estimates: list[tuple[str, str]], targets: list[Instance], model: Model, photo: PhotoEntry
) -> Iterator[tuple[float, ...]]:
    diameter, symmetries = model.info
    K = camera_of(photo).K
    errors = np.reshape(
        [
            pose_errors(pose_from_cells(*cells), target.pose, model.vertices, symmetries, K)
            for cells in estimates
            for target in targets
        ],
        (len(estimates), len(targets), len(PoseErrors._fields)),
    )
    mssd, mspd, add, projection, rotation, _ = np.moveaxis(errors, 2, 0)
    width = _width(photo) if estimates else 640
    tests: list[tuple[Array, Any]] = [
        (mssd, 0.05 * STEPS * diameter),
        (mspd, 5 * STEPS * width / 640),
        (add, [0.1 * diameter]),
        (projection, [5]),
        (rotation, [15]),
    ]
    shares = [np.mean([_match(error, limit) >= 0 for limit in limits], 0) for error, limits in tests]
    for index, estimate in enumerate(_match(mssd, np.inf)):
        own = errors[estimate, index] if estimate >= 0 else np.full(errors.shape[2], np.inf)
        yield targets[index].visible_fraction, *(share[index] for share in shares), *own


def _match(errors: Array, limit: float) -> Array:
    """For each target, the estimate that takes it or -1. Estimates choose in turn, the best-scored first."""
    taken_by = np.full(errors.shape[1], -1)
    for estimate, row in enumerate(errors):
        free = np.where(taken_by < 0, row, np.inf)
        if free.min() < limit:
            taken_by[free.argmin()] = estimate
    return taken_by


def _width(photo: PhotoEntry) -> int:
    with Image.open(photo["path"]) as image:
        return image.width
