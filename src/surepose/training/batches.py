"""Batches for contrastive training, streamed from the HDF5 store."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from surepose.cache.records import open_hdf5
from surepose.features.reduction import FeatureMaps
from surepose.geometry.poses import Array
from surepose.training.examples import Examples, TemplateBank

SAME_VIEW_DEG = 15.0  # a template this near a crop's orientation is no negative for it
HARD_VIEW_DEG = 50.0


class Batch(NamedTuple):
    crops: FeatureMaps  # B pictures
    templates: FeatureMaps  # 2 B: each crop's positive, then a hard negative for each
    masks: Tensor  # (2 B, patches)
    usable: Tensor  # (B, 2 B): the crop's own positive, and its true negatives


class Pair(NamedTuple):
    features: Path
    row: int
    bank: TemplateBank
    rotation: Array


def pairs_of(examples: Sequence[Examples], banks: Sequence[TemplateBank]) -> list[Pair]:
    bank_of = {bank.part.key: bank for bank in banks}
    return [
        Pair(each.features, row, bank_of[each.part.key], rotation)
        for each in examples
        for row, rotation in zip(each.rows.tolist(), each.rotations)
    ]


def angles_to_templates(bank: TemplateBank, rotation: Array) -> Array:
    """To the nearest twin of `rotation`, in degrees."""
    twins = rotation @ bank.part.symmetries.transforms[:, :3, :3]
    traces = (bank.rotations.reshape(-1, 9) @ twins.reshape(-1, 9).T).max(1)
    return np.degrees(np.arccos(((traces - 1) / 2).clip(-1, 1)))


def batches(pairs: Sequence[Pair], size: int, rng: np.random.Generator) -> Iterator[Batch]:
    """One pass over `pairs`, in an order of `rng`'s."""
    with ExitStack() as stack:
        stored = {}
        for path in {path for pair in pairs for path in (pair.features, pair.bank.features)}:
            file = stack.enter_context(open_hdf5(path))
            stored[path] = [file[str(index)] for index in range(len(file))]

        def read(places: list[tuple[Path, int]]) -> FeatureMaps:
            rows = [[feature_map[row] for feature_map in stored[path]] for path, row in places]
            return [torch.from_numpy(np.stack(feature_map)) for feature_map in zip(*rows)]

        for indices in np.array_split(rng.permutation(len(pairs)), -(-len(pairs) // size)):
            chosen = [pairs[index] for index in indices]
            angles = [angles_to_templates(pair.bank, pair.rotation) for pair in chosen]
            templates = [(pair.bank, int(each.argmin())) for pair, each in zip(chosen, angles)]
            templates += [(pair.bank, _hard_negative(each, rng)) for pair, each in zip(chosen, angles)]
            usable = [
                [bank is not pair.bank or each[row] > each.min() + SAME_VIEW_DEG for bank, row in templates]
                for pair, each in zip(chosen, angles)
            ]
            yield Batch(
                read([(pair.features, pair.row) for pair in chosen]),
                read([(bank.features, row) for bank, row in templates]),
                torch.from_numpy(np.array([bank.masks[row] for bank, row in templates])),
                torch.tensor(usable) | torch.eye(len(chosen), len(templates), dtype=torch.bool),
            )


def _hard_negative(angles: Array, rng: np.random.Generator) -> int:
    """Other objects are told apart at once; a near view of the same one is what teaches orientation."""
    beyond = angles - angles.min()
    near = np.flatnonzero((beyond > SAME_VIEW_DEG) & (beyond < HARD_VIEW_DEG))
    return int(rng.choice(near) if len(near) else angles.argmax())
