"""How often the drift check fires on a finished run's photos: as they are, and darkened and blurred.

python benchmarks/drift.py benchmarks/lmo_yolox.yaml
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from finished_run import FinishedRun

from surepose import Estimator
from surepose.calibration.drift import drift, far_outside, signals_of
from surepose.geometry.crops import Photo
from surepose.io.dataset import settings_of_entry
from surepose.io.photos import open_photo
from surepose.pose.records import Detection
from surepose.stages.shards import final_outcomes

SPLITS, SPOILT_SPLITS, SPOILT_PHOTOS = 1000, 100, 20
DARKENING, BLUR_PX = 0.5, 1.5


def main(config: Path) -> None:
    run = FinishedRun(config)
    names = {entry["obj_id"]: entry["name"] for entry in run.dataset.objects}
    engine = Estimator(list(map(settings_of_entry, run.dataset.objects))).engine
    rng, ordinary, spoilt = np.random.default_rng(0), [], {}
    chosen = rng.permutation(len(run.dataset.photos))[:SPOILT_PHOTOS]
    for place, (entry, (_, outcomes)) in enumerate(zip(run.dataset.photos, final_outcomes(run.shards))):
        ordinary.append(signals_of(outcomes, names))
        if place in chosen:
            photo = open_photo(entry)
            image = (DARKENING * cv2.GaussianBlur(photo.image, (0, 0), BLUR_PX)).astype(np.uint8)
            detections = [Detection(each.obj_id, each.box) for each in outcomes if each.box]
            spoilt[place] = signals_of(engine.estimate(Photo(image, photo.camera), detections).final, names)

    far = sum(bool(far_outside(ordinary[::2], each)) for each in ordinary[1::2])
    print(f"one photo at a time: {far} of {len(ordinary[1::2])} ordinary ones were far outside the others")
    fired = 0
    for _ in range(SPLITS):
        calibrates = rng.random(len(ordinary)) < 0.5
        fired += bool(
            drift(*([ordinary[i] for i in np.flatnonzero(side)] for side in (calibrates, ~calibrates)))
        )
    print(f"ordinary splits: fired on {fired} of {SPLITS}")
    others = [signals for place, signals in enumerate(ordinary) if place not in spoilt]
    for count in (3, 5, 10, SPOILT_PHOTOS):
        messages = [
            drift(
                rng.permutation(others)[: len(ordinary) // 2], rng.permutation(list(spoilt.values()))[:count]
            )
            for _ in range(SPOILT_SPLITS)
        ]
        print(f"{count} darkened, blurred photos: fired on {sum(map(bool, messages))} of {SPOILT_SPLITS}")
    print(messages[0])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
