"""Stage: calibration.json, scored on the calibration photos or taken over from an earlier run."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from surepose.cache.store import Record, Store, open_hdf5
from surepose.calibration.bounder import NO_CALIBRATION
from surepose.calibration.file import (
    Calibration,
    ObjectCalibration,
    joint_method,
    read_calibration,
    write_calibration,
)
from surepose.calibration.fingerprint import (
    check_fingerprint,
    check_object,
    find_object,
    fingerprint,
    refusal,
)
from surepose.geometry.poses import Pose
from surepose.io.bop.labels import LabelPrecision, read_label_precision
from surepose.io.bop.truth import Instance, PhotoId, read_truth
from surepose.io.config import TRUE_BOXES
from surepose.io.dataset import ObjectEntry, object_set
from surepose.io.documents import read_json
from surepose.mesh.part import Part
from surepose.pose.onboarding.parts import part_of
from surepose.pose.refinement.heatmaps import model_keypoints
from surepose.stages.observed import (
    Outcome,
    later_views,
    observed_photos,
    outcomes_alone,
    photos_with_role,
    signals_of,
)
from surepose.uncertainty.bounds import (
    METHODS,
    SET_KINDS,
    can_score,
    is_accepted,
    match_to_truth,
    score,
    why_no_quantile,
)
from surepose.uncertainty.conformal import coverage_range
from surepose.uncertainty.observation import Observation

log = logging.getLogger(__name__)
Scores = dict[int, dict[str, list[float]]]  # by object and method


def calibrate(
    rendered: list[Path],
    shards: list[Path],
    split: Path,
    calibration: Path,
    objects: list[ObjectEntry],
    labels: dict[int, str],
    label_file: str | None,
    groups: list[list[list[int]]],
    box_source: str,
    config: Record,
    store: str | None,
    aggregator: Path | None = None,
    joints: list[Path] | None = None,
    trained: list[Path] | None = None,
) -> None:
    """`shards` are observations to score or, where an earlier calibration is named, crops to check it on."""
    parts = {entry["obj_id"]: part_of(Store(store), entry) for entry in objects}
    current = fingerprint(
        Store(store), config, box_source, {read_json(path)["renderer"] for path in rendered}, aggregator
    )
    if config["calibration"] in ("split", "none"):
        precision = read_label_precision(Path(label_file)) if label_file else {}
        result = _scored(
            shards,
            joints or [],
            split,
            groups,
            objects,
            parts,
            labels,
            precision,
            config,
            current,
            _keys(trained),
        )
    else:
        result = _taken_over(Path(config["calibration"]), shards, objects, parts, config, current)
    write_calibration(calibration, result)
    _announce(result, config)


def accepted_with_truth(
    part: Part, obj_id: int, outcomes: list[Outcome], instances: list[Instance], decline_below: float
) -> Iterator[tuple[Outcome, Observation, Pose | None]]:
    """One object's accepted detections in one photo, each with its true pose in the centred frame, if any."""
    accepted = [
        (outcome, seen)
        for outcome in outcomes
        if outcome.obj_id == obj_id and outcome.status == "ok"
        if (seen := outcome.observation) and is_accepted(seen, decline_below)
    ]
    truths = [
        part.from_file_frame(instance.rigid_pose) for instance in instances if instance.obj_id == obj_id
    ]
    for (outcome, seen), truth in zip(accepted, match_to_truth(part, [seen for _, seen in accepted], truths)):
        yield outcome, seen, truth


