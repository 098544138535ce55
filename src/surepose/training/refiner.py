"""Training the refiner: from nothing on made-up shapes, or gently on one part's mesh."""

import itertools
import multiprocessing
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from torch import Tensor
from tqdm import tqdm

from surepose.cache.keys import code_digest
from surepose.cache.store import Store
from surepose.features.devices import mixed_precision, placement
from surepose.geometry.poses import Array, Pose
from surepose.mesh.mesh import Mesh
from surepose.pose.refinement.flownet import CROP, REACH, STRIDE, FlowNet
from surepose.pose.shipped import REFINER_WEIGHTS
from surepose.render.synthetic.blobs import RADIUS_MM
from surepose.settings.run import RefinerTraining
from surepose.training.flow_batches import Stock, random_batch, stock_of
from surepose.training.flow_pairs import (
    PAIRS_PER_SHAPE,
    WITH_WRONG_POSES,
    background,
    blob_pairs,
    random_pair,
)
from surepose.training.loop import Loss, Schedule, optimise, seed_torch

FIRST_RATE, LATER_RATE, FINE_TUNING_RATE = 3e-3, 1.5e-3, 5e-5
FIRST_MATCH_WEIGHT, LATER_MATCH_WEIGHT = 1.0, 0.3
WARM_UP_STEPS = 150
WEIGHT_DECAY = 0.05
MAX_BACKGROUNDS = 4000
FINE_TUNING_BATCH = 4
SHIPPED_SHARE = 0.5  # of the fine-tuned weights, which alone choose worse among hypotheses on photos
BLOB_SHARE = 0.25  # of the part's own pairs, when fine-tuning


def laplace_loss(predicted: Tensor, log_spread: Tensor, true: Tensor) -> Tensor:
    """The negative log likelihood, weighted so that hard cells are not simply given up."""
    return ((predicted - true).abs() / log_spread.exp() + log_spread) * (0.4 * log_spread.detach()).exp()


def flow_loss(network: FlowNet, inputs: Tensor, flows: Tensor, match_weight: float) -> Tensor:
    with mixed_precision():
        predicted, matches = network.flow_and_matches(inputs)
    on = inputs[:, 6, ::STRIDE, ::STRIDE] > 0
    loss = _mean_on(laplace_loss(predicted[:, :2], predicted[:, 2:], flows).sum(1), on)
    return loss + match_weight * sum(_match_loss(logits, flows, on) for logits in matches)


def _mean_on(values: Tensor, on: Tensor) -> Tensor:
    return (values * on).sum() / on.sum().clamp(min=1)


def _match_loss(logits: Tensor, flows: Tensor, on: Tensor) -> Tensor:
    """Cross-entropy with the four cells around the flow's end."""
    pixels = CROP // logits.shape[1]
    every = pixels // STRIDE
    offsets = torch.arange(-REACH, REACH + 1, device=flows.device)
    across, down = (1 - (flows[:, :, ::every, ::every, None] / pixels - offsets).abs()).relu().unbind(1)
    wanted = (down[..., None] * across[..., None, :]).flatten(3)
    return _mean_on(-(wanted * logits.float().log_softmax(3)).sum(3), on[:, ::every, ::every])


def _loss_on(network: FlowNet, stock: Stock, batch: int, match_weight: float) -> Loss:
    return lambda: flow_loss(network, *random_batch(stock, batch), match_weight)


def _placed(network: FlowNet) -> FlowNet:
    return network.to(placement()[0], memory_format=torch.channels_last)  # type: ignore[call-overload]


def blob_stock(shapes: int, seed: tuple[int, ...], workers: int) -> Stock:
    """The same for any number of `workers`."""
    # Forked, because a spawned worker would run the job's script again.
    with multiprocessing.get_context("fork").Pool(workers, cv2.setNumThreads, (0,)) as pool:
        backgrounds = pool.map(background, [(*seed, 0, n) for n in range(min(shapes, MAX_BACKGROUNDS))])
        by_shape = pool.imap(blob_pairs, [(*seed, 1, n) for n in range(shapes)], 4)
        pairs = itertools.chain.from_iterable(tqdm(by_shape, "shapes", shapes, mininterval=2, delay=2))
        return stock_of(pairs, shapes * PAIRS_PER_SHAPE, backgrounds, props=shapes * PAIRS_PER_SHAPE)


def train_from_nothing(store: Store, settings: RefinerTraining, workers: int) -> tuple[FlowNet, pd.DataFrame]:
    """The network and its loss curve. Each round has fresh shapes and a fresh optimiser."""
    shapes, batch, seed = settings.shapes, settings.batch, settings.seed
    with torch.random.fork_rng():
        seed_torch(seed)
        network = _placed(FlowNet())

    def make_loss(number: int) -> Loss:
        match_weight = FIRST_MATCH_WEIGHT if number == 1 else LATER_MATCH_WEIGHT
        return _loss_on(network, blob_stock(shapes, (seed, number), workers), batch, match_weight)

    curve = []
    for number, steps in enumerate(settings.steps, 1):
        recipe = (settings.steps[:number], shapes, batch, seed, code_digest(__name__))
        losses = optimise(
            store.path("training", recipe).with_suffix(".pt"),
            network,
            torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY),
            Schedule(steps, FIRST_RATE if number == 1 else LATER_RATE, WARM_UP_STEPS),
            partial(make_loss, number),
            (seed, number),
        )
        curve += [(number, step, loss) for step, loss in enumerate(losses, 1)]
    return network.eval(), pd.DataFrame(curve, columns=["round", "step", "loss"])


def part_stock(mesh: Mesh, rotations: Array) -> Stock:
    """A pair for each rotation, after some of made-up shapes, which are also the occluders."""
    rng = np.random.default_rng(0)
    mesh = mesh.moved(Pose.shift(np.zeros(3)), RADIUS_MM / np.linalg.norm(mesh.hull, axis=1).max())
    shapes = range(int(BLOB_SHARE * len(rotations)) // PAIRS_PER_SHAPE + 1)
    blobs = [pair for number in shapes for pair in blob_pairs((1, number))]
    pairs = itertools.chain(blobs, (random_pair(mesh, R, rng, WITH_WRONG_POSES) for R in rotations))
    return stock_of(pairs, len(blobs) + len(rotations), (background((0, n)) for n in shapes), len(blobs))


def fine_tune(checkpoint: Path, mesh: Mesh, rotations: Array, steps: int) -> FlowNet:
    """The shipped network after `steps` more on the mesh. Batch norm keeps its statistics."""
    network, shipped = FlowNet().eval(), load_file(REFINER_WEIGHTS)
    network.load_state_dict(shipped)
    network = _placed(network)
    optimise(
        checkpoint,
        network,
        torch.optim.AdamW(network.parameters(), weight_decay=0, fused=True),
        Schedule(steps, FINE_TUNING_RATE, steps // 10 + 1),
        lambda: _loss_on(network, part_stock(mesh, rotations), FINE_TUNING_BATCH, LATER_MATCH_WEIGHT),
        seed=0,
    )
    for name, parameter in network.named_parameters():
        parameter.data.lerp_(shipped[name].to(parameter), SHIPPED_SHARE)
    return network
