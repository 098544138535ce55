"""Stage: drift.json, the verdict on whether the run's photos are like the calibration's."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path

from surepose.calibration.bounder import bounders_of
from surepose.calibration.drift import drift, signals_of
from surepose.calibration.file import CalibrationFile
from surepose.io.bop.syntax import PhotoId
from surepose.io.dataset import ObjectEntry
from surepose.io.documents import read_json
from surepose.io.files import write_json
from surepose.settings.estimation import BoundSettings
from surepose.stages.shards import observed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verdict:
    photos: int
    message: str | None
    spared_scenes: list[int]  # a random split makes them like the calibration's photos

    @staticmethod
    def read(path: Path) -> "Verdict":
        return Verdict(**read_json(path))

    def on(self, photo: PhotoId) -> str | None:
        return None if photo[0] in self.spared_scenes else self.message


def check_drift(
    observations: list[Path],
    calibration: Path,
    verdict: Path,
    objects: list[ObjectEntry],
    groups: list[list[PhotoId]],
    split_scenes: list[int],
    store: str | None,
) -> None:
    calibrated = CalibrationFile.load(calibration)
    bounders = bounders_of(calibrated, objects, BoundSettings(), False, store)
    names = {obj_id: each.own.name for obj_id, each in bounders.items() if each.own}
    # A group's photos resemble each other, so only its first one counts.
    later = {ids for group in groups for ids in group[1:]}
    new = [
        signals_of(photo.work.final, names)
        for photo in observed(observations if calibrated.signals else [])
        if photo.info.id[0] not in split_scenes and photo.info.id not in later
        if photo.info.camera and photo.info.digest not in calibrated.photos
    ]
    if message := drift(calibrated.signals, new):
        log.warning("%s", message)
    write_json(verdict, asdict(Verdict(len(new), message, split_scenes)))
