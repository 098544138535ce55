"""Where an object may be. Each patch of the photo votes for a box twice: by the objectness head, which knows
shapes, and through the template patch most like it, which knows the real world's clutter better."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torch.nn import functional as F

from surepose.features.dense import dense_descriptors
from surepose.features.devices import dot_products, placement
from surepose.features.extractor import GRID, Extractor
from surepose.geometry.crops import BOX_PADDING, Box
from surepose.geometry.poses import Array
from surepose.pose.onboarding.gallery import Gallery
from surepose.pose.onboarding.objectness import Objectness, ObjectnessHead
from surepose.pose.verification.colours import colour_likeness

SIDE_STEP = 1.2
SIDES = 0.06 * SIDE_STEP ** np.arange(16)  # of the boxes, as shares of the photo's longer side
LEVELS = ((80, range(9)), (28, range(9, 16)))  # patches along that side, and the SIDES that they look for
VOTES_PER_PATCH = 3
QUIET_SHARE = 0.7  # of a photo's patches, those least like the object, do not vote
HEARD_SHARE = 0.2  # of them, those that the objectness head likes most, are compared with the templates
QUIET_SAMPLE = 150
BINS = 128
VOTE_SPREAD = 0.12  # of the box's side
ANY_COLOUR_WEIGHT = 0.1  # paint and light vary, so the wrong colour weakens a vote without cancelling it


@dataclass(frozen=True, eq=False)
class Level:
    """A photo's patches at one scale, also whitened by their own statistics so that clutter counts little."""

    grid: Tensor  # (rows, columns, C)
    mean: Tensor
    whitening: Tensor
    descriptors: Tensor  # (N, C)
    patch: Array  # its width and height, and
    places: Array  # (N, 2), as shares of the photo's longer side
    colours: Array  # (N, 3)
    sides: range


def feature_pyramid(extractor: Extractor, image: Array) -> list[Level]:
    levels = []
    for patches_along, sides in LEVELS:
        grid = dense_descriptors(extractor, image, patches_along)
        (rows, columns, _), patches = grid.shape, grid.flatten(0, 1)
        # torch's own eigh rounds differently at each thread count.
        variances, directions = map(torch.from_numpy, np.linalg.eigh(torch.cov(patches.T).numpy()))
        gains = (variances + variances.mean() + 1e-9) ** -0.5
        whitening = (directions * gains).T.to(*placement()).contiguous()
        patch = np.divide(image.shape[1::-1], (columns, rows)) / max(image.shape[:2])
        places = (np.indices((rows, columns)).reshape(2, -1).T[:, ::-1] + 0.5) * patch
        colours = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA).reshape(-1, 3)
        described = _whitened(patches, patches.mean(0), whitening)
        levels.append(Level(grid, patches.mean(0), whitening, described, patch, places, colours, sides))
    return levels


def _whitened(patches: Tensor, mean: Tensor, whitening: Tensor) -> Tensor:
    return F.normalize(dot_products((patches - mean).to(whitening), whitening), dim=1)


def candidate_boxes(
    levels: list[Level], gallery: Gallery, objectness: ObjectnessHead, coloured: bool, long_side: int
) -> Iterator[tuple[float, Box]]:
    """Square boxes with their support, the best first, each unlike those before it."""
    objectness_votes, matched = np.zeros((2, len(SIDES), BINS, BINS), np.float32)
    for level in levels:
        predicted = objectness.predicted(level.grid)
        _tally_predicted(objectness_votes, level, predicted)
        _tally_matches(matched, level, gallery, predicted.chance, coloured)
    objectness_votes = gaussian_filter1d(objectness_votes, 1.2, axis=0)
    peaks = []
    for side, *tallies in zip(SIDES, objectness_votes, matched):
        by_predicted, by_matches = cv2.split(
            cv2.GaussianBlur(cv2.merge(tallies), (0, 0), VOTE_SPREAD * side * BINS)
        )
        support = by_predicted * side**2 * (by_matches * side) ** (1 if coloured else 0.5)
        reach = np.ones((2 * max(1, round(VOTE_SPREAD * side * BINS)) + 1,) * 2, np.uint8)
        rows, columns = np.nonzero((support == cv2.dilate(support, reach)) & (support > 0))
        peaks.append(
            np.c_[support[rows, columns], (columns + 0.5) / BINS, (rows + 0.5) / BINS, 0 * rows + side]
        )
    supports, xs, ys, sides = np.concatenate(peaks).T
    while supports.any():
        best = supports.argmax()
        x, y, side = xs[best] * long_side, ys[best] * long_side, sides[best] * long_side
        yield float(supports[best]), (x - side / 2, y - side / 2, side, side)
        near = np.hypot(xs - xs[best], ys - ys[best]) < 0.3 * np.maximum(sides, sides[best])
        supports[near & (np.abs(np.log(sides / sides[best])) < 0.4)] = 0


def _tally_predicted(tallies: Array, level: Level, predicted: Objectness) -> None:
    steps = np.log(predicted.sides * level.patch.max() / SIDES[0]) / np.log(SIDE_STEP)
    within_reach = (steps > level.sides.start - 3) & (steps < level.sides.stop + 2)
    layers = steps.round().clip(0, len(SIDES) - 1).astype(int)
    _add(
        tallies,
        layers,
        level.places + predicted.offsets * level.patch,
        predicted.chance / predicted.sides**1.5 * within_reach,
    )


def _tally_matches(tallies: Array, level: Level, gallery: Gallery, chance: Array, coloured: bool) -> None:
    count = len(chance)
    heard = np.argsort(-chance, kind="stable")[: round(HEARD_SHARE * count)]
    patches = level.descriptors[np.r_[heard, np.linspace(0, count - 1, QUIET_SAMPLE).astype(int)]]
    words = _whitened(gallery.words, level.mean, level.whitening)
    likeness = dot_products(patches, words).float().cpu().numpy().reshape(len(patches), VOTES_PER_PATCH, -1)
    word = likeness.argmax(2)
    similarity = np.take_along_axis(likeness, word[..., None], 2)[..., 0]
    word = (word + np.arange(VOTES_PER_PATCH) * likeness.shape[2])[: len(heard)]
    quiet = np.quantile(similarity[len(heard) :], QUIET_SHARE)
    weights = (similarity[: len(heard)] - quiet).clip(0) ** 2 / count
    if coloured:
        weights *= ANY_COLOUR_WEIGHT + colour_likeness(level.colours[heard, None], gallery.word_colours[word])
    in_template = np.stack(np.divmod(gallery.word_patches[word], GRID)[::-1], -1)
    offsets = (in_template - (GRID - 1) / 2) * BOX_PADDING / GRID
    for layer in level.sides:
        centres = (level.places[heard, None] - offsets * SIDES[layer]).reshape(-1, 2)
        _add(tallies, np.full(len(centres), layer), centres, weights.ravel())


def _add(tallies: Array, layers: Array, centres: Array, weights: Array) -> None:
    inside = ((centres >= 0) & (centres < 1)).all(1)
    columns, rows = (centres[inside] * BINS).astype(int).T
    np.add.at(tallies, (layers[inside], rows, columns), weights[inside].astype(np.float32))
