"""The refiner's network: dense flow from a rendering to a photo, with its spread."""

from functools import cache

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from surepose.features.devices import placement
from surepose.pose.presets import REFINER_WEIGHTS

CROP = 128
STRIDE = 2


class Conv(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, stride: int = 1):
        super().__init__(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
        )

    def fold_batch_norm(self) -> None:
        convolution, norm, _ = self
        assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        self[0] = fuse_conv_bn_eval(convolution, norm)
        del self[1]


class Residual(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.body = nn.Sequential(Conv(width, width), Conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class Correlation(nn.Module):
    """For each reference cell, a distribution over the 7x7 photo cells around it."""

    window: Tensor

    def __init__(self, width: int, side: int):
        super().__init__()
        self.embed = nn.Conv2d(width, width, 1)
        near = (torch.arange(side)[:, None] + torch.arange(-3, 4)).clamp(0, side - 1)
        window = near[:, None, :, None] * side + near[None, :, None, :]
        self.register_buffer("window", window.reshape(side * side, 49), persistent=False)

    def forward(self, both: Tensor) -> Tensor:
        photo, reference = F.normalize(self.embed(both).flatten(2).mT, dim=2).chunk(2)
        cosines = (reference @ photo.mT).gather(2, self.window.expand(len(photo), -1, -1))
        return ((cosines * 10).softmax(2) * 8).mT.unflatten(2, both.shape[2:])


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
        fine = self.features4(torch.cat([self.photo_stem(x[:, :3]), self.reference_stem(x[:, 3:])]))
        coarse = self.features8(fine)
        skips = [self.down[0](x)]
        skips.append(self.mix4(torch.cat([self.down[1](skips[-1]), self.correlate4(fine)], 1)))
        skips.append(
            self.mix8(torch.cat([self.down[2](skips[-1]), self.correlate8(coarse), coarse[len(x) :]], 1))
        )
        skips.append(self.down[3](skips[-1]))
        x = self.down[4](skips[-1])
        for block in [*self.up, self.head]:
            x = block(torch.cat([F.interpolate(x, scale_factor=2.0), skips.pop()], 1))
        x = x.float()
        return torch.cat([x[:, :2] * 4, x[:, 2:].clamp(-2.5, 4)], 1)


@cache
def shipped_network() -> FlowNet:
    network = FlowNet().eval().requires_grad_(False)
    network.load_state_dict(load_file(REFINER_WEIGHTS))
    for module in list(network.modules()):
        if isinstance(module, Conv):
            module.fold_batch_norm()
    device, dtype = placement()
    return network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
