"""An object's templates, boiled down to what retrieval and matching need."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from surepose.features.devices import placement
from surepose.features.extractor import GRID, Extractor, read_taps
from surepose.geometry.poses import Array
from surepose.io.digests import code_digest
from surepose.io.store import Record, Store, load, write_record
from surepose.render.templates import Template, Templates

DIMENSIONS = 128
MAX_CELLS = 160
PIXELS_PER_CELL = 7  # odd, so that a pixel lies at each cell's centre
# Cells in this order cover a template evenly wherever the list is cut.
_ROWS, _COLUMNS = np.divmod(np.arange(GRID * GRID), GRID)
EVEN_ORDER = np.argsort((_ROWS * 0.7548776662 + _COLUMNS * 0.5698402910) % 1)


@dataclass(frozen=True, eq=False)
class Gallery:
    """Each template lists its first `counts` cells on the object, then repeats them up to MAX_CELLS."""

    key: str
    mean: Tensor  # (C,)
    basis: Tensor  # (C, D), the principal directions first
    descriptors: Tensor  # (N, MAX_CELLS, D), of unit length
    cells: Array  # (N, MAX_CELLS) places in the grid
    points: Array  # (N, MAX_CELLS, 3) in the model's frame
    counts: Array  # (N,)
    poses: Array  # (N, 4, 4)

    def describe(self, descriptors: Tensor) -> Tensor:
        """A crop's (cells, C) descriptors in this object's own space."""
        return _described(descriptors, self.mean, self.basis).to(self.descriptors)


def _described(descriptors: Tensor, mean: Tensor, basis: Tensor) -> Tensor:
    return F.normalize((descriptors - mean) @ basis, dim=-1)


def gallery_of(store: Store, extractor: Extractor, templates: Templates) -> Gallery:
    ingredients = (templates.key, extractor.key, code_digest(__name__))
    path = store.file("galleries", ingredients, lambda file: write_record(file, _build(extractor, templates)))
    record = load(path)
    mean, basis, descriptors = (torch.from_numpy(record.pop(n)) for n in ("mean", "basis", "descriptors"))
    return Gallery(path.stem, mean, basis, descriptors.to(*placement()), **record)


def _build(extractor: Extractor, templates: Templates) -> Record:
    layouts = [_layout(template) for template in templates.each(GRID * PIXELS_PER_CELL)]
    record = {name: np.array([layout[name] for layout in layouts]) for name in layouts[0]}
    cells = iter(torch.from_numpy(record["cells"]))
    chosen = [
        descriptors[next(cells)].half()
        for taps in read_taps(extractor.of_templates(templates))
        for descriptors in extractor.descriptors(taps)
    ]
    sample = torch.cat([template[:24] for template in chosen]).float()
    mean = sample.mean(0)
    directions = F.normalize(sample - mean, dim=1)
    basis = torch.linalg.eigh((directions.T @ directions).double())[1].flip(1)[:, :DIMENSIONS].float()
    descriptors = torch.stack([_described(template, mean, basis).half() for template in chosen])
    return {**record, "mean": mean.numpy(), "basis": basis.numpy(), "descriptors": descriptors.numpy()}


def _layout(template: Template) -> Record:
    side = PIXELS_PER_CELL
    depth = template.depth.reshape(GRID, side, GRID, side).swapaxes(1, 2).reshape(GRID * GRID, -1)
    covered = (depth > 0).mean(1)
    # A wire or a plate seen edge on fills no cell.
    cells = EVEN_ORDER[covered[EVEN_ORDER] >= min(0.5, covered.max() / 2)]
    offsets = np.stack(np.divmod(np.arange(side * side), side)[::-1], 1)
    remoteness = np.linalg.norm(offsets - side // 2, axis=1)
    nearest = np.where(depth[cells] > 0, remoteness, np.inf).argmin(1)
    pixels = np.c_[_COLUMNS[cells], _ROWS[cells]] * side + offsets[nearest]
    rays = np.c_[pixels, np.ones(len(cells))] @ np.linalg.inv(template.K).T
    points = template.pose.inverse.apply(rays * depth[cells, nearest, None])
    return {
        "cells": np.resize(cells, MAX_CELLS),
        "points": np.resize(points, (MAX_CELLS, 3)).astype(np.float32),
        "counts": min(len(cells), MAX_CELLS),
        "poses": template.pose.matrix,
    }
