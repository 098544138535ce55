"""How the parts in a photo may help each other, so that a calibration's scores still apply."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from surepose.calibration.file import CalibrationFile
from surepose.calibration.fingerprint import object_set
from surepose.io.dataset import ObjectEntry

NO_TABLE = "The table that the parts share is not used, because the calibration {}."


@dataclass(frozen=True)
class Teamwork:
    table: list[int]  # the parts that may show the table
    together: bool  # whether the scores of parts together apply, or those of each alone
    note: str = ""  # what was given up for the calibration's sake


def teamwork_of(
    objects: Sequence[ObjectEntry], together: bool, calibration: CalibrationFile | None
) -> Teamwork:
    """Further parts do not vote on the table, so the calibrated ones get the poses that were scored."""
    if not together:
        return Teamwork([], False)
    if not (calibration and calibration.objects):
        return Teamwork([entry["obj_id"] for entry in objects], True)
    if not calibration.object_set:
        return Teamwork([], False, NO_TABLE.format("was made with `together: false`"))
    if missing := (Counter(calibration.object_set) - Counter(object_set(objects))).total():
        return Teamwork([], False, NO_TABLE.format(f"has {missing} more part{'s' * (missing > 1)}"))
    return Teamwork([entry["obj_id"] for entry in objects if entry["digest"] in calibration.object_set], True)
