"""Features over a whole photo, stitched from tiles, since attention's cost is quadratic."""

import cv2
import numpy as np
import torch
from torch import Tensor

from surepose.features.extractor import GRID, Extractor
from surepose.geometry.poses import Array

TILE, OVERLAP = 22, 2  # in cells


def tile_descriptors(extractor: Extractor, image: Array, rows: int, columns: int) -> Tensor:
    """(rows, columns, C) from one pass, at the scale that gives a cell a crop's share of pixels."""
    size = columns * extractor.size // GRID, rows * extractor.size // GRID
    scaled = cv2.resize(
        image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    )
    return extractor.descriptors(extractor.taps(scaled[None]), (rows, columns))[0].unflatten(0, (rows, -1))


def dense_descriptors(extractor: Extractor, image: Array, cells_along: int) -> Tensor:
    """(rows, columns, C), with `cells_along` cells on the photo's longer side."""
    # Even counts suit the backbones that halve their maps.
    halves = np.round(np.array(image.shape[:2]) / max(image.shape[:2]) * cells_along / 2).clip(2)
    rows, columns = (2 * halves).astype(int).tolist()
    cell = round(extractor.size / GRID)
    scaled = cv2.resize(
        image,
        (columns * cell, rows * cell),
        interpolation=cv2.INTER_AREA if columns * cell < image.shape[1] else cv2.INTER_CUBIC,
    )
    (tops, height), (lefts, width) = _spans(rows), _spans(columns)
    # A tile's rim has seen the least around it, so it counts the least.
    weight = (_ramp(height)[:, None] * _ramp(width))[..., None]
    total, weights = None, torch.zeros(rows, columns, 1)
    for top in tops:
        for left in lefts:
            tile = scaled[top * cell : (top + height) * cell, left * cell : (left + width) * cell]
            descriptors = tile_descriptors(extractor, tile, height, width)
            total = torch.zeros(rows, columns, descriptors.shape[2]) if total is None else total
            total[top : top + height, left : left + width] += descriptors * weight
            weights[top : top + height, left : left + width] += weight
    assert total is not None
    return total / weights


def _spans(cells: int) -> tuple[list[int], int]:
    """Where the tiles start, and their side."""
    count = max(1, round((cells - OVERLAP) / (TILE - OVERLAP)))
    side = 2 * -(-(cells + (count - 1) * OVERLAP) // (2 * count))
    return np.linspace(0, cells - side, count).round().astype(int).tolist(), side


def _ramp(cells: int) -> Tensor:
    return torch.minimum(torch.arange(cells) + 1, cells - torch.arange(cells)).float()
