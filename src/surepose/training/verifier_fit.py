"""Fitting the verifier to a table of examples."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from surepose.geometry.poses import Array
from surepose.pose.refinement.fit import HOPELESS
from surepose.pose.verification.verifier import Verifier, standardised
from surepose.training.verifier_examples import Table

# Degrees, pixels and shares of the part's size. A pose between right and wrong is not taught.
RENDERED_RIGHT, RENDERED_WRONG = np.array([12, 25, 0.1]), np.array([22, 25, 0.2])
REAL_RIGHT, REAL_WRONG = np.array([20, 25, 0.3]), np.array([40, 25, 0.45])  # real labels have errors
# Each right pose comes with look-alikes, many of which no photo could tell from it; in use they are rarer.
# A search tries far more places for an absent part than the examples do. Blender's photos are few.
KIND_WEIGHTS = {"revision": 0.4, "mirror image": 0.4, "flip": 0.4, "absent": 3.0, "sunlit": 2.5}
REAL_WEIGHT, REAL_RIGHT_WEIGHT = 0.7, 1.0
NOISE, REAL_NOISE = 0.12, 0.4  # on the cues: with less, the model learns the few real objects by heart
ALONE = 0.3  # of the loss judges a pose without its rivals, since the right one is not always among them
MEMBERS, WIDTH, STEPS, BATCH, LEARNING_RATE, DECAY = 4, 64, 2000, 256, 0.01, 0.3


def labels_of(table: Table) -> tuple[Array, Array]:
    """Which examples are right, and which wrong."""
    is_real = table.obj_ids[:, None] > 0
    right = (table.misses <= np.where(is_real, REAL_RIGHT, RENDERED_RIGHT)).all(1)
    return right, (table.misses > np.where(is_real, REAL_WRONG, RENDERED_WRONG)).any(1)


def fitted_verifier(table: Table, left_out: int | None = None) -> Verifier:
    """Without the examples of the real object `left_out`."""
    right, wrong = labels_of(table)
    weights = np.where(table.obj_ids > 0, np.where(right, REAL_RIGHT_WEIGHT, REAL_WEIGHT), 1.0)
    weights *= [KIND_WEIGHTS.get(kind, 1) for kind in table.kinds]
    weights *= (right | wrong) & (table.obj_ids != left_out)
    mean, deviation = table.cues[weights > 0].mean(0), table.cues[weights > 0].std(0) + 1e-3
    inputs = torch.from_numpy(standardised(table.cues, mean, deviation)).float()
    jitter = np.where(table.obj_ids > 0, REAL_NOISE, NOISE).astype(np.float32)
    members = _ensemble(inputs, *map(torch.from_numpy, (right, table.rivals, weights, jitter)))
    # The mean of several perceptrons is one wider perceptron.
    merged = {
        "hidden": torch.cat(list(members["hidden"]), 1),
        "hidden_bias": members["hidden_bias"].flatten(),
        "output": members["output"].flatten() / MEMBERS,
        "direct": members["direct"].mean(0).flatten(),
        "bias": members["bias"].mean(0).flatten(),
    }
    arrays = {name: each.numpy() for name, each in merged.items()}
    return Verifier(table.names, arrays | {"mean": mean, "deviation": deviation})


def _ensemble(
    inputs: Tensor, right: Tensor, rivals: Tensor, weights: Tensor, jitter: Tensor
) -> dict[str, Tensor]:
    """Each weight's first axis is the member."""
    generator, cues = torch.Generator().manual_seed(0), inputs.shape[1]
    members = {
        "hidden": torch.randn(MEMBERS, cues, WIDTH, generator=generator) / cues**0.5,
        "hidden_bias": torch.zeros(MEMBERS, 1, WIDTH),
        "output": torch.zeros(MEMBERS, WIDTH, 1),
        "direct": torch.zeros(MEMBERS, cues, 1),
        "bias": torch.zeros(MEMBERS, 1, 1),
    }

    def loss(rows: Tensor, noise: Tensor) -> Tensor:
        offsets, labels = F.pad(rivals[rows], (1, 0)), right[rows].float()
        cues = (inputs[rows[..., None] + offsets] + jitter[rows, None, None] * noise).flatten(1, 2)
        hidden = (cues @ members["hidden"] + members["hidden_bias"]).relu()
        odds = (hidden @ members["output"] + cues @ members["direct"] + members["bias"]).view(offsets.shape)
        own, rival = odds[..., 0], odds.masked_fill(offsets == 0, HOPELESS).amax(2)
        alone, contested = (
            F.binary_cross_entropy_with_logits(x, labels) for x in (own, own - F.softplus(rival))
        )
        return ALONE * alone + (1 - ALONE) * contested

    parameters = [each.requires_grad_() for each in members.values()]
    optimiser = torch.optim.AdamW(parameters, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=STEPS)
    batches = torch.multinomial(weights, STEPS * MEMBERS * BATCH, True, generator=generator)
    # A pose and its rivals share a photo, and so their noise. Fresh noise would cost more than the fit.
    noises = torch.randn(61, MEMBERS, BATCH, 1, cues, generator=generator)
    with torch.enable_grad():
        for step, rows in enumerate(batches.view(STEPS, MEMBERS, BATCH)):
            optimiser.zero_grad()
            loss(rows, noises[step % len(noises)]).backward()
            optimiser.step()
            schedule.step()
    return {name: each.detach() for name, each in members.items()}
