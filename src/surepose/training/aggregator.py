"""InfoNCE training of an aggregator on cached features."""

import logging
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from surepose.cache.keys import code_digest
from surepose.cache.store import Store
from surepose.errors import InputError
from surepose.features.aggregators import Aggregator
from surepose.features.devices import placement
from surepose.features.extractor import read_feature_maps
from surepose.features.similarity import masked_mean
from surepose.io.digests import digest
from surepose.io.files import replacing
from surepose.settings.run import AggregatorSettings
from surepose.training.batches import Batch, Pair, batches, pairs_of
from surepose.training.examples import Examples, TemplateBank, patches_on_objects

log = logging.getLogger(__name__)

TEMPERATURE = 0.1
WEIGHT_DECAY = 5e-4
WARM_UP_STEPS = 1000
VALIDATION_SHARE = 0.1
CURVE_COLUMNS = ["epoch", "training_loss", "validation_loss"]


def info_nce(aggregator: Aggregator, batch: Batch) -> Tensor:
    crops = aggregator(batch.crops)
    logits = masked_mean(crops, aggregator(batch.templates), batch.masks.to(crops)) / TEMPERATURE
    logits = logits.masked_fill(~batch.usable.to(logits.device), -torch.inf)
    return F.cross_entropy(logits, torch.arange(len(logits), device=logits.device))


def untrained(settings: AggregatorSettings, banks: Sequence[TemplateBank]) -> Aggregator:
    """It starts as the templates' principal components: a few objects cannot teach it all afresh."""
    with torch.random.fork_rng():
        torch.manual_seed(settings.seed)
        shapes = [feature_map.shape[1:] for feature_map in next(read_feature_maps(banks[0].features, 1))]
        aggregator = Aggregator(settings.kind, shapes, settings.channels)
    aggregator.start_from(patches_on_objects(banks))
    return aggregator.to(placement()[0])


def split_for_validation(examples: Sequence[Examples], seed: int) -> tuple[list[Examples], list[Examples]]:
    """By photo, since crops of one photo share its light and its blur."""
    sources = sorted({source for each in examples for source in each.sources.tolist()})
    if len(sources) < 2:
        raise InputError(
            f"Training needs at least 2 photos or renders, and has {len(sources)}. Add labelled data."
        )
    held_out = np.random.default_rng(seed).permutation(sources)[
        : max(round(VALIDATION_SHARE * len(sources)), 1)
    ]
    validating = [np.isin(each.sources, held_out) for each in examples]
    return [e.where(~v) for e, v in zip(examples, validating)], [
        e.where(v) for e, v in zip(examples, validating)
    ]


def train(
    store: Store, settings: AggregatorSettings, examples: Sequence[Examples], banks: Sequence[TemplateBank]
) -> tuple[Aggregator, pd.DataFrame]:
    """The epoch with the least validation loss, and the loss curve. An interrupted run is resumed."""
    training, validation = (pairs_of(half, banks) for half in split_for_validation(examples, settings.seed))
    recipe = settings.model_dump(include={"kind", "channels", "epochs", "learning_rate", "batch", "seed"})
    data = (
        [(each.features.stem, each.rows, each.part.key) for each in examples],
        [b.features.stem for b in banks],
    )
    checkpoint = store.path("training", digest(recipe, data, code_digest(__name__))).with_suffix(".pt")

    aggregator = untrained(settings, banks)
    optimiser = torch.optim.Adam(aggregator.parameters(), settings.learning_rate, weight_decay=WEIGHT_DECAY)
    state: dict[str, Any] = {"curve": []}
    if zipfile.is_zipfile(checkpoint):  # a truncated one is not
        state = torch.load(checkpoint, placement()[0])
        aggregator.load_state_dict(state["last"])
        optimiser.load_state_dict(state["optimiser"])
        log.info("Resuming after epoch %d.", len(state["curve"]))
    for epoch in tqdm(range(len(state["curve"]), settings.epochs), "training", mininterval=2, delay=2):
        losses = (
            _train_epoch(aggregator, optimiser, training, settings, epoch),
            _loss(aggregator, validation, settings),
        )
        log.info("Epoch %d: training loss %.3f, validation loss %.3f", epoch + 1, *losses)
        state["last"] = {name: value.clone() for name, value in aggregator.state_dict().items()}
        if all(losses[1] < earlier[2] for earlier in state["curve"]):
            state["best"] = state["last"]
        state["curve"].append((epoch + 1, *losses))
        with replacing(checkpoint) as draft:
            torch.save(state | {"optimiser": optimiser.state_dict()}, draft)
    aggregator.load_state_dict(state["best"])
    curve = pd.DataFrame(state["curve"], columns=CURVE_COLUMNS)
    return aggregator.eval().requires_grad_(False), curve


def _train_epoch(
    aggregator: Aggregator,
    optimiser: torch.optim.Optimizer,
    pairs: list[Pair],
    settings: AggregatorSettings,
    epoch: int,
) -> float:
    steps = -(-len(pairs) // settings.batch)
    warm_up = min(WARM_UP_STEPS, steps * settings.epochs / 10)
    losses = []
    for step, batch in enumerate(
        batches(pairs, settings.batch, np.random.default_rng([settings.seed, epoch]))
    ):
        optimiser.param_groups[0]["lr"] = settings.learning_rate * min(
            (epoch * steps + step + 1) / warm_up, 1
        )
        optimiser.zero_grad()
        loss = info_nce(aggregator, batch)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return float(np.mean(losses))


@torch.no_grad()
def _loss(aggregator: Aggregator, pairs: list[Pair], settings: AggregatorSettings) -> float:
    """On the same batches every time, so that epochs can be compared."""
    fixed = batches(pairs, settings.batch, np.random.default_rng(settings.seed))
    return float(np.mean([info_nce(aggregator, batch).item() for batch in fixed]))
