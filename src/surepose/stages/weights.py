"""Stage: fetch the backbone, so that later jobs need no network."""

from pathlib import Path

from surepose.cache.store import Store
from surepose.features.weights import weights_digest
from surepose.io.files import write_json
from surepose.settings.estimation import FeatureSettings


def fetch_weights(receipt: Path, features: FeatureSettings, store: str | None) -> None:
    write_json(receipt, {"digest": weights_digest(Store(store), features)})
