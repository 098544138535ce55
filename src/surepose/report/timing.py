"""Time and memory per stage, from the last line of each job's log."""

import re
from pathlib import Path

import pandas as pd

LAST_LINE = re.compile(r"(\w+) finished in ([\d.]+) s(?:, with at most (\d+) MB)?$")


def time_per_stage(logs: Path) -> pd.DataFrame:
    """The slowest stage first. Jobs that failed, or are still running, have no such line."""
    last_lines = (
        path.read_text("utf-8", "replace").rstrip().rpartition("\n")[2] for path in logs.rglob("*.log")
    )
    jobs = pd.DataFrame(
        [found.groups() for line in last_lines if (found := LAST_LINE.search(line))],
        columns=["stage", "seconds", "megabytes"],
    ).astype({"seconds": float, "megabytes": float})
    stages = jobs.groupby("stage", as_index=False).agg(
        jobs=("seconds", "size"), seconds=("seconds", "sum"), megabytes=("megabytes", "max")
    )
    return stages.sort_values("seconds", ascending=False, kind="stable")
