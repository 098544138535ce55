"""Say how closely two runs' results agree, and fail where they differ by more than rounding."""

import csv
import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FILES = ("poses.csv", "bounds.csv", "calibration.json")
TOLERANCE = 1e-6


def leaves(node: Any, place: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(node, str) and len(node.split()) > 1:  # BOP writes a matrix in one cell
        node = node.split()
    if isinstance(node, dict | list):
        for key, item in node.items() if isinstance(node, dict) else enumerate(node):
            if key != "time":
                yield from leaves(item, f"{place}/{key}")
    else:
        yield place, str(node)


def read_values(path: Path) -> dict[str, str]:
    with path.open(encoding="utf-8", newline="") as file:
        return dict(leaves(json.load(file) if path.suffix == ".json" else list(csv.DictReader(file))))


def difference(first: str, second: str) -> float:
    """Relative, but absolute below 1. Infinite where either is no finite number."""
    try:
        a, b = float(first), float(second)
    except ValueError:
        return math.inf
    return abs(a - b) / max(1, abs(a), abs(b)) if math.isfinite(a - b) else math.inf


def agree(reference: Path, other: Path) -> bool:
    first, second = read_values(reference), read_values(other)
    pairs = {place: (first.get(place, "absent"), second.get(place, "absent")) for place in first | second}
    differences = {place: difference(a, b) for place, (a, b) in pairs.items() if a != b}
    if not differences:
        print(f"{reference.name}: all {len(pairs)} values are identical")
        return bool(pairs)
    worst = max(differences, key=differences.__getitem__)
    print(
        f"{reference.name}: {len(differences)} of {len(pairs)} values differ, "
        f"by at most {differences[worst]:.2g} ({worst}: {' against '.join(pairs[worst])})"
    )
    return differences[worst] <= TOLERANCE


if __name__ == "__main__":
    reference, other = map(Path, sys.argv[1:])
    verdicts = [agree(reference / name, other / name) for name in FILES]
    sys.exit(not all(verdicts))
