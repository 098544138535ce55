"""A finished run's figures for the targets that are mostly visible, by object.

usage: python benchmarks/made_up_table.py results/NAME [the number of photos to count]
"""

import sys
from pathlib import Path

import pandas as pd

VISIBLE, DEGREES, MM = 0.7, 5, 10
KEYS = ["scene_id", "im_id", "obj_id"]


def main(results: str, photos: str = "inf") -> None:
    errors, rows = (pd.read_csv(Path(results, name)) for name in ("tables/errors.csv", "detections.csv"))
    finds = rows[rows.status == "ok"].groupby(KEYS).size().rename("finds")
    table = errors[(errors.visible_fraction >= VISIBLE) & (errors.im_id < float(photos))].join(finds, KEYS)
    table["close"] = (table.rotation_deg < DEGREES) & (table.translation_mm < MM)
    table["and found"] = table.close & (table.finds > 0)
    table["other finds"] = table.finds.fillna(0) - table["and found"]
    columns = dict.fromkeys(("close", "and found"), "mean") | {"other finds": "sum", "im_id": "size"}
    columns |= dict.fromkeys(("rotation_deg", "translation_mm"), "median")
    by_object = pd.concat([table, table.assign(obj_id="all")]).groupby("obj_id", sort=False).agg(columns)
    print(by_object.rename(columns={"im_id": "targets"}).round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
