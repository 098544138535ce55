"""Yang and Pavone's table from finished runs: the share of test targets within 5 px, by object.

usage: python benchmarks/paper_table.py results/NAME [results/NAME ...]
"""

import sys
from pathlib import Path

import pandas as pd

from surepose.io.tables import read_table

EGGBOX = "10"


def success(results: Path) -> pd.DataFrame:
    table = (
        read_table(results / "tables" / "ransag.csv").set_index("obj_id").drop(index="all", columns="targets")
    )
    means = {"mean of objects": table.mean(), "without the eggbox": table.drop(index=EGGBOX).mean()}
    return 100 * pd.concat([table, pd.DataFrame(means).T])


if __name__ == "__main__":
    print(
        pd.concat({Path(path).name: success(Path(path)) for path in sys.argv[1:]}, axis=1)
        .round(1)
        .to_string()
    )
