"""The gallery's cards, from the shards' records of the chosen detections only."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from surepose.cache.store import Record, open_hdf5, read_record
from surepose.calibration.bounder import Bounder
from surepose.features.extractor import GRID, read_feature_maps
from surepose.geometry.crops import CropCamera
from surepose.io.bop.syntax import spaced
from surepose.io.bop.truth import Instance, PhotoId
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.photos import photo_key
from surepose.pose.coarse.retrieval import patch_similarities
from surepose.pose.onboarding.prepared import Prepared, Preparer
from surepose.report.panels import SIDE, heat_map, jpeg, pose_path, sample_paths, sets_path
from surepose.report.selection import true_error, true_poses
from surepose.stages.features import crop_features
from surepose.uncertainty.bounds import SET_KINDS, is_accepted, purse_of
from surepose.uncertainty.observation import Observation
from surepose.uncertainty.pose_bound import nearest_twins_error, twin_errors


@dataclass(frozen=True)
class Source:
    """Where a photo's records are."""

    photo: PhotoEntry
    crops: Path
    observations: Path


def gallery_cards(
    chosen: pd.DataFrame,
    sources: dict[PhotoId, Source],
    objects: list[ObjectEntry],
    preparer: Preparer,
    bounders: dict[int, Bounder],
    truth: dict[PhotoId, list[Instance]],
) -> list[Record]:
    """In the order of `chosen`, though made object by object, so that one gallery is in memory at a time."""
    cards = {}
    for entry in objects:
        if (own := chosen[chosen.obj_id == entry["obj_id"]]).empty:
            continue
        prepared = preparer.prepare(entry)
        for index, row in own.iterrows():
            photo_id = row.scene_id, row.im_id
            cards[index] = _card(
                row.to_dict(), sources[photo_id], prepared, bounders[row.obj_id], truth.get(photo_id, [])
            )
    return [cards[index] for index in chosen.index]


def _card(
    row: Record, source: Source, prepared: Prepared, bounder: Bounder, labels: list[Instance]
) -> Record:
    def is_this(found: Record) -> bool:
        return found["obj_id"] == row["obj_id"] and spaced(found.get("box", [])) == row["box"]

    part, key = prepared.part, photo_key(source.photo)
    with open_hdf5(source.observations) as file:
        # Reading a record is slow, so the other objects' are skipped.
        same_object = (
            each for each in file[key]["detections"].values() if each["obj_id"][()] == row["obj_id"]
        )
        found = next(
            each for each in map(read_record, same_object) if is_this(each) and "observation" in each
        )
    with open_hdf5(source.crops) as file:
        photo = read_record(file[key])
    cut = [each for each in photo["detections"].values() if "crop" in each]
    place = next(place for place, each in enumerate(cut) if is_this(each))
    [all_feature_maps] = read_feature_maps(crop_features(prepared.extractor, photo), len(cut))
    seen, crop_camera = Observation.from_record(found["observation"]), CropCamera(**found["crop_camera"])

    card = row | {
        "photo": Path(source.photo["path"]).name,
        "crop": jpeg(cut[place]["crop"]),
        "template": jpeg(prepared.templates.template(found["template"], SIDE).image),
        "similarity": heat_map(
            _similarities(
                prepared, [feature_map[[place]] for feature_map in all_feature_maps], found["template"]
            )
        ),
        "outline": pose_path(crop_camera, part.mesh, seen.pose),
    }
    if true_pose := true_error(part, seen.pose, true_poses(part, row["obj_id"], labels))[1]:
        errors = twin_errors(part, seen.pose, true_pose)
        card["rotation_deg"], card["translation_mm"] = nearest_twins_error(errors)
        card["true_outline"] = pose_path(crop_camera, part.mesh, true_pose)
    if row["is_test"] and row["status"] == "ok":
        card |= _sets_and_samples(seen, crop_camera, bounder)
    return card


def _similarities(prepared: Prepared, feature_maps: list[torch.Tensor], template: int) -> np.ndarray:
    """For each patch of the crop, its best match in the template, as retrieval scores it."""
    query = prepared.gallery.describe(prepared.extractor.descriptors(feature_maps)[0])
    similarities = patch_similarities(prepared.gallery, query, np.array([template]))[0]
    return similarities.amax(0).float().cpu().numpy().reshape(GRID, GRID)


def _sets_and_samples(seen: Observation, crop_camera: CropCamera, bounder: Bounder) -> Record:
    """At the smallest epsilon that has sets, and as ellipses unless the run asks only for balls."""
    config = bounder.config
    if seen.keypoints is None or not is_accepted(seen, config["decline_below"]):
        return {}
    only_balls = SET_KINDS.keys() & config["methods"] == {"purse_ball"}
    method = "purse_ball" if only_balls else "purse_ellipse"
    for epsilon in sorted(config["epsilon"]):
        if (threshold := bounder.threshold(method, epsilon)) is not None:
            purse = purse_of(bounder.part, seen, method, threshold)
            return {
                "sets_epsilon": epsilon,
                "sets": sets_path(crop_camera, seen.K, purse.sets),
                "samples": sample_paths(crop_camera, bounder.part.mesh, purse),
            }
    return {}
