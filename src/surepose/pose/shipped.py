"""Where the refiner's weights are. The workflow's plan digests them, and must not import torch for that."""

from pathlib import Path

REFINER_WEIGHTS = Path(__file__).parent / "weights" / "refiner.safetensors"
