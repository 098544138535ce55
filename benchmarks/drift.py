"""How often the drift check fires on a finished run's photos: as they are, and darkened and blurred.

python benchmarks/drift.py benchmarks/lmo_yolox.yaml
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from finished_run import FinishedRun

from surepose import Estimator
from surepose.calibration.drift import drift
from surepose.geometry.crops import Photo
from surepose.io.photos import open_photo
from surepose.pose.appearance import image_signals, object_signals
from surepose.stages.observed import observed_photos, signals_of

SPLITS, SPOILT_SPLITS, SPOILT_PHOTOS = 1000, 100, 20
DARKENING, BLUR_PX = 0.5, 1.5


def main(config: Path) -> None:
    run = FinishedRun(config)
    names = {entry["obj_id"]: entry["name"] for entry in run.dataset.objects}
    estimators = {
        entry["obj_id"]: Estimator(entry["mesh"], entry["units"], symmetries=entry["symmetries"])
        for entry in run.dataset.objects
    }
    shards = sorted(run.results.glob("work/photos/*/observations.h5"))
    rng, ordinary, spoilt = np.random.default_rng(0), [], {}
    chosen = rng.permutation(len(run.dataset.photos))[:SPOILT_PHOTOS]
    for place, (entry, (_, _, outcomes)) in enumerate(zip(run.dataset.photos, observed_photos(shards))):
        photo = open_photo(entry)
        ordinary.append(signals_of({"signals": image_signals(photo.image)}, outcomes, names))
        if place in chosen:
            image = (DARKENING * cv2.GaussianBlur(photo.image, (0, 0), BLUR_PX)).astype(np.uint8)
            photo, spoilt[place] = Photo(image, photo.camera), image_signals(image)
            for outcome in (each for each in outcomes if each.observation):
                fits = estimators[outcome.obj_id].guesses(photo, tuple(outcome.box))
                spoilt[place] |= object_signals(
                    names[outcome.obj_id], [f.observed(photo.camera.K) for f in fits]
                )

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
