"""One interface over the frozen backbones, and the cache of what they give."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from surepose.features.devices import placement
from surepose.features.dinov2 import Dinov2
from surepose.features.weights import model_files, weights_digest
from surepose.geometry.poses import Array
from surepose.io.digests import code_digest, digest
from surepose.io.store import Record, Store, open_hdf5
from surepose.render.templates import Templates

GPU_BATCH = 16
GRID = 16  # cells along the side of a crop, for matching
Taps = list[Tensor]  # one (B, C, H, W) map per tapped layer


class Extractor:
    """Loads its backbone only once there is something that the store lacks."""

    def __init__(self, store: Store, settings: Record):
        self.store, self.settings = store, settings
        self.size: int = settings["size"]
        self.files = model_files(settings["backbone"], settings.get("model"))
        self.weights_digest = weights_digest(store, settings)
        # A model is known by its content, not by where it is kept.
        self.identity = {name: value for name, value in settings.items() if name != "model"}
        self.key = digest(self.weights_digest, self.identity, code_digest(__name__))

    @cached_property
    def backbone(self) -> Callable[[Tensor], Taps]:
        return Dinov2(self.files, self.settings["layers"])

    @torch.no_grad()
    def taps(self, images: Array) -> Taps:
        """Of uint8 RGB images (B, H, W, 3), in half precision, as they are stored."""
        maps = self.backbone(torch.from_numpy(images).permute(0, 3, 1, 2) / 255)
        return [tap.to("cpu", torch.float16) for tap in maps]

    def cached(self, content_key: str, count: int, images: Iterable[Array]) -> Path:
        """The HDF5 file with the taps of `count` images, which are drawn only if it is missing."""

        def write(file: h5py.File) -> None:
            self.backbone  # noqa: B018  (loading it is not work on these images)
            started = time.perf_counter()
            remaining = iter(tqdm(images, "features", count, mininterval=2, delay=2))
            # On a CPU one image stays in the cache, and is faster than its share of a batch.
            batch = GPU_BATCH if placement()[0].type == "cuda" else 1
            for start in range(0, count, batch):
                for index, tap in enumerate(self.taps(np.stack(list(itertools.islice(remaining, batch))))):
                    stored = file.require_dataset(str(index), (count, *tap.shape[1:]), np.float16)
                    stored[start : start + len(tap)] = tap.contiguous().numpy()
            file.attrs["seconds"] = time.perf_counter() - started

        return self.store.file("features", (content_key, self.key), write)

    def of_templates(self, templates: Templates) -> Path:
        return self.cached(templates.key, len(templates), (each.image for each in templates.each(self.size)))

    def descriptors(self, taps: Taps) -> Tensor:
        """(B, GRID * GRID, C): what cells are matched by."""
        return F.adaptive_avg_pool2d(taps[-1].float(), GRID).flatten(2).mT


def read_taps(path: Path, batch: int = 64) -> Iterator[Taps]:
    with open_hdf5(path) as file:
        for start in range(0, len(file.get("0", ())), batch):
            yield [torch.from_numpy(file[str(index)][start : start + batch]) for index in range(len(file))]


def seconds_spent(path: Path) -> float:
    with open_hdf5(path) as file:
        return float(file.attrs["seconds"])
