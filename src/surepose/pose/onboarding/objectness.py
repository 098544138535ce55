"""A small network that says for each patch of a photo whether it shows the part, and where the part's box is.

It is fitted to renders of the mesh in seconds. Templates alone do not tell a plain part from plain clutter.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import trange

from surepose.cache.keys import code_digest
from surepose.cache.store import Record, Store
from surepose.features.dense import tile_descriptors
from surepose.features.devices import mixed_precision
from surepose.features.extractor import Extractor
from surepose.geometry.poses import Array
from surepose.mesh.mesh import Mesh
from surepose.mesh.part import Part

WIDTH = 64
USUAL_SIDE = 10.0  # in patches
STEPS_PER_TILE, BATCH, LEARNING_RATE = 2, 4, 6e-3
DROPOUT, NOISE = 0.2, 0.3  # of whole channels, as a change of camera or light would move them


class Objectness(NamedTuple):
    """For each patch. Lengths are in patches."""

    chance: Array  # (N,)
    offsets: Array  # (N, 2) to the box's centre
    sides: Array  # (N,)


class ObjectnessHead(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, channels: int):
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("deviation", torch.ones(channels))
        self.narrow = nn.Linear(channels, WIDTH)  # a 1x1 convolution rounds differently on one thread
        self.context = nn.Sequential(
            *(nn.GELU(), nn.Conv2d(WIDTH, WIDTH, 3, padding=1)),
            *(nn.GELU(), nn.Conv2d(WIDTH, WIDTH, 3, padding=2, dilation=2)),
        )
        self.head = nn.Sequential(nn.GELU(), nn.Linear(WIDTH, 4))

    def standardised(self, grids: Tensor) -> Tensor:
        return (F.layer_norm(grids, grids.shape[-1:]) - self.mean) / self.deviation

    def forward(self, standardised: Tensor) -> Tensor:
        """(B, rows, columns, C) to a logit, the offset in sides, and the log of the side."""
        narrow = self.narrow(standardised)
        return self.head(narrow + self.context(narrow.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))

    @torch.no_grad()
    def predicted(self, grid: Tensor) -> Objectness:
        with mixed_precision():
            said = self(self.standardised(grid[None])).flatten(0, 2).float()
        sides = USUAL_SIDE * said[:, 3].clamp(-3, 3).exp().numpy()
        return Objectness(said[:, 0].sigmoid().numpy(), said[:, 1:3].numpy() * sides[:, None], sides)


def objectness_of(store: Store, extractor: Extractor, part: Part, tiles: int) -> ObjectnessHead:
    ingredients = (part.mesh_key, extractor.key, extractor.settings.matching, tiles, code_digest(__name__))
    weights = store.record(
        "objectness", ingredients, lambda: _fitted(*_examples(extractor, part.mesh, tiles))
    )
    objectness = ObjectnessHead(len(weights["mean"]))
    objectness.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    return objectness


def _examples(extractor: Extractor, mesh: Mesh, count: int) -> tuple[Tensor, Tensor]:
    from surepose.render.synthetic.tiles import PATCHES, random_tile

    rng, grids, wanted = np.random.default_rng(0), [], []
    centres = np.indices((PATCHES, PATCHES)).T + 0.5
    for _ in trange(count, desc="learning to find the part", mininterval=2, delay=2):
        image, covered, boxes = random_tile(mesh, rng)
        grids.append(tile_descriptors(extractor, image, PATCHES, PATCHES))
        sides = boxes[..., 2:]
        wanted.append(np.dstack([covered, (boxes[..., :2] - centres) / sides, np.log(sides / USUAL_SIDE)]))
    return torch.stack(grids), torch.from_numpy(np.array(wanted, np.float32))


def _fitted(grids: Tensor, wanted: Tensor) -> Record:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # other counts round the gradients differently
    try:
        with torch.random.fork_rng([]), torch.enable_grad():
            torch.manual_seed(0)
            return {name: value.numpy() for name, value in _train(grids, wanted).state_dict().items()}
    finally:
        torch.set_num_threads(threads)


def _train(grids: Tensor, wanted: Tensor) -> ObjectnessHead:
    objectness, steps = ObjectnessHead(grids.shape[-1]), STEPS_PER_TILE * len(grids)
    deviation, objectness.mean = torch.std_mean(objectness.standardised(grids), (0, 1, 2))
    objectness.deviation = deviation + 1e-3
    inputs = objectness.standardised(grids)
    optimiser = torch.optim.AdamW(objectness.parameters(), weight_decay=0.3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps)
    for batch in torch.randint(len(inputs), (steps, BATCH)):
        by_channel = torch.ones(BATCH, 1, 1, inputs.shape[-1])
        said = objectness(
            inputs[batch] * F.dropout(by_channel, DROPOUT) + NOISE * torch.randn_like(by_channel)
        )
        covered, misses = wanted[batch, ..., 0], (said - wanted[batch])[..., 1:].abs().sum(-1)
        loss = F.binary_cross_entropy_with_logits(said[..., 0], covered) + 1.5 * (covered * misses).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return objectness
