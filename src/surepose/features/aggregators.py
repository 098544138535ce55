"""Small networks that merge a backbone's feature maps into one map for comparing a crop with a template."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from surepose.errors import InputError
from surepose.features.devices import mixed_precision, placement
from surepose.features.extractor import resized
from surepose.features.reduction import FeatureMaps
from surepose.io.weights_file import read_weights, write_weights

FORMAT_VERSION = 1
SIDE = 32
STARTING_GAIN = 10.0  # Adam's steps have a fixed size, and would soon drown smaller weights


class MapEncoder(nn.Module):
    """Works at the feature map's own resolution. The paper enlarges it first, which adds only cost."""

    mean: Tensor

    def __init__(self, width: int, side: int, channels: int, nonlinear: bool):
        super().__init__()
        stride = 2 if side >= 2 * SIDE else 1
        self.register_buffer("mean", torch.zeros(width, 1, 1))
        self.linear = nn.Conv2d(width, channels, 3, stride, 1, bias=False)
        self.branch = None
        if nonlinear:
            # Only the last layer starts at zero. If all did, none would ever get a gradient.
            last = nn.Conv2d(channels, channels, 1, bias=False)
            nn.init.zeros_(last.weight)
            hidden = max(width // 2, 1)
            first = nn.Conv2d(width, hidden, 1, bias=False)
            middle = nn.Conv2d(hidden, channels, 3, stride, 1, bias=False)
            self.branch = nn.Sequential(first, nn.ReLU(), middle, nn.ReLU(), last)

    def standardised(self, feature_map: Tensor) -> Tensor:
        """Feature maps differ in scale by orders of magnitude, and share a large mean."""
        patches = feature_map.to(self.mean, memory_format=torch.channels_last) - self.mean
        return F.rms_norm(patches.movedim(1, -1), feature_map.shape[1:2], eps=1e-6).movedim(-1, 1)

    def forward(self, feature_map: Tensor) -> Tensor:
        x = self.standardised(feature_map)
        return self.linear(x) if self.branch is None else self.linear(x) + self.branch(x)


class Aggregator(nn.Module):
    """`vanilla` sums a linear map of each feature map, `nonlinear` adds a branch to each, and `context`
    weighs them anew for every image."""

    def __init__(self, kind: str, shapes: Sequence[Sequence[int]], channels: int):
        super().__init__()
        self.design = {"kind": kind, "shapes": [list(shape) for shape in shapes], "channels": channels}
        self.encoders = nn.ModuleList(
            MapEncoder(width, side, channels, kind != "vanilla") for width, side, _ in shapes
        )
        self.weigher = None
        if kind == "context" and len(shapes) > 1:
            self.weigher = nn.Linear(channels * len(shapes), len(shapes))
            nn.init.zeros_(self.weigher.weight)
            nn.init.ones_(self.weigher.bias)

    @torch.no_grad()
    def start_from(self, patches: list[Tensor]) -> None:
        """Set the linear maps to the half-whitened principal components of each map's (N, C) patches."""
        joint = torch.cat(
            [
                F.rms_norm(feature_map - feature_map.mean(0), feature_map.shape[1:], eps=1e-6)
                for feature_map in patches
            ],
            1,
        )
        variances, directions = torch.linalg.eigh(joint.T @ joint / len(joint))
        components = (directions * variances.clamp(min=1e-4 * variances[-1].item()) ** -0.25).flip(1).T
        for encoder, feature_map, share in zip(
            self.encoders, patches, components.split([t.shape[1] for t in patches], 1)
        ):
            weight = encoder.get_parameter("linear.weight").zero_()
            weight[: len(share), :, 1, 1] = STARTING_GAIN * share[: len(weight)]
            encoder.get_buffer("mean").copy_(feature_map.mean(0)[:, None, None])

    def forward(self, feature_maps: FeatureMaps) -> Tensor:
        """(B, SIDE * SIDE, channels), of unit length."""
        with mixed_precision():
            maps = [
                encoder(feature_map) for encoder, feature_map in zip(self.encoders, feature_maps, strict=True)
            ]
        maps = [each.float() for each in maps]
        if self.weigher is not None:
            weights = self.weigher(torch.cat([each.mean((2, 3)) for each in maps], 1)).softmax(1)
            maps = [each * weight[:, None, None, None] for each, weight in zip(maps, weights.T)]
        by_side: dict[int, Tensor] = {}
        for each in maps:
            by_side[each.shape[-1]] = by_side.get(each.shape[-1], 0) + each
        total = torch.stack([resized(each, SIDE) for each in by_side.values()]).sum(0)
        return F.normalize(total.flatten(2).mT, dim=2)


def side_by_side(feature_maps: FeatureMaps, means: list[Tensor]) -> Tensor:
    """The baseline with no aggregator: every feature map, centred and of unit length."""
    side = min(max(feature_map.shape[-1] for feature_map in feature_maps), SIDE)
    maps = [
        F.normalize(resized(feature_map - mean[:, None, None], side), dim=1)
        for feature_map, mean in zip(feature_maps, means)
    ]
    return torch.cat(maps, 1).flatten(2).mT / len(feature_maps) ** 0.5


def save_aggregator(path: Path, aggregator: Aggregator, features: str) -> None:
    """`features` identifies the backbone and the feature maps that it was trained on."""
    about = {"version": FORMAT_VERSION, "features": features, "design": aggregator.design}
    write_weights(path, aggregator.state_dict(), about)


def load_aggregator(path: Path, features: str) -> Aggregator:
    weights, about = read_weights(path, "an aggregator", {"features", "design"}, FORMAT_VERSION)
    if about["features"] != features:
        raise InputError(
            f"{path}: was trained on other features. Use its `features` settings, or train again."
        )
    aggregator = Aggregator(**about["design"])
    aggregator.load_state_dict(weights)
    return aggregator.to(placement()[0]).eval().requires_grad_(False)
