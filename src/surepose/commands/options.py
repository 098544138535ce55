"""The options that several commands share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from surepose.estimator import Estimator
from surepose.io.config import read_settings
from surepose.io.documents import read_document
from surepose.settings.model import Given
from surepose.settings.run import WORKFLOW_ONLY, RunSettings


def given_settings(config: Path | None) -> Given:
    """A config file's, with its paths resolved. The keys that only the workflow has are named as unused."""
    if not config:
        return {}
    given = read_settings(config)
    unused = [key for key in given if key in WORKFLOW_ONLY and key != "calibration"]
    if unused:
        print(f"{config}: only `surepose run` uses {', '.join(unused)}.", file=sys.stderr)
    own = {key: value for key, value in given.items() if key not in unused}
    checked = RunSettings.checked(own, {"name": "any", "dataset": {"bop": "/"}}, folder=config.parent)
    return _written(own, checked.model_dump() | {"calibration": checked.calibration_file})


def _written(given: Any, checked: Any) -> Any:
    """What was left out stays so, since it follows the calibration."""
    return {key: _written(given[key], checked[key]) for key in given} if isinstance(given, dict) else checked


def estimator_of(meshes: Sequence[Path], units: str | None, symmetries: str | None, **more: Any) -> Estimator:
    is_file = symmetries and symmetries.lower() not in ("auto", "none")
    return Estimator(
        meshes, units, symmetries=read_document(Path(str(symmetries))) if is_file else symmetries, **more
    )
