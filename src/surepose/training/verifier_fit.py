"""Fitting the verifier to a table of examples."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from surepose.geometry.poses import Array
from surepose.pose.verification.verifier import Verifier, standardised
from surepose.training.verifier_examples import Table

# Degrees, pixels and shares of the part's size. A pose between the two is neither taught as right nor as wrong.
RIGHT, WRONG = np.array([20, 25, 0.3]), np.array([30, 25, 0.4])
RENDERED_RIGHT, RENDERED_WRONG = np.array([12, 25, 0.1]), np.array([22, 25, 0.2])
MEMBERS, BATCH, LEARNING_RATE = 4, 256, 0.01
WIDTH, STEPS, DECAY, NOISE = 64, 1500, 0.1, 0.2
REAL_WEIGHT = 2.0
MISSED_SHARE = 0.15
LIMIT_WEIGHTS = 0.45, 0.15, 0.4  # what a narrow limit is worth: rotation, lateral, depth


def labels_of(table: Table) -> tuple[Array, Array]:
    """Which examples are right, and which wrong."""
    is_real = table.obj_ids[:, None] > 0
    right = (table.misses <= np.where(is_real, RIGHT, RENDERED_RIGHT)).all(1)
    return right, (table.misses > np.where(is_real, WRONG, RENDERED_WRONG)).any(1)


def fitted_verifier(table: Table, left_out: int | None = None) -> Verifier:
    """Without the examples of the real object `left_out`."""
    weights = np.where(table.obj_ids > 0, REAL_WEIGHT, 1.0) * (table.obj_ids != left_out)
    mean, deviation = table.cues[weights > 0].mean(0), table.cues[weights > 0].std(0) + 1e-3
    inputs = torch.from_numpy(standardised(table.cues, mean, deviation)).float()
    right, wrong = labels_of(table)
    labels, excesses = torch.from_numpy(right).float(), torch.from_numpy(table.excesses).float()

    def surprise(outputs: Tensor, rows: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(outputs[..., 0], labels[rows])

    def width(outputs: Tensor, rows: Tensor) -> Tensor:
        """The pinball loss for several limits at once: the narrowest that all hold but for MISSED_SHARE."""
        missed = (excesses[rows] - outputs).amax(2).clamp(0, 2)
        return (outputs @ torch.tensor(LIMIT_WEIGHTS) + missed / MISSED_SHARE).mean()

    odds = _ensemble(inputs, weights * (right | wrong), surprise, 1, WIDTH)
    # Errors matter where a pose will be accepted, and there the gross ones matter most.
    accepted = (_outputs(odds, inputs).mean(0)[:, 0] + 1).sigmoid().numpy() * np.isfinite(table.misses[:, 0])
    errors = _ensemble(inputs, weights * accepted, width, 3, WIDTH // 4)
    arrays = {"mean": mean, "deviation": deviation}
    for name, ensemble in ("odds", odds), ("errors", errors):
        arrays |= {f"{name}.{key}": value.numpy() for key, value in ensemble.items()}
    return Verifier(table.names, arrays)


def _outputs(ensemble: dict[str, Tensor], inputs: Tensor) -> Tensor:
    hidden = (inputs @ ensemble["hidden"] + ensemble["hidden_bias"]).relu()
    return hidden @ ensemble["output"] + ensemble["output_bias"] + inputs @ ensemble["direct"]


def _ensemble(
    inputs: Tensor, weights: Array, loss: Callable[[Tensor, Tensor], Tensor], outputs: int, width: int
) -> dict[str, Tensor]:
    generator, cues = torch.Generator().manual_seed(0), inputs.shape[1]
    ensemble = {
        "hidden": torch.randn(MEMBERS, cues, width, generator=generator) / cues**0.5,
        "hidden_bias": torch.zeros(MEMBERS, 1, width),
        "output": torch.zeros(MEMBERS, width, outputs),
        "output_bias": torch.zeros(MEMBERS, 1, outputs),
        "direct": torch.zeros(MEMBERS, cues, outputs),
    }
    optimiser = torch.optim.AdamW(
        [each.requires_grad_() for each in ensemble.values()], weight_decay=DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=STEPS)
    batches = torch.multinomial(torch.from_numpy(weights), STEPS * MEMBERS * BATCH, True, generator=generator)
    noises = NOISE * torch.randn(61, MEMBERS, BATCH, cues, generator=generator)
    with torch.enable_grad():
        for step, rows in enumerate(batches.view(STEPS, MEMBERS, BATCH)):
            optimiser.zero_grad()
            loss(_outputs(ensemble, inputs[rows] + noises[step % len(noises)]), rows).backward()
            optimiser.step()
            schedule.step()
    return {name: each.detach() for name, each in ensemble.items()}
