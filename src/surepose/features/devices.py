"""Where and at what precision networks run."""

import os
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

USUAL_ROWS, USUAL_BATCH = 257, 2
Layer = Callable[[Tensor], Tensor]


@cache
def placement() -> tuple[torch.device, torch.dtype]:
    """A GPU in half precision, else the CPU, in bfloat16 only where it has instructions for that."""
    if torch.cuda.is_available():
        return torch.device("cuda"), torch.float16
    is_halved = torch.cpu._is_avx512_bf16_supported() and os.environ.get("SUREPOSE_FLOAT32") != "1"
    return torch.device("cpu"), torch.bfloat16 if is_halved else torch.float32


def number_format() -> str:
    """For cache keys: a network's results depend on it."""
    return str(placement()[1])


def mixed_precision() -> torch.autocast:
    """For networks whose weights stay in float32."""
    device, dtype = placement()
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype != torch.float32)


def frozen_linear(weight: Tensor, bias: Tensor, gelu: bool = False) -> Layer:
    weight, bias = weight.to(*placement()), bias.to(*placement())
    if not _has_onednn():
        return lambda x: F.gelu(F.linear(x, weight, bias)) if gelu else F.linear(x, weight, bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)
    after: tuple[object, ...] = ("gelu", [], "none") if gelu else ("none", [], "")
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, *after)


def dot_products(rows: Tensor, others: Tensor) -> Tensor:
    """`rows @ others.T`."""
    if _has_onednn():
        return torch.ops.mkldnn._linear_pointwise(rows, others, None, "none", [], "")
    return rows @ others.T


class FrozenConv(nn.Module):
    """It rounds alike at any thread count. A plain 1x1 convolution takes another kernel on one thread."""

    def __init__(self, convolution: nn.Conv2d, relu: bool = False):
        super().__init__()
        self.convolution, self.relu = convolution, relu
        self.packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        plain = self.convolution
        if not _has_onednn():
            return plain(x).relu_() if self.relu else plain(x)
        geometry = plain.padding, plain.stride, plain.dilation, plain.groups
        if self.packed is None:  # the best layout depends on the picture's size
            usual = [USUAL_BATCH, *x.shape[1:]]
            self.packed = torch.ops.mkldnn._reorder_convolution_weight(plain.weight, *geometry, usual)
        after = "relu" if self.relu else "none"
        return torch.ops.mkldnn._convolution_pointwise(x, self.packed, plain.bias, *geometry, after, [], "")


@cache
def _has_onednn() -> bool:
    """Layers call it as torch.compile would, with weights packed once and the activation fused. That needs
    no compiler, and avoids MKL, whose float32 is half as fast on AMD's CPUs."""
    return placement()[0].type == "cpu" and torch.backends.mkldnn.is_available()
