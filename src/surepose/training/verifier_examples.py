"""What the verifier learns from: refined poses, right and wrong, each with its errors."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surepose.geometry.crops import Photo
from surepose.geometry.poses import Array, Pose, project
from surepose.mesh.part import Part
from surepose.mesh.symmetries import Symmetries
from surepose.pose.refinement.fit import Fit
from surepose.pose.verification.cues import measure_cues
from surepose.uncertainty.pose_bound import error_scales, twin_errors


class Example(NamedTuple):
    kind: str  # how it came about
    photo: Photo
    part: Part
    fit: Fit  # aligned
    truths: Sequence[Pose]  # the part's instances in the photo


class Table(NamedTuple):
    """A row for each example that could be compared with its photo."""

    names: list[str]
    cues: Array  # (N, names)
    kinds: Array  # (N,)
    obj_ids: Array  # (N,) 0 for a made-up part
    misses: Array  # (N, 3) from the nearest instance: degrees, pixels, and those over the part's size
    excesses: Array  # (N, 3): the log of its rotation, lateral and depth errors over those of its covariance


def tabulated(examples: Iterable[Example], obj_id: int = 0) -> Table:
    names, rows = [], []
    for each in examples:
        if cues := measure_cues(each.photo, each.part, each.fit):
            names = list(cues)
            rows.append((list(cues.values()), each.kind, obj_id, *misses_of(each)))
    return Table(names, *(np.array([row[column] for row in rows]) for column in range(5)))


def joined(tables: Sequence[Table]) -> Table:
    tables = [table for table in tables if table.names]
    return Table(tables[0].names, *map(np.concatenate, zip(*(table[1:] for table in tables))))


def misses_of(example: Example) -> tuple[Array, Array]:
    """Its `misses` and its `excesses`, against the twin whose pixels are nearest."""
    _, photo, part, fit, truths = example
    if not truths:
        return np.full(3, np.inf), np.full(3, np.inf)
    corners, K = part.hull[:: len(part.hull) // 200 + 1], photo.camera.K
    rotations, translations = map(np.concatenate, zip(*(part.symmetries.twins(truth) for truth in truths)))
    pixels = project(fit.pose.apply(corners), K)
    twins = project(corners @ rotations.swapaxes(1, 2) + translations[:, None], K)
    distances = np.linalg.norm(twins - pixels, axis=2).max(1)
    nearest = distances.argmin()
    twin = Pose(rotations[nearest], translations[nearest])
    errors = twin_errors(replace(part, symmetries=Symmetries()), fit.pose, twin)[0]
    size = part.mesh.diameter * K[0, 0] / np.linalg.norm(twin.t)
    excesses = np.log(errors / error_scales(part, fit.pose, fit.covariance, fit.log_flow_scale) + 1e-3)
    return np.array([errors[0], distances[nearest], distances[nearest] / size]), excesses[[0, 2, 3]]
