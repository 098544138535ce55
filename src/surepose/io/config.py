"""Config files, and where the workflow and its own are."""

from pathlib import Path

from surepose.errors import InputError
from surepose.io.documents import read_document
from surepose.settings.model import Given

PACKAGE = Path(__file__).parents[1]
# A wheel carries the workflow inside the package; a checkout has it at the top.
WORKFLOW = PACKAGE / "pipeline" if (PACKAGE / "pipeline").is_dir() else PACKAGE.parents[1]
DEMO = WORKFLOW / "config" / "config.yaml"


def read_settings(path: Path) -> Given:
    settings = read_document(path)
    if not isinstance(settings, dict):
        raise InputError(f"{path}: must hold settings as `key: value` lines.")
    return settings
