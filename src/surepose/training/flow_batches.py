"""Batches for the refiner. Each use of a pair gets new clutter, occluders, colours and camera faults."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from surepose.features.devices import placement
from surepose.geometry.poses import Array
from surepose.pose.refinement.flownet import CROP
from surepose.training.flow_pairs import Pair

RESOLUTIONS = (48, 56, 64, 80, 96, 128)
TRANSPOSED_CHANNELS = [0, 1, 2, 3, 4, 5, 6, 8, 7]  # the normal's x and y change places


@dataclass(frozen=True, eq=False)
class Stock:
    """Stacked pairs and backgrounds, on the device. The first `props` cut-outs also serve as occluders."""

    cutouts: Tensor
    references: Tensor
    flows: Tensor
    backgrounds: Tensor
    props: int


def stock_of(pairs: Iterable[Pair], count: int, backgrounds: Iterable[Array], props: int) -> Stock:
    """Filled in place, since a full round's pairs take 17 GB."""
    device = placement()[0]
    stacks: list[Tensor] = []
    for row, pair in zip(range(count), pairs, strict=True):
        parts = [torch.from_numpy(part) for part in pair]
        stacks = stacks or [part.new_empty((count, *part.shape), device=device) for part in parts]
        for stack, part in zip(stacks, parts):
            stack[row] = part
    cutouts, references, flows = stacks
    pictures = torch.stack([torch.from_numpy(each) for each in backgrounds]).to(device)
    return Stock(cutouts, references, flows, pictures, props)


def random_batch(stock: Stock, size: int) -> tuple[Tensor, Tensor]:
    """The network's input (B, 9, CROP, CROP), and the true flow (B, 2, CROP / STRIDE, CROP / STRIDE)."""
    rows = torch.randint(len(stock.cutouts), (size,))
    scenes = _in_clutter(_pictures(stock.cutouts[rows]), stock)
    photos = torch.cat([_through_camera(some) for some in scenes.chunk(4)])
    references, flows = _pictures(stock.references[rows]), stock.flows[rows].permute(0, 3, 1, 2).float()
    colours = torch.randperm(3)
    inputs = torch.cat([photos[:, colours], references[:, colours], references[:, 3:]], 1)
    if torch.rand(()) < 0.5:
        inputs, flows = inputs.mT[:, TRANSPOSED_CHANNELS], flows.mT.flip(1)
    return (inputs - 0.5).contiguous(memory_format=torch.channels_last), flows


def _pictures(stacked: Tensor) -> Tensor:
    return stacked.permute(0, 3, 1, 2).contiguous() / 255


def _uniform(pictures: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return pictures.new_empty(len(pictures), channels, 1, 1).uniform_(low, high)


def _in_clutter(cutouts: Tensor, stock: Stock) -> Tensor:
    mask = cutouts[:, 3:]
    scenes = _pictures(stock.backgrounds[torch.randint(len(stock.backgrounds), (len(mask),))])
    scenes *= _uniform(mask, 0.5, 1.1, 3)
    for _ in range(2):
        _add_props(scenes, stock, share=0.6, nearest=0.3)
    shadow = F.avg_pool2d(mask.roll(torch.randint(-8, 9, (2,)).tolist(), (2, 3)), (9, 1), 1, (4, 0))
    scenes *= 1 - _uniform(mask, 0, 0.7) * F.avg_pool2d(shadow, (1, 9), 1, (0, 4))
    scenes.lerp_(_recoloured(cutouts[:, :3]), mask)
    for share in (0.6, 0.25):
        _add_props(scenes, stock, share, nearest=0.45)
    return scenes


def _add_props(scenes: Tensor, stock: Stock, share: float, nearest: float) -> None:
    """Paste another shape over a `share` of the scenes, at least `nearest` half sides from the middle."""
    chosen = torch.nonzero(torch.rand(len(scenes)) < share)[:, 0]
    if not len(chosen):
        return
    props = _pictures(stock.cutouts[torch.randint(stock.props, chosen.shape)])
    angle, scale, distance = (
        _uniform(props, *limits).flatten() for limits in ((0, 2 * torch.pi), (0.6, 1.4), (nearest, 1.3))
    )
    zero = torch.zeros_like(scale)
    placing = torch.stack([scale, zero, distance * angle.cos(), zero, scale, distance * angle.sin()], 1)
    grid = F.affine_grid(placing.view(-1, 2, 3), list(props.shape), align_corners=False)
    props = F.grid_sample(props, grid, align_corners=False)
    scenes[chosen] = scenes[chosen] * (1 - props[:, 3:]) + props[:, :3]


def _recoloured(colours: Tensor) -> Tensor:
    uneven = F.interpolate(colours.new_empty(len(colours), 1, 4, 4).normal_(1, 0.17), CROP, mode="bicubic")
    colours = colours * uneven * (_uniform(colours, 0.5, 1.3) * _uniform(colours, 0.85, 1.15, 3))
    return colours.mean(1, keepdim=True).lerp(colours, _uniform(colours, 0.6, 1.4))


def _through_camera(scenes: Tensor) -> Tensor:
    """Fewer pixels, blur or sharpening, bleeding colours, noise and another exposure."""
    side = RESOLUTIONS[torch.randint(len(RESOLUTIONS), ())]
    small = F.interpolate(scenes, side, mode="bilinear", antialias=True)
    blurred = F.avg_pool2d(small, 3, 1, 1, count_include_pad=False)
    small = small + _uniform(small, -0.6, 1.2) * (small - blurred)
    lost = blurred - small
    small += _uniform(small, 0, 1) * (lost - lost.mean(1, keepdim=True))
    small += _uniform(small, 0, 0.025) * torch.randn_like(small)
    photos = F.interpolate(small, CROP, mode="bicubic").clamp(0, 1)
    return photos ** _uniform(photos, 0.8, 1.35) * _uniform(photos, 0.6, 1.3).clamp(max=1)
