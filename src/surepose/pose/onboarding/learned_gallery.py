"""An object's templates as a trained aggregator sees them."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from surepose.cache.keys import code_digest
from surepose.cache.store import Record
from surepose.features.aggregators import SIDE, Aggregator, load_aggregator
from surepose.features.extractor import GRID, Extractor, read_feature_maps, resized
from surepose.features.reduction import FeatureMaps
from surepose.features.similarity import TemplateMaps
from surepose.geometry.poses import Array
from surepose.io.digests import digest, file_digest
from surepose.render.templates import Templates


@dataclass(frozen=True, eq=False)
class LearnedGallery:
    key: str
    aggregator: Aggregator
    templates: TemplateMaps

    def scores(self, feature_maps: FeatureMaps) -> Array:
        """One crop's similarity to every template."""
        return (
            self.templates.similarities(_pooled(self.aggregator, feature_maps))["discounted"][0].cpu().numpy()
        )


def _pooled(aggregator: Aggregator, feature_maps: FeatureMaps) -> Tensor:
    """A box is not exact enough for patches finer than the matching grid's."""
    maps = aggregator(feature_maps).mT.unflatten(2, (SIDE, SIDE))
    return F.normalize(resized(maps, GRID).flatten(2).mT, dim=2)


def learned_gallery_of(extractor: Extractor, templates: Templates, weights: Path) -> LearnedGallery:
    aggregator = load_aggregator(weights, extractor.identity)

    def build() -> Record:
        maps = [
            _pooled(aggregator, feature_maps).cpu().half()
            for feature_maps in read_feature_maps(extractor.of_templates(templates), 16)
        ]
        masks = (each.mask.astype(np.float32) for each in templates.each(4 * GRID))
        coverage = [cv2.resize(mask, (GRID, GRID), interpolation=cv2.INTER_AREA).ravel() for mask in masks]
        return {"maps": torch.cat(maps).numpy(), "coverage": np.array(coverage)}

    key = digest(templates.key, extractor.key, file_digest(weights), code_digest(__name__))
    record = extractor.store.record("learned_galleries", key, build)
    return LearnedGallery(
        key, aggregator, TemplateMaps(*map(torch.from_numpy, (record["maps"], record["coverage"])))
    )
