"""The LINEMOD retrieval protocol: the best of 301 templates gives a crop's object and its view."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from surepose.cache.keys import code_digest
from surepose.cache.records import open_hdf5
from surepose.cache.store import Record, Store
from surepose.features.aggregators import SIDE
from surepose.features.devices import placement
from surepose.features.extractor import read_feature_maps, resized
from surepose.features.reduction import FeatureMaps
from surepose.features.similarity import TemplateMaps
from surepose.geometry.poses import angle_between
from surepose.training.examples import Examples, TemplateBank

BATCH = 8
GROUP_BYTES = 1e9


@dataclass(frozen=True)
class Describer:
    key: str
    maps: Callable[[FeatureMaps], Tensor]


class Search:
    """Every crop of `crops` against every bank."""

    def __init__(
        self, store: Store, describer: Describer, banks: dict[int, TemplateBank], crops: Sequence[Examples]
    ):
        self.banks, self.crops = banks, crops
        ingredients = (
            [(obj_id, bank.features.stem) for obj_id, bank in banks.items()],
            [(each.features.stem, each.rows) for each in crops],
            describer.key,
            code_digest(__name__),
        )
        self.best = store.record("searches", ingredients, partial(_best, describer, banks, crops))

    def answers(self, index: int, gallery: Sequence[int], similarity: str, geodesic: bool) -> pd.DataFrame:
        """For `crops[index]` among `gallery`: whether the object is right, and the error in degrees."""
        crops = self.crops[index]
        best = [self.best[str(obj_id)][str(index)].get(similarity, np.zeros((2, 0))) for obj_id in gallery]
        scores, templates = np.array(best)[:, 0], np.array(best)[:, 1].astype(int)
        chosen = scores.argmax(0)
        banks = [self.banks[gallery[choice]] for choice in chosen]
        found = np.reshape(
            [bank.rotations[templates[chosen[n], n]] for n, bank in enumerate(banks)], (-1, 1, 3, 3)
        )
        twins = crops.rotations[:, None] @ crops.part.symmetries.transforms[:, :3, :3]
        view_angles = np.degrees(np.arccos((twins[..., 2, :] * found[..., 2, :]).sum(-1).clip(-1, 1)))
        errors = angle_between(twins, found) if geodesic else view_angles
        right = np.array([bank.part.key == crops.part.key for bank in banks], bool)
        return pd.DataFrame({"right_object": right, "error": errors.min(1)})


@torch.no_grad()
def _best(describer: Describer, banks: dict[int, TemplateBank], crops: Sequence[Examples]) -> Record:
    """By bank, then set of crops, then similarity: (2, crops) with the best score and its template."""
    record: Record = {str(obj_id): {str(index): {} for index in range(len(crops))} for obj_id in banks}
    for group in _in_groups(describer, banks):
        for index, each in enumerate(crops):
            with open_hdf5(each.features) as file:
                for start in range(0, len(each), BATCH):
                    batch = slice(start, start + BATCH)
                    feature_maps = [
                        torch.from_numpy(file[str(feature_map)][each.rows[batch]])
                        for feature_map in range(len(file))
                    ]
                    maps = describer.maps(feature_maps).to(*placement())
                    for obj_id, templates in group.items():
                        found = record[str(obj_id)][str(index)]
                        for name, similarities in templates.similarities(maps).items():
                            best = found.setdefault(name, np.zeros((2, len(each))))
                            best[:, batch] = [part.cpu().numpy() for part in similarities.max(1)]
    return record


def _in_groups(describer: Describer, banks: dict[int, TemplateBank]) -> Iterator[dict[int, TemplateMaps]]:
    """As many objects at once as memory allows, since the crops are described again for each group."""
    group: dict[int, TemplateMaps] = {}
    for obj_id, bank in banks.items():
        maps = torch.cat(
            [
                describer.maps(feature_maps).to(placement()[1])
                for feature_maps in read_feature_maps(bank.features, BATCH)
            ]
        )
        masks = torch.from_numpy(bank.masks).float().unflatten(1, (1, SIDE, SIDE))
        group[obj_id] = TemplateMaps(maps, resized(masks, round(maps.shape[1] ** 0.5)).flatten(1))
        if sum(each.maps.nbytes for each in group.values()) > GROUP_BYTES:
            yield group
            group.clear()
    if group:
        yield group
