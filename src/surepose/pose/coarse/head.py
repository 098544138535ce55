"""A part's own small network on the backbone's features: masks, surface fragments and keypoint votes."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from surepose.features.extractor import GRID, resized
from surepose.features.reduction import FeatureMaps
from surepose.geometry.poses import Pose
from surepose.geometry.view_sets import view_direction
from surepose.mesh.symmetries import Symmetries
from surepose.pose.refinement.flownet import Conv, Residual

MASK_SIDE = 2 * GRID
FRAGMENTS = 255
OFF = FRAGMENTS  # the label of a pixel that shows no fragment
INPUTS, WIDTH, HIDDEN = 192, 128, 192
PREFERRED_VIEW = np.array([0.86, 0.42, 0.29])  # on no likely axis of symmetry


def canonical(pose: Pose, symmetries: Symmetries) -> Pose:
    """The one twin that a head learns: a picture cannot say which is true."""
    views = view_direction(pose) @ symmetries.transforms[:, :3, :3]
    return pose @ Pose.from_matrix(symmetries.transforms[(views @ PREFERRED_VIEW).argmax()])


def patch_features(feature_maps: FeatureMaps) -> Tensor:
    """(B, patches, C): every feature map, each of unit variance in each patch."""
    patches = [resized(feature_map.float(), GRID).flatten(2).mT for feature_map in feature_maps]
    return torch.cat([F.layer_norm(each, each.shape[2:]) for each in patches], 2)


class Head(nn.Module):
    """Classing patches among surface fragments keeps two sides apart, where regression would average."""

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
        self.to_patches = nn.Linear(HIDDEN, FRAGMENTS)  # saved files know it by this name
        self.to_votes = nn.Linear(HIDDEN, 4 * keypoints)

    def inputs(self, features: Tensor) -> Tensor:
        """(B, patches, INPUTS): the fixed projection of `patch_features`."""
        return (features.to(self.mean) - self.mean) @ self.basis

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (B, 2, MASK_SIDE, MASK_SIDE) of the visible and whole masks, and (B, patches, HIDDEN)."""
        fine = self.stem(inputs.unflatten(1, (GRID, GRID)).permute(0, 3, 1, 2))
        half = self.half_size(fine)
        quarter = self.quarter_size(half)
        quarter = quarter + self.whole(quarter.mean((2, 3), keepdim=True))
        context = self.context(half + F.interpolate(quarter, scale_factor=2.0))
        hidden = self.mix(torch.cat([fine, F.interpolate(context, scale_factor=2.0)], 1))
        masks = F.pixel_shuffle(self.to_masks(hidden), MASK_SIDE // GRID)
        return masks.float(), hidden.permute(0, 2, 3, 1).flatten(1, 2)

    def describe(self, hidden: Tensor) -> "PatchOutputs":
        """Of patches (N, HIDDEN) that lie on the part, hidden or not."""
        hidden = hidden + self.on_part(hidden)
        votes = self.to_votes(hidden).float().unflatten(1, (-1, 4))
        return PatchOutputs(self.to_patches(hidden).float(), 4 * votes[..., :2], votes[..., 2:].clamp(-3, 3))


class PatchOutputs(NamedTuple):
    fragment_logits: Tensor  # (N, FRAGMENTS)
    offsets: Tensor  # (N, K, 2) to each keypoint, in patches
    log_spreads: Tensor  # (N, K, 2) of the offsets' Laplace scales
