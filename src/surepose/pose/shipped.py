"""Where the shipped weights are. The workflow's plan digests them, and must not import torch for that."""

from pathlib import Path

from surepose.io.digests import file_digest

REFINER_WEIGHTS = Path(__file__).parent / "weights" / "refiner.safetensors"
VERIFIER_WEIGHTS = REFINER_WEIGHTS.with_name("verifier.safetensors")


def shipped_digests() -> dict[str, str]:
    """Of every fitted model that poses and their scores depend on, by its name in a calibration."""
    return {
        "refiner weights": file_digest(REFINER_WEIGHTS),
        "verifier weights": file_digest(VERIFIER_WEIGHTS),
    }
