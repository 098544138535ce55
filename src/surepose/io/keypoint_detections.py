"""What a user's own keypoint detector found, as a JSON list."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surepose.errors import InputError
from surepose.io.bop.detections import identified_records
from surepose.io.documents import as_numbers
from surepose.uncertainty.keypoints import Keypoints


class KeypointDetection(NamedTuple):
    fields: dict[str, Any]
    where: str
    folder: Path

    def keypoints(self) -> Keypoints:
        """In the photo's pixels. Heatmaps are loaded only now, since a file may name thousands."""
        given = {
            name: np.array(as_numbers(self.fields[name], f"{self.where}: `{name}`"))
            for name in ("keypoints", "covariances", "confidence", "to_image")
            if self.fields.get(name) is not None
        }
        try:
            if "heatmaps" in self.fields:
                maps = np.load(self.folder / self.fields["heatmaps"])
                return Keypoints.from_heatmaps(maps, given["to_image"].reshape(-1, 3))
            covariances = given["covariances"].reshape(-1, 2, 2) if "covariances" in given else None
            return Keypoints.from_points(
                given["keypoints"].reshape(-1, 2), covariances, given.get("confidence")
            )
        except KeyError:
            raise InputError(f"{self.where} needs `keypoints`, or `heatmaps` with `to_image`.") from None
        except (ValueError, TypeError, OSError, EOFError) as error:
            raise InputError(f"{self.where}: {error}") from error


def read_keypoint_detections(path: Path) -> dict[tuple[int, ...], list[KeypointDetection]]:
    """By scene, image and object id."""
    found: dict[tuple[int, ...], list[KeypointDetection]] = {}
    for ids, fields, where in identified_records(path, "keypoints or heatmaps"):
        found.setdefault(ids, []).append(KeypointDetection(fields, where, path.parent))
    return found
