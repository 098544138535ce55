"""Stage: run.json, which says how a run's results were made."""

import platform
from importlib.metadata import distributions, version
from pathlib import Path
from typing import Any

from surepose.io.files import write_json

FORMAT_VERSION = 1


def record_run(record: Path, config: dict[str, Any]) -> None:
    write_json(
        record,
        {
            "version": FORMAT_VERSION,
            "config": config,
            "python": platform.python_version(),
            "system": f"{platform.system()} {platform.machine()}",
            "packages": {name: version(name) for name in sorted({each.name for each in distributions()})},
        },
    )
