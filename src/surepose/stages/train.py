"""Stage: what `preset: trained` learns from one object's mesh."""

import shutil
from pathlib import Path

from surepose.cache.store import Record, Store
from surepose.io.dataset import ObjectEntry
from surepose.io.files import replacing
from surepose.pose.onboarding.prepared import Preparer
from surepose.training.weights import trained_weights


def train(weights: Path, entry: ObjectEntry, config: Record, store: str | None) -> None:
    prepared = Preparer(Store(store), config["templates"], config["features"]).prepare(entry)
    calibration = None if config["calibration"] in ("split", "none") else Path(config["calibration"])
    with replacing(weights) as draft:
        shutil.copyfile(trained_weights(prepared, entry, config, calibration), draft)
