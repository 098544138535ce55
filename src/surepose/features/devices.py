"""Where and at what precision networks run."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

USUAL_ROWS = 257


@cache
def placement() -> tuple[torch.device, torch.dtype]:
    """A GPU in half precision, else the CPU, in bfloat16 only where it has instructions for that."""
    if torch.cuda.is_available():
        return torch.device("cuda"), torch.float16
    return torch.device("cpu"), torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def frozen_linear(weight: Tensor, bias: Tensor) -> Callable[[Tensor], Tensor]:
    """On a CPU, through oneDNN as torch.compile would have it: MKL's float32 is half as fast on AMD's."""
    device, dtype = placement()
    weight, bias = weight.to(device, dtype), bias.to(device, dtype)
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return lambda x: F.linear(x, weight, bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")
