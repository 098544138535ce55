"""One interface over the frozen backbones, and the cache of what they give."""

import itertools
import logging
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary

import h5py
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from surepose.cache.keys import code_digest
from surepose.cache.records import open_hdf5
from surepose.cache.store import Record, Store
from surepose.errors import InputError
from surepose.features.devices import number_format, placement
from surepose.features.reduction import FeatureMaps, fit_reduction, reducer
from surepose.features.weights import model_folder, weights_digest
from surepose.geometry.poses import Array
from surepose.io.digests import digest
from surepose.render.templates import Templates
from surepose.settings.estimation import FeatureSettings

log = logging.getLogger(__name__)

GPU_BATCH = 16
GRID = 16  # patches along the side of a crop, for matching
PATCH_CENTRES = torch.cartesian_prod(torch.arange(GRID), torch.arange(GRID)).flip(1).float()
FITTING_PICTURES = 32
LONG_JOB_SECONDS = 1200
# The estimators of several parts share one copy.
_backbones: WeakValueDictionary[str, Callable[[Tensor], FeatureMaps]] = WeakValueDictionary()


class Extractor:
    """Loads its backbone only once there is something that the store lacks."""

    def __init__(self, store: Store, settings: FeatureSettings):
        self.store, self.settings = store, settings
        self.size = settings.size
        # A model is known by its content, not by where it is kept.
        stored = [settings.backbone, settings.size, settings.layers, settings.megabytes]
        self.identity = digest(weights_digest(store, settings), stored)
        self.key = digest(self.identity, number_format(), code_digest(__name__))

    @cached_property
    def backbone(self) -> Callable[[Tensor], FeatureMaps]:
        if not (shared := _backbones.get(self.identity)):
            shared = _backbones[self.identity] = self._loaded()
        return shared

    def _loaded(self) -> Callable[[Tensor], FeatureMaps]:
        folder, layers = model_folder(self.settings), self.settings.layers
        if self.settings.backbone == "stable_diffusion":
            from surepose.features.diffusion import StableDiffusion

            return StableDiffusion(folder, layers)
        if self.settings.backbone == "resnet":
            from surepose.features.resnet import ResNet

            return ResNet(folder, layers)
        from surepose.features.dinov2 import Dinov2

        return Dinov2(folder, layers)

    @cached_property
    def reduced(self) -> Callable[[FeatureMaps], FeatureMaps]:
        def fit() -> Record:
            from surepose.render.synthetic.close_ups import sample_pictures

            pictures = tqdm(sample_pictures(FITTING_PICTURES, self.size), "fitting the reduction", delay=5)
            return fit_reduction(
                (self.raw_feature_maps(picture[None]) for picture in pictures), float(megabytes)
            )

        megabytes = self.settings.megabytes
        fitted = {} if megabytes == "unreduced" else self.store.record("reductions", self.key, fit)
        return reducer(fitted, placement()[0])

    @torch.no_grad()
    def raw_feature_maps(self, images: Array) -> FeatureMaps:
        """Of uint8 RGB images (B, H, W, 3)."""
        return self.backbone(torch.from_numpy(images).permute(0, 3, 1, 2) / 255)

    def feature_maps(self, images: Array) -> FeatureMaps:
        """As they are stored: reduced, and in half precision."""
        return [
            feature_map.to("cpu", torch.float16).contiguous()
            for feature_map in self.reduced(self.raw_feature_maps(images))
        ]

    def cached(self, content_key: str, count: int, images: Iterable[Array]) -> Path:
        """The HDF5 file with the feature maps of `count` images, which are drawn only if it is missing."""
        return self.store.file(
            "features", (content_key, self.key), lambda file: self._write(file, count, images)
        )

    def _write(self, file: h5py.File, count: int, images: Iterable[Array]) -> None:
        _ = self.backbone, self.reduced  # loading them is not work on these images
        started = time.perf_counter()
        remaining = iter(tqdm(images, "features", count, mininterval=2, delay=2))
        # On a CPU one image stays in the cache, and is faster than its share of a batch.
        batch = GPU_BATCH if placement()[0].type == "cuda" else 1
        for start in range(0, count, batch):
            pictures = np.stack(list(itertools.islice(remaining, batch)))
            before = time.perf_counter()
            feature_maps = self.feature_maps(pictures)
            if not start:
                self._forecast(
                    count / len(pictures),
                    sum(feature_map.nbytes for feature_map in feature_maps),
                    time.perf_counter() - before,
                )
            for index, feature_map in enumerate(feature_maps):
                stored = file.require_dataset(str(index), (count, *feature_map.shape[1:]), np.float16)
                stored[start : start + len(feature_map)] = feature_map.numpy()
        file.attrs["seconds"] = time.perf_counter() - started

    def _forecast(self, batches: float, bytes_each: int, seconds_each: float) -> None:
        needed, free = batches * bytes_each, shutil.disk_usage(self.store.root).free
        if needed > free:
            raise InputError(
                f"{self.store.root}: the features need {needed / 1e9:.3g} GB; {free / 1e9:.3g} GB are free.\n"
                "Free some space, move `store`, or lower `features.megabytes`."
            )
        if batches * seconds_each > LONG_JOB_SECONDS:
            log.warning(
                "This job's features will take about %.1f hours on the %s, and %.3g GB of disk.",
                *(
                    batches * seconds_each / 3600,
                    "CPU" if placement()[0].type == "cpu" else "GPU",
                    needed / 1e9,
                ),
            )

    def of_templates(self, templates: Templates) -> Path:
        return self.cached(templates.key, len(templates), (each.image for each in templates.each(self.size)))

    def descriptors(self, feature_maps: FeatureMaps, grid: tuple[int, int] = (GRID, GRID)) -> Tensor:
        """(B, patches, C): what patches are matched by."""
        chosen = [feature_maps[self.settings.layers.index(layer)].float() for layer in self.settings.matching]
        if len(chosen) > 1:
            chosen = [F.normalize(feature_map, dim=1) for feature_map in chosen]
        return torch.cat([resized(feature_map, *grid) for feature_map in chosen], 1).flatten(2).mT


def resized(maps: Tensor, rows: int, columns: int | None = None) -> Tensor:
    if maps.shape[-2:] == (grid := (rows, columns or rows)):
        return maps
    return F.interpolate(maps, grid, mode="area" if maps.shape[-2] > rows else "bilinear")


def read_feature_maps(path: Path, batch: int = 64) -> Iterator[FeatureMaps]:
    with open_hdf5(path) as file:
        for start in range(0, len(file.get("0", ())), batch):
            yield [torch.from_numpy(file[str(index)][start : start + batch]) for index in range(len(file))]


def seconds_spent(path: Path) -> float:
    with open_hdf5(path) as file:
        return float(file.attrs["seconds"])
