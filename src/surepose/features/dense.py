"""Features over a whole photo, stitched from tiles, since attention's cost is quadratic."""

import cv2
import numpy as np
import torch
from torch import Tensor

from surepose.features.extractor import GRID, Extractor
from surepose.geometry.poses import Array

TILE, OVERLAP = 22, 2  # in patches


def tile_descriptors(extractor: Extractor, image: Array, rows: int, columns: int) -> Tensor:
    """(rows, columns, C) from one pass, at the scale that gives a patch a crop's share of pixels."""
    size = columns * extractor.size // GRID, rows * extractor.size // GRID
    scaled = cv2.resize(
        image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    )
    return extractor.descriptors(extractor.feature_maps(scaled[None]), (rows, columns))[0].unflatten(
        0, (rows, -1)
    )


def dense_descriptors(extractor: Extractor, image: Array, patches_along: int) -> Tensor:
    """(rows, columns, C), with `patches_along` patches on the photo's longer side."""
    # Even counts suit the backbones that halve their maps.
    halves = np.round(np.array(image.shape[:2]) / max(image.shape[:2]) * patches_along / 2).clip(2)
    rows, columns = (2 * halves).astype(int).tolist()
    patch = round(extractor.size / GRID)
    scaled = cv2.resize(
        image,
        (columns * patch, rows * patch),
        interpolation=cv2.INTER_AREA if columns * patch < image.shape[1] else cv2.INTER_CUBIC,
    )
    (tops, height), (lefts, width) = _spans(rows), _spans(columns)
    # A tile's rim has seen the least around it, so it counts the least.
    weight = (_ramp(height)[:, None] * _ramp(width))[..., None]
    total, weights = None, torch.zeros(rows, columns, 1)
    for top in tops:
        for left in lefts:
            tile = scaled[top * patch : (top + height) * patch, left * patch : (left + width) * patch]
            descriptors = tile_descriptors(extractor, tile, height, width)
            total = torch.zeros(rows, columns, descriptors.shape[2]) if total is None else total
            total[top : top + height, left : left + width] += descriptors * weight
            weights[top : top + height, left : left + width] += weight
    assert total is not None
    return total / weights


def _spans(patches: int) -> tuple[list[int], int]:
    """Where the tiles start, and their side."""
    count = max(1, round((patches - OVERLAP) / (TILE - OVERLAP)))
    side = 2 * -(-(patches + (count - 1) * OVERLAP) // (2 * count))
    return np.linspace(0, patches - side, count).round().astype(int).tolist(), side


def _ramp(patches: int) -> Tensor:
    return torch.minimum(torch.arange(patches) + 1, patches - torch.arange(patches)).float()
