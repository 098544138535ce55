"""Stage: run.json, which says how a run's results were made."""

import platform
from importlib.metadata import distributions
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
            "packages": dict(sorted((each.name, each.version) for each in distributions())),
        },
    )
