"""surepose calibrate"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from surepose.calibration.calibration import Calibration, LabelledPhoto
from surepose.calibration.summary import summary
from surepose.calibration.teamwork import teamwork_of
from surepose.errors import InputError
from surepose.estimator import Estimator
from surepose.geometry.poses import Pose
from surepose.io.bop.boxes import box_source, chosen_boxes, true_boxes
from surepose.io.bop.detections import read_detections
from surepose.io.bop.labels import precision_in
from surepose.io.bop.truth import read_truth
from surepose.io.config import read_settings
from surepose.io.dataset import Dataset, PhotoEntry, name_skipped, settings_of_entry
from surepose.io.listing import list_dataset
from surepose.io.photos import open_photo, photo_id
from surepose.settings.datasets import BopDataset
from surepose.settings.model import Given
from surepose.settings.run import TRUE_BOXES, RunSettings, Settings


def calibrate(dataset: Path, out: Path, config: Path | None, **options: Any) -> None:
    if out.exists():
        try:
            Calibration.load(out)
        except InputError:
            raise InputError(f"{out}: exists and is no calibration. Give another --out.") from None
    settings = _settings(dataset, config, {key: value for key, value in options.items() if value is not None})
    assert isinstance(settings.dataset, BopDataset)
    listed = list_dataset(settings.dataset)
    name_skipped(listed.skipped)
    if not listed.labelled_scenes:
        raise InputError(f"{dataset}: has no scene_gt.json. Label photos with `surepose label`.")
    photos = _labelled(listed, settings)
    estimator = Estimator(list(map(settings_of_entry, listed.objects)), **settings.subset(Settings))
    source = box_source(listed.photos[0], settings.boxes, settings.min_box_score)
    made = Calibration.fit(estimator, photos, box_source=source, precision=precision_in(dataset))
    table = teamwork_of(listed.objects, settings.together, made).table
    for bounder in made.bounders(estimator.engine, table, settings).values():
        print(*summary(bounder), sep="\n")
    if not made.has_samples:
        raise InputError(f"No pose was near its label, so {out} was not written.")
    made.save(out)
    print(f"Wrote {out}.")


def _settings(dataset: Path, config: Path | None, options: Given) -> RunSettings:
    """The folder's own config.yaml counts where no other is given. Every labelled photo calibrates."""
    if not config and (dataset / "config.yaml").is_file():
        config = dataset / "config.yaml"
    given = read_settings(config) if config else {}
    own = given["dataset"] if isinstance(given.get("dataset"), dict) and "bop" in given["dataset"] else {}
    layer = {"name": "calibrate", "dataset": own | {"bop": str(dataset.absolute())}}
    return RunSettings.checked(given | layer | options, folder=config.parent if config else Path())


def _labelled(dataset: Dataset, settings: RunSettings) -> Iterator[list[LabelledPhoto]]:
    """The files are read at once, and the photos as they are needed."""
    truth, names = read_truth(dataset.labelled_scenes), {e["obj_id"]: e["name"] for e in dataset.objects}
    offered = read_detections(Path(settings.box_file)) if settings.box_file else {}
    if settings.boxes in TRUE_BOXES:
        offered = {ids: true_boxes(instances, settings.boxes) for ids, instances in truth.items()}

    def labelled(entry: PhotoEntry, matrix: list[list[float]] | None) -> LabelledPhoto:
        poses, boxes, ids = defaultdict(list), defaultdict(list), photo_id(entry)
        for instance in (each for each in truth[ids] if each.obj_id in names):
            poses[names[instance.obj_id]].append(instance.rigid_pose)
        for each in chosen_boxes(entry, offered.get(ids, []), names, settings.boxes, settings.min_box_score):
            boxes[names[each.obj_id]].append(each.box)
        camera_pose = Pose.from_matrix(np.array(matrix)) if matrix else None
        given = None if settings.boxes == "detect" else boxes
        return LabelledPhoto(open_photo(entry), poses, given, str(ids[0]), camera_pose)

    def opened(group: list[tuple[PhotoEntry, list[list[float]] | None]]) -> Iterator[LabelledPhoto]:
        for entry, matrix in group:
            try:
                # A photo that scene_gt.json does not list is unlabelled, not empty.
                yield from [labelled(entry, matrix)] if photo_id(entry) in truth else []
            except InputError as error:
                print(f"Left out {error}", file=sys.stderr)

    grouped = {photo_id(each) for group in dataset.groups for each in group["photos"]}
    groups = [list(zip(group["photos"], group["camera_poses"])) for group in dataset.groups]
    singles = [[(entry, None)] for entry in dataset.photos if photo_id(entry) not in grouped]
    return filter(None, (list(opened(each)) for each in tqdm([*groups, *singles], "photos", delay=2)))
