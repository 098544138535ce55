"""Where and at what precision networks run."""

from functools import cache

import torch


@cache
def placement() -> tuple[torch.device, torch.dtype]:
    """A GPU in half precision, else the CPU, in bfloat16 only where it has instructions for that."""
    if torch.cuda.is_available():
        return torch.device("cuda"), torch.float16
    return torch.device("cpu"), torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
