"""Recognising Occlusion-LINEMOD (LM-O), and what others reach on it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from surepose.cache.store import Record
from surepose.io.dataset import PhotoEntry

LMO_SCENE = 2
LMO_K = [572.4114, 0, 325.2611, 0, 573.57043, 242.04899, 0, 0, 1]
LMO_NAMES = {
    1: "ape",
    5: "can",
    6: "cat",
    8: "driller",
    9: "duck",
    10: "eggbox",
    11: "glue",
    12: "holepuncher",
}
LMO_DIAMETERS = {1: 102.1, 5: 201.4, 6: 154.5, 8: 261.5, 9: 109.0, 10: 164.6, 11: 175.9, 12: 145.5}

# Others' poses, scored by this package's metrics on 150 of BOP19's 200 photos.
PEER_PHOTOS, PEER_TARGETS = 150, 1084
PEER_COLUMNS = ["system", "trained", "ar_mssd", "ar_mspd", "projection_5px", "acc15"]
PEERS = [
    ("CNOS + MegaPose, the official BOP submission", False, 0.48967, 0.59991, 0.51476, 0.61993),
    ("The heatmap detector under Yang and Pavone's work", True, 0.58395, 0.79428, 0.68450, 0.82103),
    ("GDRNPP, in a third party's rerun", True, 0.666, 0.876, None, None),
    ("ZebraPose, in a third party's rerun", True, 0.766, 0.885, None, None),
]

# Yang and Pavone, "Object Pose Estimation with Statistical Guarantees" (poster): the success of the average
# pose in %, in the order of LMO_NAMES. Columns are named as in ransag.csv.
AVERAGES_WITH_TRUE_BOXES = {
    "purse_ball_0.1": [77.70, 73.41, 87.36, 79.32, 82.71, 0, 56.49, 81.65],
    "purse_ball_0.4": [79.52, 75.97, 90.59, 82.54, 83.08, 0, 71.08, 82.89],
    "purse_ellipse_0.1": [79.26, 75.81, 89.54, 81.22, 84.02, 0.09, 71.69, 83.22],
    "purse_ellipse_0.4": [79.88, 78.13, 90.11, 82.04, 83.55, 0.18, 72.93, 84.30],
}
AVERAGES_WITH_DETECTED_BOXES = {
    "purse_ball_0.1": [70.20, 67.52, 74.95, 58.48, 79.30, 0, 30.03, 74.96],
    "purse_ball_0.4": [71.01, 69.81, 80.23, 65.92, 80.62, 0, 47.18, 77.85],
    "purse_ellipse_0.1": [68.84, 67.69, 68.98, 58.06, 80.06, 0, 41.96, 76.28],
    "purse_ellipse_0.4": [69.11, 69.56, 78.57, 65.67, 80.53, 0.14, 48.26, 78.18],
}


def is_lmo(diameters: Mapping[int, float], photos: Sequence[PhotoEntry]) -> bool:
    """All eight objects, in their scene, through their camera."""
    return (
        diameters.keys() == LMO_DIAMETERS.keys()
        and all(abs(diameters[obj_id] / size - 1) < 0.01 for obj_id, size in LMO_DIAMETERS.items())
        and all(photo["scene_id"] == LMO_SCENE and isinstance(photo["camera"], list) for photo in photos)
        and np.allclose([photo["camera"] for photo in photos], LMO_K, atol=0.01)
    )


def published_figures(true_boxes: bool) -> Record:
    averages = pd.DataFrame(
        AVERAGES_WITH_TRUE_BOXES if true_boxes else AVERAGES_WITH_DETECTED_BOXES, list(map(str, LMO_NAMES))
    )
    return {
        "photos": PEER_PHOTOS,
        "targets": PEER_TARGETS,
        "peers": [dict(zip(PEER_COLUMNS, peer)) for peer in PEERS],
        "averages": (averages / 100).to_dict(),
    }
