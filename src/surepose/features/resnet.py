"""A ResNet's stages, as a baseline."""

from pathlib import Path

from torch import Tensor
from transformers import ResNetModel
from transformers.utils import logging

from surepose.features.devices import placement
from surepose.features.imagenet import normalised


class ResNet:
    def __init__(self, folder: Path, stages: list[int]):
        logging.set_verbosity_error()  # it would list the classifier's weights, which we do not use
        device, dtype = placement()
        self.network = ResNetModel.from_pretrained(folder, dtype=dtype, device_map=None).eval()
        self.network.encoder.stages = self.network.encoder.stages[: max(stages)]
        self.network.to(device)  # type: ignore[arg-type]
        self.stages = stages

    def __call__(self, images: Tensor) -> list[Tensor]:
        states = self.network(normalised(images), output_hidden_states=True).hidden_states
        return [states[stage] for stage in self.stages]
