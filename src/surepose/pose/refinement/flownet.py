"""The refiner's network: dense flow from a rendering to a photo, with its spread."""

from collections.abc import Mapping
from functools import cache

import numba
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from surepose.features.devices import FrozenConv, placement
from surepose.geometry.poses import Array
from surepose.pose.shipped import REFINER_WEIGHTS
from surepose.render.raster import Surface

CROP = 128
STRIDE = 2
PADDING = 1.4  # a crop's side over the reference's extent
CELLS = np.stack(np.meshgrid(*[np.arange(0.0, CROP, STRIDE)] * 2), -1)
REACH = 3  # of a correlation layer, in its own cells


def network_input(crop: Array, surface: Surface) -> Array:
    """(CROP, CROP, 9) in [-0.5, 0.5], from a photo's uint8 crop and a rendering."""
    return _interleaved(crop, surface.shaded(), surface.depth, surface.normals)


@numba.njit(cache=True, fastmath=True)
def _interleaved(crop: Array, shaded: Array, depth: Array, normals: Array) -> Array:
    pair = np.empty((CROP, CROP, 9), np.float32)
    for y in range(CROP):
        for x in range(CROP):
            for k in range(3):
                pair[y, x, k], pair[y, x, 3 + k] = crop[y, x, k] / 255 - 0.5, shaded[y, x, k] - 0.5
            pair[y, x, 6] = (depth[y, x] > 0) - 0.5
            pair[y, x, 7], pair[y, x, 8] = normals[y, x, 0] / 2, normals[y, x, 1] / 2
    return pair


class Conv(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, stride: int = 1):
        super().__init__(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
        )

    def freeze(self) -> None:
        convolution, norm, _ = self
        assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        self[0] = FrozenConv(fuse_conv_bn_eval(convolution, norm), relu=True)
        del self[1:]


class Residual(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.body = nn.Sequential(Conv(width, width), Conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class Correlation(nn.Module):
    """For each reference cell, the logits of the 7x7 photo cells around it."""

    rows: Tensor
    window: Tensor

    def __init__(self, width: int, side: int):
        super().__init__()
        self.embed = nn.Conv2d(width, width, 1)
        near = (torch.arange(side)[:, None] + torch.arange(-REACH, REACH + 1)).clamp(0, side - 1)
        window = torch.arange(2 * REACH + 1)[:, None] * side + near[:, None]
        self.register_buffer("rows", near.flatten(), persistent=False)
        self.register_buffer("window", window.flatten(1), persistent=False)

    def forward(self, both: Tensor) -> Tensor:
        photo, reference = F.normalize(self.embed(both).permute(0, 2, 3, 1), dim=3).chunk(2)
        bands = photo.index_select(1, self.rows).view(*photo.shape[:2], -1, photo.shape[3])
        return 10 * (reference @ bands.mT).gather(3, self.window.expand(*photo.shape[:2], -1, -1))


class FlowNet(nn.Module):
    """(photo RGB, reference RGB, mask, normal x, y) - 0.5 to flow x, y and its log Laplace scale x, y.

    The output has a cell every STRIDE pixels, and covers the surface that is hidden in the photo too.
    """

    def __init__(self) -> None:
        super().__init__()
        self.photo_stem, self.reference_stem = Conv(3, 16, 2), Conv(6, 16, 2)
        self.features4 = nn.Sequential(Conv(16, 32, 2), Residual(32))
        self.features8 = nn.Sequential(Conv(32, 64, 2), Residual(64))
        self.correlate4, self.correlate8 = Correlation(32, CROP // 4), Correlation(64, CROP // 8)
        self.down = nn.ModuleList(
            [
                nn.Sequential(Conv(9, 32, 2), Conv(32, 32)),
                Conv(32, 64, 2),
                Conv(64, 96, 2),
                nn.Sequential(Conv(96, 160, 2), Residual(160)),
                nn.Sequential(Conv(160, 192, 2), Residual(192)),
            ]
        )
        self.mix4 = nn.Sequential(nn.Conv2d(64 + 49, 64, 1), Residual(64))
        self.mix8 = nn.Sequential(nn.Conv2d(96 + 49 + 64, 96, 1), Residual(96))
        self.up = nn.ModuleList([Conv(352, 160), nn.Sequential(Conv(256, 96), Conv(96, 96)), Conv(160, 32)])
        self.head = nn.Sequential(Conv(64, 32), nn.Conv2d(32, 4, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.flow_and_matches(x)[0]

    def flow_and_matches(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Also the logits (B, side, side, 49) of both correlation layers, which have a loss of their own."""
        fine = self.features4(torch.cat([self.photo_stem(x[:, :3]), self.reference_stem(x[:, 3:])]))
        coarse = self.features8(fine)
        matches = [self.correlate4(fine), self.correlate8(coarse)]
        near, far = ((logits.softmax(3) * 8).permute(0, 3, 1, 2) for logits in matches)
        skips = [self.down[0](x)]
        skips.append(self.mix4(torch.cat([self.down[1](skips[-1]), near], 1)))
        skips.append(self.mix8(torch.cat([self.down[2](skips[-1]), far, coarse[len(x) :]], 1)))
        skips.append(self.down[3](skips[-1]))
        x = self.down[4](skips[-1])
        for block in [*self.up, self.head]:
            x = block(torch.cat([F.interpolate(x, scale_factor=2.0), skips.pop()], 1))
        x = x.float()
        return torch.cat([x[:, :2] * 4, x[:, 2:].clamp(-2.5, 4)], 1), matches


def half_weights(network: nn.Module) -> dict[str, Tensor]:
    """As they are saved."""
    return {
        name: (value.half() if value.is_floating_point() else value).cpu().contiguous()
        for name, value in network.state_dict().items()
    }


def inference_network(weights: Mapping[str, Tensor]) -> FlowNet:
    network = FlowNet().eval().requires_grad_(False)
    network.load_state_dict(weights)
    for module in list(network.modules()):
        if isinstance(module, Conv):
            module.freeze()
        for name, child in module.named_children():
            if isinstance(child, nn.Conv2d):
                setattr(module, name, FrozenConv(child))
    device, dtype = placement()
    return network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


@cache
def shipped_network() -> FlowNet:
    return inference_network(load_file(REFINER_WEIGHTS))
