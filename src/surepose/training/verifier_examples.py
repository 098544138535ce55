"""What the verifier learns from: refined poses, right and wrong, each with its errors."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from surepose.geometry.crops import Photo
from surepose.geometry.poses import Array, Pose, angle_between, project, unit
from surepose.mesh.part import Part
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.hypotheses import CONTENDING, is_same_pose
from surepose.pose.verification.cues import measure_cues

RIVALS = 3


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
    rivals: Array  # (N, RIVALS): how many rows further on its rivals are, and 0 for none


def tabulated(examples: Iterable[Example], obj_id: int = 0) -> Table:
    """The examples of one part in one photo must follow each other."""
    names, rows = [], []
    for _, group in itertools.groupby(examples, lambda each: (each.photo, each.part)):
        measured = [(each, cues) for each in group if (cues := measure_cues(each.photo, each.part, each.fit))]
        for number, (each, cues) in enumerate(measured):
            names = list(cues)
            others = [n for n, (other, _) in enumerate(measured) if _is_rival(each, other)]
            others.sort(key=lambda n: measured[n][0].fit.log_flow_scale)
            rivals = [n - number for n in others] + [0] * RIVALS
            rows.append((list(cues.values()), each.kind, obj_id, misses_of(each), rivals[:RIVALS]))
    return Table(names, *(np.array([row[column] for row in rows]) for column in range(5)))


def _is_rival(example: Example, other: Example) -> bool:
    """Whether the two would meet as finalists for one box."""
    part, one, two = example.part, example.fit, other.fit
    return bool(
        abs(one.log_flow_scale - two.log_flow_scale) < CONTENDING
        and np.linalg.norm(np.cross(one.pose.t, unit(two.pose.t))) < part.mesh.diameter / 2
        and not is_same_pose(part, one.pose, two.pose)
    )


def joined(tables: Sequence[Table]) -> Table:
    tables = [table for table in tables if table.names]
    return Table(tables[0].names, *map(np.concatenate, zip(*(table[1:] for table in tables))))


def misses_of(example: Example) -> Array:
    """Against the twin whose pixels are nearest."""
    _, photo, part, fit, truths = example
    if not truths:
        return np.full(3, np.inf)
    corners, K = part.hull[:: len(part.hull) // 200 + 1], photo.camera.K
    rotations, translations = map(np.concatenate, zip(*(part.symmetries.twins(truth) for truth in truths)))
    pixels = project(fit.pose.apply(corners), K)
    twins = project(corners @ rotations.swapaxes(1, 2) + translations[:, None], K)
    distances = np.linalg.norm(twins - pixels, axis=2).max(1)
    nearest = distances.argmin()
    size = part.mesh.diameter * K[0, 0] / np.linalg.norm(translations[nearest])
    return np.array(
        [angle_between(rotations[nearest], fit.pose.R), distances[nearest], distances[nearest] / size]
    )
