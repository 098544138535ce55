"""An object's templates, boiled down to what retrieval and matching need."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from surepose.cache.keys import code_digest
from surepose.cache.store import Record, Store, load, write_record
from surepose.features.devices import placement
from surepose.features.extractor import GRID, Extractor, read_feature_maps
from surepose.geometry.poses import Array
from surepose.render.templates import Template, Templates

DIMENSIONS = 128
MAX_PATCHES = 160
FITTING_PATCHES = 24_000
WORDS = 3840
PIXELS_PER_PATCH = 7  # odd, so that a pixel lies at each patch's centre
# Patches in this order cover a template evenly wherever the list is cut.
_ROWS, _COLUMNS = np.divmod(np.arange(GRID * GRID), GRID)
EVEN_ORDER = np.argsort((_ROWS * 0.7548776662 + _COLUMNS * 0.5698402910) % 1)


@dataclass(frozen=True, eq=False)
class Gallery:
    """Each template lists its first `counts` patches on the object, then repeats them up to MAX_CELLS."""

    key: str
    mean: Tensor  # (C,)
    basis: Tensor  # (C, D), the principal directions first
    descriptors: Tensor  # (N, MAX_CELLS, D), of unit length
    patches: Array  # (N, MAX_CELLS) places in the grid
    points: Array  # (N, MAX_CELLS, 3) in the model's frame
    counts: Array  # (N,)
    poses: Array  # (N, 4, 4)
    words: Tensor  # (WORDS, C): a sample of all the templates' patches, unprojected, to search photos with
    word_patches: Array  # (WORDS,) places in the grid
    word_colours: Array  # (WORDS, 3)

    def describe(self, descriptors: Tensor) -> Tensor:
        """A crop's (patches, C) descriptors in this object's own space."""
        return _described(descriptors, self.mean, self.basis).to(self.descriptors)


def _described(descriptors: Tensor, mean: Tensor, basis: Tensor) -> Tensor:
    return F.normalize((descriptors - mean) @ basis, dim=-1)


def gallery_of(store: Store, extractor: Extractor, templates: Templates) -> Gallery:
    ingredients = (templates.key, extractor.key, extractor.settings.matching, code_digest(__name__))
    path = store.file("galleries", ingredients, lambda file: write_record(file, _build(extractor, templates)))
    record = load(path)
    record |= {name: torch.from_numpy(record[name]) for name in ("mean", "basis", "words")}
    record["descriptors"] = torch.from_numpy(record["descriptors"]).to(*placement())
    return Gallery(path.stem, **record)


def _build(extractor: Extractor, templates: Templates) -> Record:
    layouts = [_layout(template) for template in templates.each(GRID * PIXELS_PER_PATCH)]
    record = {name: np.array([layout[name] for layout in layouts]) for name in layouts[0]}
    colours = record.pop("colours")
    features, patches = extractor.of_templates(templates), torch.from_numpy(record["patches"])

    def on_object() -> Iterator[Tensor]:
        for own_patches, feature_maps in zip(patches, read_feature_maps(features, batch=1), strict=True):
            yield extractor.descriptors(feature_maps)[0, own_patches]

    picks = (
        np.random.default_rng(0)
        .integers(record["counts"], size=(-(-FITTING_PATCHES // len(patches)), len(patches)))
        .T
    )
    sample = torch.cat([descriptors[pick] for descriptors, pick in zip(on_object(), picks)])
    mean = sample.mean(0)
    directions = F.normalize(sample - mean, dim=1)
    basis = torch.linalg.eigh((directions.T @ directions).double())[1].flip(1)[:, :DIMENSIONS].float()
    described = np.empty((*patches.shape, basis.shape[1]), np.float16)
    for index, descriptors in enumerate(on_object()):
        described[index] = _described(descriptors, mean, basis).numpy()
    words = np.random.default_rng(0).permutation(picks.size)[:WORDS]
    of_words = words // picks.shape[1], picks.ravel()[words]
    return record | {
        "mean": mean.numpy(),
        "basis": basis.numpy(),
        "descriptors": described,
        "words": sample[words].half().numpy(),
        "word_patches": record["patches"][of_words],
        "word_colours": colours[of_words],
    }


def _layout(template: Template) -> Record:
    side = PIXELS_PER_PATCH
    depth = template.depth.reshape(GRID, side, GRID, side).swapaxes(1, 2).reshape(GRID * GRID, -1)
    covered = (depth > 0).mean(1)
    # A wire or a plate seen edge on fills no patch.
    patches = EVEN_ORDER[covered[EVEN_ORDER] >= min(0.5, covered.max() / 2)]
    offsets = np.stack(np.divmod(np.arange(side * side), side)[::-1], 1)
    remoteness = np.linalg.norm(offsets - side // 2, axis=1)
    nearest = np.where(depth[patches] > 0, remoteness, np.inf).argmin(1)
    pixels = np.c_[_COLUMNS[patches], _ROWS[patches]] * side + offsets[nearest]
    rays = np.c_[pixels, np.ones(len(patches))] @ np.linalg.inv(template.K).T
    points = template.pose.inverse.apply(rays * depth[patches, nearest, None])
    colours = cv2.resize(template.image, (GRID, GRID), interpolation=cv2.INTER_AREA)
    return {
        "patches": np.resize(patches, MAX_PATCHES),
        "points": np.resize(points, (MAX_PATCHES, 3)).astype(np.float32),
        "colours": colours.reshape(-1, 3)[np.resize(patches, MAX_PATCHES)],
        "counts": min(len(patches), MAX_PATCHES),
        "poses": template.pose.matrix,
    }
