"""Pose hypotheses for one crop, from its best templates."""

import itertools

import numpy as np

from surepose.features.reduction import FeatureMaps
from surepose.geometry.crops import pose_filling_crop
from surepose.mesh.symmetries import distinct_rotations
from surepose.pose.coarse.matching import matched_pose
from surepose.pose.coarse.retrieval import SHORTLIST, coarse_scores, rank
from surepose.pose.onboarding.prepared import Prepared
from surepose.pose.presets import Preset
from surepose.pose.records import Crop, Proposal

LEARNED_SHARE = 1.0
RANKED = 400


def propose(
    prepared: Prepared, crop: Crop, preset: Preset, feature_maps: FeatureMaps | None = None
) -> Proposal:
    """A template that fills the box is the better start when the box is right. Matches and PnP need no right
    box, and so rescue those that cover only the visible part. The search's own pose goes first.
    """
    feature_maps, crop_camera = feature_maps or prepared.extractor.feature_maps(crop.image[None]), crop.camera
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
    hypotheses = list(filter(None, [crop.detection.pose, *in_turn]))
    return Proposal(crop.detection, crop_camera, hypotheses, int(ranked[0]), rotations.astype(np.float16))
