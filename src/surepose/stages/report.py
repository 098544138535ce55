"""Stage: report.html."""

import math
from pathlib import Path

from surepose.cache.records import load_record
from surepose.calibration.bounder import bounders_of
from surepose.calibration.file import CalibrationFile
from surepose.features.extractor import read_feature_maps
from surepose.io.bop.truth import PhotoId, read_truth
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.files import replacing
from surepose.io.photos import photo_id
from surepose.pose.onboarding.prepared import Prepared
from surepose.report.content import MOST_PHOTOS_FOR_CURVES, Results, content_of
from surepose.report.gallery import Shown
from surepose.report.page import render_page
from surepose.settings.run import RunSettings
from surepose.stages.drift import Verdict
from surepose.stages.features import crop_features
from surepose.stages.shards import Cropped, Observed, final_outcomes, photos_with_role


def write_report(
    crops: list[Path],
    observations: list[Path],
    detections: Path,
    bounds: Path,
    calibration: Path,
    split: Path,
    drift: Path,
    page: Path,
    logs: Path,
    objects: list[ObjectEntry],
    shards: list[list[PhotoEntry]],
    labels: dict[int, str],
    settings: RunSettings,
    together: bool,
    tables: list[Path] | None = None,
    plot: Path | None = None,
    curve: Path | None = None,
    views: Path | None = None,
) -> None:
    """`tables` and `plot` exist only for a dataset with labels, and `curve` only after training."""
    places = {photo_id(p): (shard, n) for shard, photos in enumerate(shards) for n, p in enumerate(photos)}

    def shown(ids: PhotoId, prepared: Prepared, instance: int) -> Shown:
        shard, number = places[ids]
        outcomes = load_record(observations[shard], number, Observed).work.final
        outcome = next(
            each for each in outcomes if (each.obj_id, each.instance) == (prepared.obj_id, instance)
        )
        assert outcome.crop is not None
        cut = load_record(crops[shard], number, Cropped).work
        [feature_maps] = read_feature_maps(crop_features(prepared.extractor, cut), len(cut))
        return Shown(outcome, cut[outcome.crop], [each[[outcome.crop]] for each in feature_maps])

    results = Results(
        settings=settings,
        objects=objects,
        photos={photo_id(photo): photo for photos in shards for photo in photos},
        test=photos_with_role(split, "test"),
        truth=read_truth(labels),
        bounders=bounders_of(CalibrationFile.load(calibration), objects, settings, together, settings.store),
        drift=Verdict.read(drift).message,
        detections=detections,
        bounds=bounds,
        tables={path.stem: path for path in tables or []},
        plot=plot,
        curve=curve,
        views=views,
        logs=logs,
        sample=final_outcomes(observations[:: math.ceil(len(places) / MOST_PHOTOS_FOR_CURVES)]),
        shown=shown,
    )
    with replacing(page) as draft:
        # A file's name need not be valid Unicode.
        draft.write_text(render_page(**content_of(results)), "utf-8", "replace")
