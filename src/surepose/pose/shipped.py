"""Where the refiner's weights are. The workflow's plan digests them, and must not import torch for that."""

from pathlib import Path

from surepose.io.digests import file_digest

REFINER_WEIGHTS = Path(__file__).parent / "weights" / "refiner.safetensors"


def shipped_digests() -> dict[str, str]:
    """Of every fitted model that poses and their scores depend on, by its name in a calibration."""
    return {"refiner weights": file_digest(REFINER_WEIGHTS)}
