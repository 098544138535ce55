"""The tables of the LINEMOD retrieval protocol, from a row for each test crop."""

import numpy as np
import pandas as pd

from surepose.errors import InputError
from surepose.evaluation.summaries import visibility_bins

LINEMOD_UNSEEN = ({1, 2, 4, 5}, {6, 8, 9, 10}, {11, 12, 13, 14, 15})
TEST_SETS = ("seen", "unseen", "unseen_occ")
# Each way of scoring, by the suffix of its columns. The paper's has none.
VARIANTS = ("", "_discounted", "_all_objects", "_box")
ROW = ["backbone", "aggregator"]


def unseen_objects(obj_ids: list[int], split: int) -> set[int]:
    """LINEMOD's own three splits where the ids allow, else thirds in the order of the ids."""
    if len(obj_ids) < 3:
        raise InputError(
            f"The retrieval benchmark's three splits need 3 objects, and there are {len(obj_ids)}."
        )
    ids = set(obj_ids)
    if ids <= set.union(*LINEMOD_UNSEEN) and all(ids & unseen for unseen in LINEMOD_UNSEEN):
        return ids & LINEMOD_UNSEEN[split - 1]
    return set(np.array_split(sorted(ids), 3)[split - 1].tolist())


def _is_right(crops: pd.DataFrame, variant: str) -> pd.Series:
    return crops[f"right_object{variant}"] & (crops[f"error{variant}"] < 15)


def retrieval_table(crops: pd.DataFrame, unoccluded: str) -> pd.DataFrame:
    """`unoccluded` says what the seen and unseen columns were measured on."""
    tables = []
    for names, of_model in crops.groupby(ROW, sort=False):
        rows = {}
        for split, of_split in of_model.groupby("split"):
            sets = {name: of_split[of_split.test_set == name] for name in TEST_SETS}
            rows[str(split)] = {
                f"{name}_{measure}{variant}": value
                for variant in VARIANTS
                for name, chosen in sets.items()
                for measure, value in (
                    ("err", chosen[f"error{variant}"].mean()),
                    ("acc", _is_right(chosen, variant).mean()),
                )
            } | {f"{name}_crops": len(chosen) for name, chosen in sets.items()}
        table = pd.DataFrame(rows).T
        table.loc["mean"] = table.mean()
        tables.append(pd.concat({names: table}, names=[*ROW, "split"]))
    return pd.concat(tables).reset_index().assign(unoccluded=unoccluded)


def retrieval_by_visibility(crops: pd.DataFrame) -> pd.DataFrame:
    """Acc15 of unseen objects among occluders, over all splits, with and without discounting hidden cells."""
    crops = crops[crops.test_set == "unseen_occ"]
    scored = crops[ROW].assign(
        visible_fraction=visibility_bins(crops.visible_fraction),
        acc=_is_right(crops, ""),
        acc_discounted=_is_right(crops, "_discounted"),
    )
    groups = scored.groupby([*ROW, "visible_fraction"], observed=True)
    return groups.mean().assign(crops=groups.size()).reset_index()
