"""The gallery's cards."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from surepose.cache.store import Record
from surepose.calibration.bounder import Bounder
from surepose.evaluation.bound_checks import true_poses
from surepose.features.extractor import GRID
from surepose.features.reduction import FeatureMaps
from surepose.geometry.crops import CropCamera
from surepose.io.bop.truth import Instance, PhotoId
from surepose.io.dataset import PhotoEntry
from surepose.pose.coarse.retrieval import patch_similarities
from surepose.pose.onboarding.prepared import Prepared
from surepose.pose.records import Crop, Outcome
from surepose.report.panels import SIDE, heat_map, jpeg, pose_path, sample_paths, sets_path
from surepose.report.selection import true_error
from surepose.status import Status
from surepose.uncertainty.bounds import SET_KINDS, purse_of
from surepose.uncertainty.observation import Observation
from surepose.uncertainty.pose_bound import nearest_twins_error, twin_errors


@dataclass(frozen=True, eq=False)
class Shown:
    outcome: Outcome
    crop: Crop
    feature_maps: FeatureMaps


def gallery_cards(
    chosen: pd.DataFrame,
    parts: Iterable[Prepared],
    shown: Callable[[PhotoId, Prepared, int], Shown],
    photos: dict[PhotoId, PhotoEntry],
    bounders: dict[int, Bounder],
    truth: dict[PhotoId, list[Instance]],
) -> list[Record]:
    """In the order of `chosen`, though made part by part."""
    cards = {}
    for prepared in parts:
        for index, row in chosen[chosen.obj_id == prepared.obj_id].iterrows():
            ids = row.scene_id, row.im_id
            facts = row.to_dict() | {"photo": Path(photos[ids]["path"]).name}
            own = shown(ids, prepared, row.instance)
            cards[index] = _card(facts, own, prepared, bounders[row.obj_id], truth.get(ids, []))
    return [cards[index] for index in chosen.index]


def _card(row: Record, shown: Shown, prepared: Prepared, bounder: Bounder, labels: list[Instance]) -> Record:
    part, crop_camera = prepared.part, shown.crop.camera
    seen, template = shown.outcome.observation, shown.outcome.template
    assert seen and template is not None
    card = row | {
        "crop": jpeg(shown.crop.image),
        "template": jpeg(prepared.templates.template(template, SIDE).image),
        "similarity": heat_map(_similarities(prepared, shown.feature_maps, template)),
        "outline": pose_path(crop_camera, part.mesh, seen.pose),
    }
    if true_pose := true_error(part, seen.pose, true_poses(part, row["obj_id"], labels))[1]:
        errors = twin_errors(part, seen.pose, true_pose)
        card["rotation_deg"], card["translation_mm"] = nearest_twins_error(errors)
        card["true_outline"] = pose_path(crop_camera, part.mesh, true_pose)
    if row["is_test"] and shown.outcome.accepted:
        card |= _sets_and_samples(seen, crop_camera, bounder)
    return card


def _similarities(prepared: Prepared, feature_maps: FeatureMaps, template: int) -> np.ndarray:
    """For each patch of the crop, its best match in the template, as retrieval scores it."""
    query = prepared.gallery.describe(prepared.extractor.descriptors(feature_maps)[0])
    similarities = patch_similarities(prepared.gallery, query, np.array([template]))[0]
    return similarities.amax(0).float().cpu().numpy().reshape(GRID, GRID)


def _sets_and_samples(seen: Observation, crop_camera: CropCamera, bounder: Bounder) -> Record:
    """At the smallest epsilon that has sets, and as ellipses unless the run asks only for balls."""
    settings = bounder.settings
    if seen.keypoints is None:
        return {}
    only_balls = SET_KINDS.keys() & settings.methods == {"purse_ball"}
    method = "purse_ball" if only_balls else "purse_ellipse"
    for epsilon in sorted(settings.epsilon):
        if (threshold := bounder.threshold(method, epsilon)).status == Status.OK:
            purse = purse_of(bounder.part, seen, method, threshold.value)
            return {
                "sets_epsilon": epsilon,
                "sets": sets_path(crop_camera, seen.K, purse.sets),
                "samples": sample_paths(crop_camera, bounder.part.mesh, purse),
            }
    return {}
