"""A command's time and peak memory."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import yaml

SUREPOSE = [sys.executable, "-m", "surepose"]


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # of the largest of its processes
    printed: str


def measured(*words: Any, folder: Path = Path(), **environment: Any) -> Measured:
    started, log = time.perf_counter(), Path(os.environ.get("BENCHMARK_LOG", os.devnull))
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    with log.open("a") as errors:
        process = subprocess.Popen(
            list(map(str, words)), cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=errors, text=True
        )
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(map(str, words))[:200]} failed. Set BENCHMARK_LOG to a file to see why.")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Measured(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak, printed)


def measured_run(folder: Path, config: dict[str, Any], *arguments: Any) -> Measured:
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return measured(*SUREPOSE, "run", "config.yaml", *arguments, folder=folder)
