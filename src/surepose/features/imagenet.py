"""The input that networks trained on ImageNet's statistics expect."""

import torch
from torch import Tensor

from surepose.features.devices import placement

MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
STD = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


def normalised(images: Tensor) -> Tensor:
    return ((images - MEAN) / STD).to(*placement())
