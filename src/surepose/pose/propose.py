"""Pose hypotheses for one crop, from its best templates."""

import itertools
from typing import NamedTuple

import numpy as np

from surepose.features.reduction import Taps
from surepose.geometry.crops import Box, Photo, Window, fill_window, window_on_box
from surepose.geometry.poses import Array, Pose
from surepose.geometry.symmetries import distinct_rotations
from surepose.pose.match import matched_pose
from surepose.pose.prepared import Prepared
from surepose.pose.presets import Preset
from surepose.pose.retrieve import SHORTLIST, rank, skim

LEARNED_SHARE = 1.0
RANKED = 400


class Proposal(NamedTuple):
    """In the photo camera's frame."""

    hypotheses: list[Pose]  # the likeliest first
    template: int  # the best
    ranking: Array  # (RANKED, 3, 3): the rotations of the best templates, for a second attempt


def propose_in_box(photo: Photo, prepared: Prepared, box: Box, preset: Preset) -> Proposal:
    window = window_on_box(photo.camera, box, prepared.extractor.size)
    return propose(prepared, prepared.extractor.taps(photo.crop(window)[None]), window, preset)


def propose(prepared: Prepared, taps: Taps, window: Window, preset: Preset) -> Proposal:
    """A template that fills the box is the better start when the box is right. Matches and PnP need no right
    box, and so rescue those that cover only the visible part.
    """
    gallery, part = prepared.gallery, prepared.part
    preset = preset.suited_to(part.mesh)
    query = gallery.describe(prepared.extractor.descriptors(taps)[0])
    if prepared.learned:
        learned = prepared.learned.scores(taps)
        ranked = rank(gallery, query, learned, LEARNED_SHARE)
    else:
        ranked = rank(gallery, query, skim(gallery, query, hasty=preset.templates <= 2))
    rotations = window.aim.T @ gallery.poses[ranked[:RANKED], :3, :3]
    chosen = distinct_rotations(rotations[:SHORTLIST], part.symmetries, preset.templates)
    filled = [fill_window(rotations[each], part.mesh.hull, window) for each in chosen]
    matched = [matched_pose(gallery, query, ranked[each], window) for each in chosen[: preset.matched]]
    read = prepared.trained.hypotheses(taps, window, preset.matched) if prepared.trained else []
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(read, filled, matched))
    return Proposal(list(filter(None, in_turn)), int(ranked[0]), rotations.astype(np.float16))
