"""Stage: the refiner trained from nothing, with its loss curve and its model card."""

from pathlib import Path

import pandas as pd
import torch
from safetensors.torch import save_file

from surepose.cache.keys import code_digest
from surepose.cache.store import Store
from surepose.features.devices import placement
from surepose.io.digests import file_digest
from surepose.io.files import replacing
from surepose.io.tables import write_table
from surepose.pose.refinement.flownet import FlowNet, half_weights
from surepose.settings.run import RefinerTraining
from surepose.training.flow_pairs import PAIRS_PER_SHAPE
from surepose.training.refiner import train_from_nothing

CARD = """# Refiner

The flow network of surepose's refiner, with {parameters:,} parameters, made by `snakemake refiner`.
It learnt from made-up shapes alone: no photo and no outside mesh went in.

| | |
|---|---|
| Weights | `{name}`, whose SHA-256 starts `{digest}` |
| Samples | {samples:,}, in batches of {batch} |
| Shapes | {shapes:,} new ones a round, with {pairs} pairs each |
| Seed | {seed} |
| Code digest | `{code}` |
| Finished on | {device}, with torch {torch} |

| Round | Steps | Mean loss of the first tenth | Of the last tenth |
|---|---|---|---|
{rounds}

Later rounds weigh the loss's matching term less, so losses compare only within a round.
These weights have not been measured on photos. Measure them before they replace the shipped ones.
"""


def train_refiner(
    weights: Path, curve: Path, card: Path, settings: RefinerTraining, store: str | None
) -> None:
    # Snakemake gives torch the job's threads.
    network, losses = train_from_nothing(Store(store), settings, workers=torch.get_num_threads())
    with replacing(weights) as draft:
        save_file(half_weights(network), draft)
    write_table(curve, losses)
    with replacing(card) as draft:
        draft.write_text(_card(network, weights, losses, settings), "utf-8")


def _card(network: FlowNet, weights: Path, losses: pd.DataFrame, settings: RefinerTraining) -> str:
    rounds = []
    for number, loss in losses.groupby("round")["loss"]:
        tenth = max(len(loss) // 10, 1)
        rounds.append(
            f"| {number} | {len(loss):,} | {loss.head(tenth).mean():.2f} | {loss.tail(tenth).mean():.2f} |"
        )
    return CARD.format(
        **settings.model_dump(),
        parameters=sum(each.numel() for each in network.parameters()),
        name=weights.name,
        digest=file_digest(weights),
        samples=len(losses) * settings.batch,
        pairs=PAIRS_PER_SHAPE,
        code=code_digest(__name__),
        device="a CPU" if placement()[0].type == "cpu" else torch.cuda.get_device_name(),
        torch=torch.__version__,
        rounds="\n".join(rounds),
    )
