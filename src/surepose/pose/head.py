"""A part's own small network on the backbone's features: masks, surface patches and keypoint votes."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from surepose.features.extractor import GRID, resized
from surepose.features.reduction import Taps
from surepose.geometry.poses import Pose
from surepose.geometry.symmetries import Symmetries
from surepose.geometry.views import view_direction
from surepose.pose.flownet import Conv, Residual

MASK_SIDE = 2 * GRID
PATCHES = 255
OFF = PATCHES  # the label of a pixel that shows no patch
INPUTS, WIDTH, HIDDEN = 192, 128, 192
PREFERRED_VIEW = np.array([0.86, 0.42, 0.29])  # on no likely axis of symmetry


def canonical(pose: Pose, symmetries: Symmetries) -> Pose:
    """The one twin that a head learns: a picture cannot say which is true."""
    views = view_direction(pose) @ symmetries.transforms[:, :3, :3]
    return pose @ Pose.from_matrix(symmetries.transforms[(views @ PREFERRED_VIEW).argmax()])


def cell_features(taps: Taps) -> Tensor:
    """(B, cells, C): every tap, each of unit variance in each cell."""
    cells = [resized(tap.float(), GRID).flatten(2).mT for tap in taps]
    return torch.cat([F.layer_norm(each, each.shape[2:]) for each in cells], 2)


class Head(nn.Module):
    """Classing cells among surface patches keeps a doubt between two sides; regression would average them."""

    mean: Tensor
    basis: Tensor

    def __init__(self, channels: int, keypoints: int):
        super().__init__()
        self.design = {"channels": channels, "keypoints": keypoints}
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("basis", torch.zeros(channels, INPUTS))
        self.stem = nn.Sequential(nn.Conv2d(INPUTS, WIDTH, 1), nn.ReLU(True))
        self.half_size = nn.Sequential(Conv(WIDTH, WIDTH, 2), Conv(WIDTH, WIDTH))
        self.quarter_size = nn.Sequential(Conv(WIDTH, WIDTH, 2), Residual(WIDTH))
        self.whole = nn.Conv2d(WIDTH, WIDTH, 1)
        self.context = Conv(WIDTH, WIDTH)
        self.mix = nn.Sequential(nn.Conv2d(2 * WIDTH, HIDDEN, 1), nn.ReLU(True))
        self.to_masks = nn.Conv2d(HIDDEN, 2 * (MASK_SIDE // GRID) ** 2, 1)
        self.on_part = nn.Sequential(nn.Linear(HIDDEN, HIDDEN), nn.ReLU(True))
        self.to_patches = nn.Linear(HIDDEN, PATCHES)
        self.to_votes = nn.Linear(HIDDEN, 4 * keypoints)

    def inputs(self, features: Tensor) -> Tensor:
        """(B, cells, INPUTS): the fixed projection of `cell_features`."""
        return (features.to(self.mean) - self.mean) @ self.basis

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (B, 2, MASK_SIDE, MASK_SIDE) of the visible and whole masks, and (B, cells, HIDDEN)."""
        fine = self.stem(inputs.unflatten(1, (GRID, GRID)).permute(0, 3, 1, 2))
        half = self.half_size(fine)
        quarter = self.quarter_size(half)
        quarter = quarter + self.whole(quarter.mean((2, 3), keepdim=True))
        context = self.context(half + F.interpolate(quarter, scale_factor=2.0))
        hidden = self.mix(torch.cat([fine, F.interpolate(context, scale_factor=2.0)], 1))
        masks = F.pixel_shuffle(self.to_masks(hidden), MASK_SIDE // GRID)
        return masks.float(), hidden.permute(0, 2, 3, 1).flatten(1, 2)

    def describe(self, hidden: Tensor) -> "Cells":
        """Of cells (N, HIDDEN) that lie on the part, hidden or not."""
        hidden = hidden + self.on_part(hidden)
        votes = self.to_votes(hidden).float().unflatten(1, (-1, 4))
        return Cells(self.to_patches(hidden).float(), 4 * votes[..., :2], votes[..., 2:].clamp(-3, 3))


class Cells(NamedTuple):
    patch_logits: Tensor  # (N, PATCHES)
    offsets: Tensor  # (N, K, 2) to each keypoint, in cells
    log_spreads: Tensor  # (N, K, 2) of the offsets' Laplace scales
