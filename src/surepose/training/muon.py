"""Muon (Jordan et al., 2024): orthogonalised momentum, which teaches a small network in few steps."""

from collections.abc import Iterable

import torch
from torch import Tensor

from surepose.features.devices import mixed_precision

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.AdamW):
    """AdamW still moves the biases and gains, and both take the same rate."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float):
        self.matrix_decay = weight_decay
        super().__init__(parameters, weight_decay=0)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in (each for each in group["params"] if each.ndim > 1):
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                self.state[matrix].setdefault("step", torch.zeros(()))  # AdamW's loader expects one
                momentum.lerp_(matrix.grad, 1 - MOMENTUM)
                direction = _orthogonalised(matrix.grad.lerp(momentum, MOMENTUM).flatten(1))
                matrix.mul_(1 - group["lr"] * self.matrix_decay)
                matrix.sub_(
                    direction.view(matrix.shape), alpha=group["lr"] * 0.2 * max(direction.shape) ** 0.5
                )
                matrix.grad = None
        super().step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T.contiguous()
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    with mixed_precision():
        for _ in range(5):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
