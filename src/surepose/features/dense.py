"""Features over a whole photo, stitched from tiles, since attention's cost is quadratic."""

import cv2
import numpy as np
import torch
from torch import Tensor

from surepose.features.extractor import GRID, Extractor
from surepose.geometry.poses import Array

OVERLAP = 3  # cells


def dense_descriptors(extractor: Extractor, image: Array, cells_along: int) -> Tensor:
    """(rows, columns, C), with `cells_along` cells on the photo's longer side. A tile is one crop's size."""
    shape = np.maximum(np.round(np.array(image.shape[:2]) / max(image.shape[:2]) * cells_along), GRID)
    rows, columns = shape.astype(int).tolist()
    cell = extractor.size / GRID
    size = round(columns * cell), round(rows * cell)
    scaled = cv2.resize(
        image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    )
    # A tile's rim has seen the least around it, so it counts the least.
    ramp = torch.minimum(torch.arange(GRID) + 1, GRID - torch.arange(GRID)).float()
    weight = (ramp[:, None] * ramp)[..., None]
    total, weights = None, torch.zeros(rows, columns, 1)
    for top in _starts(rows):
        for left in _starts(columns):
            y, x = (
                min(round(top * cell), size[1] - extractor.size),
                min(round(left * cell), size[0] - extractor.size),
            )
            tile = scaled[None, y : y + extractor.size, x : x + extractor.size].copy()
            descriptors = extractor.descriptors(extractor.taps(tile))[0].unflatten(0, (GRID, GRID))
            total = torch.zeros(rows, columns, descriptors.shape[2]) if total is None else total
            total[top : top + GRID, left : left + GRID] += descriptors * weight
            weights[top : top + GRID, left : left + GRID] += weight
    assert total is not None
    return total / weights


def _starts(cells: int) -> list[int]:
    count = -(-(cells - OVERLAP) // (GRID - OVERLAP))
    return np.linspace(0, cells - GRID, count).round().astype(int).tolist()
