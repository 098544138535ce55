"""Training a part's head on cached features, which are cut and pasted into new scenes for each batch."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional as F

from surepose.cache.store import Record
from surepose.features.devices import mixed_precision, placement
from surepose.features.extractor import GRID, PATCH_CENTRES
from surepose.geometry.poses import Array
from surepose.mesh.mesh import farthest_points
from surepose.pose.coarse.fragments import FragmentViews
from surepose.pose.coarse.head import FRAGMENTS, INPUTS, MASK_SIDE, OFF, Head
from surepose.training.loop import Schedule, optimise, seed_torch
from surepose.training.muon import Muon
from surepose.training.refiner import laplace_loss

BATCH = 16
RATE = 0.015
WEIGHT_DECAY = 0.3
TEMPLATE_SHARE = 0.2
PLAIN_SHARE = 0.25  # of the templates, which keep their grey background
OCCLUDED_SHARE = 0.5
NOISE = 0.7
DROPPED_CHANNELS, DROPPED_PATCHES = 0.15, 0.1
WHITENING = 0.25
VOTE_WEIGHT = 0.2
MAX_SHIFT = 1  # patches
PIXELS = MASK_SIDE // GRID  # of the labels, along a patch's side


@dataclass(frozen=True, eq=False)
class Lessons:
    """Patch by patch; the renders, then the templates."""

    inputs: Tensor  # (N * patches, INPUTS)
    fragments: Tensor  # (N * patches, PIXELS²): a fragment, or OFF
    visible: Tensor  # (N * patches, PIXELS²)
    keypoints: Tensor  # (N, K, 2) in patches
    clutter: Tensor  # (renders, patches) rows of `inputs`: each render with its part painted out
    likeness: Tensor  # (FRAGMENTS + 1, FRAGMENTS): a label's share for each fragment near it


def prepare(
    renders: Iterable[Record], templates: Iterable[Record], hull: Array, model_keypoints: Array
) -> tuple[Head, FragmentViews, Lessons]:
    """An untrained head, and all that it is to learn from blocks of examples."""
    head, blocks, counts = None, [], []
    for source in (renders, templates):
        for block in source:
            features = torch.from_numpy(block["features"])
            head = head or _untrained(features, block["visible"], len(model_keypoints))
            inputs = head.inputs(features).flatten(0, 1).half()
            blocks.append(
                {name: block[name] for name in block.keys() - {"features"}} | {"inputs": inputs.numpy()}
            )
        counts.append(sum(len(block["whole"]) for block in blocks))
    assert head
    examples = {name: np.concatenate([block.pop(name) for block in blocks]) for name in list(blocks[0])}
    rendered = counts[0]

    surface = examples["points"][examples["whole"]]
    sample = surface[np.random.default_rng(0).integers(len(surface), size=20_000)]
    centres = sample[farthest_points(sample, FRAGMENTS)]
    labels = np.full(examples["whole"].shape, OFF, np.uint8)
    labels[examples["whole"]] = KDTree(centres).query(surface)[1]
    distances = torch.cdist(torch.from_numpy(centres), torch.from_numpy(centres))
    spacing = distances.sort(1).values[:, 1].mean() + 1e-6
    likeness = F.pad((-2 * (distances / spacing).square()).softmax(1), (0, 0, 0, 1))

    fragments = _by_patch(labels)
    shares = torch.zeros(len(labels) - rendered, FRAGMENTS + 1)
    shares.scatter_(1, fragments[rendered:].flatten(1).long(), 1)
    views = FragmentViews(
        torch.from_numpy(centres),
        torch.from_numpy(hull[farthest_points(hull, 200)]),
        torch.from_numpy(examples["rotation"][rendered:]),
        torch.from_numpy(labels[rendered:]),
        _in_patches(centres, examples["projection"][rendered:]).half(),
        shares[:, :FRAGMENTS] > 0,
    )
    visible = _by_patch(examples["visible"])
    lessons = Lessons(
        torch.from_numpy(examples["inputs"]),
        fragments.flatten(0, 1),
        visible.flatten(0, 1),
        _in_patches(model_keypoints, examples["projection"]),
        _painted_out(visible[:rendered].any(2)),
        likeness,
    )
    return head, views, lessons


def _untrained(features: Tensor, visible: Array, keypoints: int) -> Head:
    """It sees the principal components of patches, most of them on the part, partly whitened."""
    with torch.random.fork_rng():
        seed_torch(0)
        head = Head(features.shape[2], keypoints)
        patches = features[_by_patch(visible).any(2) | (torch.rand(features.shape[:2]) < 0.2)].float()
    variances, directions = torch.linalg.eigh(patches.T.cov().double())
    variances, directions = variances.flip(0)[:INPUTS].clamp(min=1e-6), directions.flip(1)[:, :INPUTS]
    gains = variances**-WHITENING
    head.mean[:] = patches.mean(0)
    head.basis[:, : len(gains)] = directions * gains / (variances * gains**2).mean().sqrt()
    return head


def _by_patch(pixels: Array) -> Tensor:
    return F.pixel_unshuffle(torch.from_numpy(pixels)[:, None], PIXELS).flatten(2).mT.contiguous()


def _in_patches(points: Array, projections: Array) -> Tensor:
    homogeneous = np.c_[points, np.ones(len(points))] @ projections.swapaxes(1, 2)
    return torch.from_numpy((homogeneous[..., :2] / homogeneous[..., 2:] + 0.5) / PIXELS - 0.5).float()


def _painted_out(on_part: Tensor) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    elsewhere = torch.multinomial(~on_part + 1e-9, GRID**2, replacement=True, generator=generator)
    return torch.arange(len(on_part))[:, None] * GRID**2 + elsewhere.where(on_part, torch.arange(GRID**2))


def random_batch(lessons: Lessons, size: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Inputs, fragments, visible pixels and keypoints of shifted examples, with other renders' clutter."""
    renders = len(lessons.clutter)
    is_template = torch.rand(size) < TEMPLATE_SHARE
    chosen = torch.randint(renders, len(lessons.keypoints), (size,))
    chosen = chosen.where(is_template, torch.randint(renders, (size,)))
    shifts = torch.randint(-MAX_SHIFT, MAX_SHIFT + 1, (size, 1, 2))
    sources = PATCH_CENTRES.long() - shifts
    inside = ((sources >= 0) & (sources < GRID)).all(2)
    rows = chosen[:, None] * GRID**2 + (sources.clamp(0, GRID - 1) * torch.tensor([1, GRID])).sum(2)
    fragments = lessons.fragments[rows].masked_fill(~inside[..., None], OFF)

    new_background = is_template & (torch.rand(size) > PLAIN_SHARE)
    pasted = ~inside | _random_occluders(size) | (new_background[:, None] & (fragments == OFF).all(2))
    clutter = lessons.clutter[torch.randint(renders, (size,))]
    inputs = F.embedding(clutter.where(pasted, rows), lessons.inputs).float()
    # A real photo's features differ from a render's in all patches alike.
    inputs += NOISE * torch.randn(size, 1, INPUTS)
    inputs *= F.dropout(torch.ones(size, 1, INPUTS), DROPPED_CHANNELS)
    inputs *= torch.rand(size, GRID**2, 1) > DROPPED_PATCHES
    return inputs, fragments, lessons.visible[rows] & ~pasted[..., None], lessons.keypoints[chosen] + shifts


