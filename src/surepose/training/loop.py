"""The loop that trains the refiner and the heads. A killed run goes on from its last checkpoint."""

import logging
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from surepose.features.devices import placement
from surepose.io.digests import digest
from surepose.io.files import replacing

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30.0
DECAYING_SHARE = 0.6
LONGEST_GRADIENT = 2.0
Loss = Callable[[], Tensor]  # of a new batch, drawn with torch's own random numbers


@dataclass(frozen=True)
class Schedule:
    steps: int
    peak_rate: float
    warm_up: int

    def rate(self, step: int) -> float:
        decay = (1 - step / self.steps) / DECAYING_SHARE + 0.005
        return self.peak_rate * min((step + 1) / self.warm_up, 1, decay)


def seed_torch(*values: object) -> None:
    torch.manual_seed(int(digest(values)[:15], 16))


@torch.enable_grad()
def optimise(
    checkpoint: Path,
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    schedule: Schedule,
    make_loss: Callable[[], Loss],
    seed: object,
) -> list[float]:
    """Train `network` in place, and give each step's loss. `make_loss` is called only if work remains."""
    losses: list[float] = []
    if zipfile.is_zipfile(checkpoint):  # a truncated one is not
        state = torch.load(checkpoint, placement()[0], weights_only=True)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        losses = state["losses"]
        log.info("Resuming after step %d of %d.", len(losses), schedule.steps)
    if len(losses) == schedule.steps:
        return losses
    batch_loss, saved_at = make_loss(), time.monotonic()
    with torch.random.fork_rng():
        for step in tqdm(range(len(losses), schedule.steps), "training", mininterval=2, delay=2):
            seed_torch(seed, step)  # so that a resumed run sees the same batches
            for group in optimiser.param_groups:
                group["lr"] = schedule.rate(step)
            optimiser.zero_grad()
            loss = batch_loss()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), LONGEST_GRADIENT, error_if_nonfinite=True)
            optimiser.step()
            losses.append(loss.item())
            if len(losses) == schedule.steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
                with replacing(checkpoint) as draft:
                    torch.save(state | {"losses": losses}, draft)
                log.info("Step %d of %d: loss %.3f", len(losses), schedule.steps, losses[-1])
                saved_at = time.monotonic()
    return losses
