"""Stage: fetch the backbone, so that later jobs need no network."""

from pathlib import Path

from surepose.cache.store import Record, Store
from surepose.features.weights import weights_digest
from surepose.io.files import write_json


def fetch_weights(receipt: Path, features: Record, store: str | None) -> None:
    write_json(receipt, {"digest": weights_digest(Store(store), features)})
