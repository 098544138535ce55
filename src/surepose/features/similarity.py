"""How like a template a crop is, from the cosines of their patches, place by place."""

import torch
from torch import Tensor
from torch.nn import functional as F

from surepose.features.devices import placement

THRESHOLD = 0.2
WITNESSES = 20


def masked_mean(crops: Tensor, templates: Tensor, masks: Tensor) -> Tensor:
    """(Q, T): the mean cosine over each template's (T, patches) silhouette. It is linear, so one product."""
    shares = masks / masks.sum(1, keepdim=True).clamp(min=1)
    return crops.flatten(1) @ (templates * shares[..., None]).flatten(1).T


class TemplateMaps:
    """An object's templates: unit maps (T, patches, D), and the share (T, patches) that it covers of each."""

    def __init__(self, maps: Tensor, coverage: Tensor):
        side = round(coverage.shape[1] ** 0.5)
        # A rim patch is mostly background, which differs between a template and any photo.
        rim = max(side // 16, 1) * 2 - 1
        inner = F.avg_pool2d(coverage.unflatten(1, (side, side)), rim, 1, rim // 2).flatten(1) * coverage
        self.patches = coverage.any(0).nonzero()[:, 0]
        self.maps = maps[:, self.patches].to(*placement()).permute(1, 2, 0).contiguous()
        self.masks, self.inner = (
            each[:, self.patches].T.to(placement()[0]) for each in ((coverage > 0).float(), inner**2)
        )

    def similarities(self, crops: Tensor) -> dict[str, Tensor]:
        """(Q, T) by each rule, for unit maps (Q, patches, D).

        `thresholded` is the paper's: cosines under 0.2 count as zero. It lets a template gain from chance
        likeness to an occluder. `discounted` first finds the hidden patches, as those that none of the best
        templates explains, and weighs each patch by how well it is explained.
        """
        cosines = (crops[:, self.patches].to(self.maps).transpose(0, 1) @ self.maps).transpose(0, 1).float()
        cosines = F.threshold(cosines, THRESHOLD, 0, inplace=True)
        weighted = cosines * self.inner
        first = weighted.sum(1) / self.inner.sum(0).clamp(min=1e-6)
        witnesses = (
            first.topk(min(WITNESSES, first.shape[1])).indices[:, None].expand(-1, len(self.patches), -1)
        )
        shown = self.inner.expand_as(cosines).gather(2, witnesses) > 0.25
        explained = (cosines.gather(2, witnesses) * shown).amax(2)
        return {
            "thresholded": cosines.mul_(self.masks).sum(1) / self.masks.sum(0).clamp(min=1),
            "discounted": torch.einsum("qc,qct->qt", explained**2, weighted)
            / self.inner.sum(0).clamp(min=1e-6),
        }