def _random_occluders(count: int) -> Tensor:
    """(count, patches): discs that reach from one side to about the middle."""
    angles, radii = 2 * torch.pi * torch.rand(count, 1), GRID * (0.15 + 0.5 * torch.rand(count, 1))
    distances = radii + GRID * (0.35 * torch.rand(count, 1) - 0.12)
    middles = (GRID - 1) / 2 + distances * torch.cat([angles.cos(), angles.sin()], 1)
    return (torch.cdist(middles, PATCH_CENTRES) < radii) & (torch.rand(count, 1) < OCCLUDED_SHARE)


def head_loss(head: Head, lessons: Lessons) -> Tensor:
    device = placement()[0]
    inputs, fragments, visible, keypoints = (each.to(device) for each in random_batch(lessons, BATCH))
    whole = fragments != OFF
    examples, patches = whole.any(2).nonzero().unbind(1)
    # A length that changes with every batch would make the CPU's library compile its kernels anew.
    padding = -len(patches) % 256
    weights = F.pad(torch.ones(len(patches), device=device), (0, padding)) / max(len(patches), 1)
    examples, patches = F.pad(examples, (0, padding)), F.pad(patches, (0, padding))
    with mixed_precision():
        masks, hidden = head(inputs)
        described = head.describe(hidden.flatten(0, 1).index_select(0, examples * GRID**2 + patches))

    masks = F.pixel_unshuffle(masks, PIXELS).flatten(2).mT
    mask_loss = F.binary_cross_entropy_with_logits(masks, torch.cat([visible, whole], 2).float())
    wanted = F.embedding_bag(fragments[examples, patches].long(), lessons.likeness.to(device), mode="sum")
    fragment_loss = F.cross_entropy(described.fragment_logits, wanted / PIXELS**2, reduction="none")
    offsets = keypoints[examples] - PATCH_CENTRES.to(device)[patches, None]
    vote_loss = laplace_loss(described.offsets, described.log_spreads, offsets).mean((1, 2))
    return 2 * mask_loss + weights @ (fragment_loss + VOTE_WEIGHT * vote_loss)


def train_head(checkpoint: Path, head: Head, lessons: Lessons, steps: int) -> list[float]:
    head.to(placement()[0], memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser, schedule = Muon(head.parameters(), WEIGHT_DECAY), Schedule(steps, RATE, steps // 30 + 1)
    losses = optimise(
        checkpoint, head, optimiser, schedule, lambda: partial(head_loss, head, lessons), seed=0
    )
    head.eval()
    return losses
