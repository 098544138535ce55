"""A BOP results file that any program or spreadsheet saved."""

import csv
import re
from pathlib import Path

import pandas as pd

from surepose.errors import InputError
from surepose.io.bop.syntax import spaced
from surepose.io.documents import as_number, as_numbers, as_whole_number, read_bytes
from surepose.io.tables import POSE_COLUMNS

MAX_FILE_MB = 1000
NEEDED = POSE_COLUMNS[:-1]
HEADER = re.compile(r"scene[_ ]?id", re.IGNORECASE)


def read_poses(path: Path) -> pd.DataFrame:
    """As in BOP's toolkit, the header may be left out."""
    try:
        lines = read_bytes(path, MAX_FILE_MB).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    header = next((number for number, line in enumerate(lines) if HEADER.search(line)), None)
    separator = max(",;\t|", key=("".join(lines[header or 0 :][:1])).count)
    cells = csv.reader(lines[header or 0 :], delimiter=separator, skipinitialspace=True)
    names = POSE_COLUMNS if header is None else next(cells)
    places = _places(names, path)
    rows = []
    for number, row in enumerate(cells, 1 if header is None else header + 2):
        if any(map(str.strip, row)) and row != names:
            own = (row + [""] * len(names))[: len(names)]
            rows.append(_row([own[place] for place in places], f"{path}, line {number}"))
    return pd.DataFrame(rows, columns=NEEDED)


def _places(names: list[str], path: Path) -> list[int]:
    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", name.lower())

    given = list(map(plain, names))
    for name in NEEDED:
        if (count := given.count(plain(name))) != 1:
            raise InputError(f"{path}: has {count} columns `{name}`. BOP's are {','.join(POSE_COLUMNS)}.")
    return [given.index(plain(name)) for name in NEEDED]


def _row(cells: list[str], where: str) -> list[object]:
    *ids, score, R, t = cells
    return [
        *(as_whole_number(cell, f"{where}: `{name}`") for name, cell in zip(NEEDED, ids)),
        as_number(score, f"{where}: `score`"),
        spaced(as_numbers(R.split(), f"{where}: `R`", 9)),
        spaced(as_numbers(t.split(), f"{where}: `t`", 3)),
    ]
