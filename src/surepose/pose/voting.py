"""Where an object may be: each cell of the photo votes for a box, through the template cell most like it."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from surepose.features.dense import dense_descriptors
from surepose.features.devices import placement
from surepose.features.extractor import GRID, Extractor
from surepose.geometry.crops import BOX_PADDING, Box
from surepose.geometry.poses import Array
from surepose.pose.colours import colour_likeness
from surepose.pose.gallery import Gallery

# For each level: cells along the photo's longer side, and the box sides that it looks for, as shares of that.
LEVELS = ((81, 0.06 * 1.2 ** np.arange(9)), (29, 0.06 * 1.2 ** np.arange(9, 16)))
VOTES_PER_CELL = 3
QUIET_SHARE = 0.7  # of a photo's cells, those least like the object, do not vote
BINS = 128
VOTE_SPREAD = 0.12  # of the box's side
ANY_COLOUR_WEIGHT = 0.1  # paint and light vary, so the wrong colour weakens a vote without cancelling it


@dataclass(frozen=True, eq=False)
class Level:
    """A photo's cells at one scale, whitened by their own statistics so that clutter counts little."""

    mean: Tensor
    whitening: Tensor
    descriptors: Tensor  # (N, C)
    places: Array  # (N, 2), as shares of the photo's longer side
    colours: Array  # (N, 3)
    sides: Array


def survey(extractor: Extractor, image: Array) -> list[Level]:
    levels = []
    for cells_along, sides in LEVELS:
        grid = dense_descriptors(extractor, image, cells_along)
        (rows, columns, _), cells = grid.shape, grid.flatten(0, 1)
        variances, directions = torch.linalg.eigh(torch.cov(cells.T))
        whitening = (directions * (variances + variances.mean() + 1e-9) ** -0.5).to(*placement())
        places = (np.indices((rows, columns)).reshape(2, -1).T + 0.5) / (rows, columns) * image.shape[:2]
        colours = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA).reshape(-1, 3)
        described = _whitened(cells, cells.mean(0), whitening)
        levels.append(
            Level(cells.mean(0), whitening, described, places[:, ::-1] / max(image.shape[:2]), colours, sides)
        )
    return levels


def _whitened(cells: Tensor, mean: Tensor, whitening: Tensor) -> Tensor:
    return F.normalize((cells - mean).to(whitening) @ whitening, dim=1)


def candidate_boxes(levels: list[Level], gallery: Gallery, coloured: bool, long_side: int) -> Iterator[Box]:
    """Square boxes, the best supported first, each clear of those before it."""
    sides = np.concatenate([level.sides for level in levels])
    support = np.concatenate([_tally(level, gallery, coloured) for level in levels])
    rows, columns = (np.indices((BINS, BINS)) + 0.5) / BINS
    while support.max() > 0:
        _, row, column = np.unravel_index(support.argmax(), support.shape)
        # A part of the object gives a sharper peak than the whole, so the size is read with a lean to large.
        around = support[:, max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3].max((1, 2))
        side = sides[(around * sides**0.4).argmax()]
        x, y = columns[row, column], rows[row, column]
        yield (x - side / 2) * long_side, (y - side / 2) * long_side, side * long_side, side * long_side
        support[
            np.hypot(columns - x, rows - y) < 0.4 * np.minimum(sides, 2 * side).clip(side)[:, None, None]
        ] = 0


def _tally(level: Level, gallery: Gallery, coloured: bool) -> Array:
    """(sides, BINS, BINS): the votes for each box."""
    words = _whitened(gallery.words, level.mean, level.whitening).tensor_split(VOTES_PER_CELL)
    firsts = np.cumsum([0, *map(len, words)])
    best = [(level.descriptors @ part.T).max(1) for part in words]
    similarity = torch.stack([each.values for each in best], 1).float().cpu().numpy()
    word = torch.stack([each.indices for each in best], 1).cpu().numpy() + firsts[:-1]
    weights = (similarity - np.quantile(similarity, QUIET_SHARE)).clip(0) ** 2 / len(similarity)
    if coloured:
        weights *= ANY_COLOUR_WEIGHT + colour_likeness(level.colours[:, None], gallery.word_colours[word])
    offsets = (
        (np.stack(np.divmod(gallery.word_cells[word], GRID)[::-1], -1) - (GRID - 1) / 2) * BOX_PADDING / GRID
    )
    tallies = []
    for side in level.sides:
        centres = (level.places[:, None] - offsets * side).reshape(-1, 2)
        votes = np.histogram2d(centres[:, 1], centres[:, 0], BINS, [(0, 1), (0, 1)], weights=weights.ravel())[
            0
        ]
        tallies.append(cv2.GaussianBlur(votes, (0, 0), VOTE_SPREAD * side * BINS) * side)
    return np.array(tallies)
