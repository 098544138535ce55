"""Pose hypotheses for one crop, from its best templates."""

import itertools
from typing import NamedTuple

import numpy as np

from surepose.features.reduction import FeatureMaps
from surepose.geometry.crops import Box, CropCamera, Photo, crop_camera_on_box, pose_filling_crop
from surepose.geometry.poses import Array, Pose
from surepose.mesh.symmetries import distinct_rotations
from surepose.pose.coarse.matching import matched_pose
from surepose.pose.coarse.retrieval import SHORTLIST, coarse_scores, rank
from surepose.pose.onboarding.prepared import Prepared
from surepose.pose.presets import Preset

LEARNED_SHARE = 1.0
RANKED = 400


class Proposal(NamedTuple):
    """In the photo camera's frame."""

    hypotheses: list[Pose]  # the likeliest first
    template: int  # the best
    ranking: Array  # (RANKED, 3, 3): the rotations of the best templates, for a second attempt


def propose_in_box(photo: Photo, prepared: Prepared, box: Box, preset: Preset) -> Proposal:
    crop_camera = crop_camera_on_box(photo.camera, box, prepared.extractor.size)
    return propose(
        prepared, prepared.extractor.feature_maps(photo.crop(crop_camera)[None]), crop_camera, preset
    )


def propose(
    prepared: Prepared, feature_maps: FeatureMaps, crop_camera: CropCamera, preset: Preset
) -> Proposal:
    """A template that fills the box is the better start when the box is right. Matches and PnP need no right
    box, and so rescue those that cover only the visible part.
    """
    gallery, part = prepared.gallery, prepared.part
    preset = preset.suited_to(part.mesh)
    query = gallery.describe(prepared.extractor.descriptors(feature_maps)[0])
    if prepared.learned:
        learned = prepared.learned.scores(feature_maps)
        ranked = rank(gallery, query, learned, LEARNED_SHARE)
    else:
        ranked = rank(gallery, query, coarse_scores(gallery, query, hasty=preset.templates <= 2))
    rotations = crop_camera.aim.T @ gallery.poses[ranked[:RANKED], :3, :3]
    chosen = distinct_rotations(rotations[:SHORTLIST], part.symmetries, preset.templates)
    filled = [pose_filling_crop(rotations[each], part.mesh.hull, crop_camera) for each in chosen]
    matched = [matched_pose(gallery, query, ranked[each], crop_camera) for each in chosen[: preset.matched]]
    read = prepared.trained.hypotheses(feature_maps, crop_camera, preset.matched) if prepared.trained else []
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(read, filled, matched))
    return Proposal(list(filter(None, in_turn)), int(ranked[0]), rotations.astype(np.float16))