def _scored(
    shards: list[Path],
    joints: list[Path],
    split: Path,
    groups: list[list[list[int]]],
    objects: list[ObjectEntry],
    parts: dict[int, Part],
    labels: dict[int, str],
    precision: dict[int, LabelPrecision],
    config: Record,
    current: Record,
    trained: dict[int, str],
) -> Calibration:
    chosen, truth = photos_with_role(split, "calibration"), read_truth(labels)
    # A photo that scene_gt.json does not list is unlabelled, not empty.
    chosen &= truth.keys()
    alone: Scores = {each: {method: [] for method in METHODS} for each in parts}
    together: Scores = {each: {method: [] for method in METHODS} for each in parts}

    def add_scores(scores: Scores, photo_id: PhotoId, outcomes: list[Outcome]) -> None:
        for obj_id, part in parts.items():
            for _, seen, pose in accepted_with_truth(
                part, obj_id, outcomes, truth[photo_id], config["decline_below"]
            ):
                for method in METHODS:
                    if can_score(seen, method):
                        name = method if seen.views == 1 else joint_method(int(seen.views))
                        scores[obj_id].setdefault(name, []).append(score(part, seen, method, pose))

    posed: Counter[int] = Counter()
    photos, signals, later = {}, [], later_views(groups)
    names = {entry["obj_id"]: entry["name"] for entry in objects}
    for photo_id, photo, outcomes in observed_photos(shards):
        if photo_id in chosen and "digest" in photo:
            photos[photo["digest"]] = photo["boxes_digest"]
            posed.update(outcome.obj_id for outcome in outcomes if outcome.observation)
            signals += [] if photo_id in later else [signals_of(photo, outcomes, names)]
            add_scores(alone, photo_id, outcomes_alone(photo))
            add_scores(together, photo_id, outcomes)
    for photo_id, _, outcomes in observed_photos(joints):
        if photo_id in chosen:
            add_scores(alone, photo_id, outcomes)
    calibrated = {}
    for entry in objects if photos else []:
        obj_id, part = entry["obj_id"], parts[entry["obj_id"]]
        calibrated[str(obj_id)] = ObjectCalibration(
            name=entry["name"],
            mesh_name=Path(entry["mesh"]).stem,
            mesh=part.source_digest,
            symmetries=part.symmetries.to_bop(),
            point=part.point.tolist(),
            keypoints=model_keypoints(entry, part, config["keypoints"]).tolist(),
            declined=posed[obj_id] - len(together[obj_id]["pose"]),
            scores={method: sorted(values) for method, values in alone[obj_id].items()},
            labels=precision.get(obj_id),
            together={m: sorted(values) for m, values in together[obj_id].items()}
            if config["together"]
            else None,
            trained=trained.get(obj_id),
        )
    return Calibration(
        current, calibrated, photos, signals, object_set(objects) if config["together"] else []
    )


def _taken_over(
    path: Path,
    crops: list[Path],
    objects: list[ObjectEntry],
    parts: dict[int, Part],
    config: Record,
    current: Record,
) -> Calibration:
    earlier = read_calibration(path)
    check_fingerprint(path, earlier, current)
    for entry in objects:
        part = parts[entry["obj_id"]]
        if made_with := find_object(path, earlier, entry, part):
            check_object(path, made_with, part, model_keypoints(entry, part, config["keypoints"]))
    # A detections file does not name its detector, but another one gives the same photo other boxes.
    for shard in crops if config["boxes"] not in (*TRUE_BOXES, "detect") else []:
        with open_hdf5(shard) as file:
            for photo in file.values():
                then = earlier.photos.get(photo["digest"].asstr()[()], {}) if "digest" in photo else {}
                if any(
                    then.get(obj_id, now.asstr()[()]) != now.asstr()[()]
                    for obj_id, now in photo["boxes_digest"].items()
                ):
                    raise refusal(path, ["the box source changed: the same photos have other boxes"])
    if config["together"]:
        return earlier
    alone = {obj_id: replace(each, together=None) for obj_id, each in earlier.objects.items()}
    return replace(earlier, objects=alone, company=[])


def _keys(trained: list[Path] | None) -> dict[int, str]:
    if not trained:
        return {}
    from surepose.pose.trained import by_object, read_trained

    return {obj_id: read_trained(path).key for obj_id, path in by_object(trained).items()}


def _announce(calibration: Calibration, config: Record) -> None:
    if not calibration.objects:
        log.warning("No bounds. %s", NO_CALIBRATION)
    for entry in calibration.objects.values():
        posed = {
            method: scores for method, scores in entry.as_in_run().scores.items() if method not in SET_KINDS
        }
        for (method, scores), epsilon in itertools.product(posed.items(), config["epsilon"]):
            name = entry.name + method.removeprefix("pose")
            if reason := why_no_quantile(scores, epsilon, config.get("confidence")):
                log.warning("Object %s gets no bound: %s", name, reason[1])
            else:
                low, high = coverage_range(len(scores), epsilon, config.get("confidence"))
                log.warning(
                    "Object %s, epsilon %g: %d samples. Nine in ten such sets cover %.0f%% to %.0f%%.",
                    *(name, epsilon, len(scores), 100 * low, 100 * high),
                )
