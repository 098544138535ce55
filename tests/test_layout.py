"""Imports point one way, as docs/architecture.md lists the folders."""

import re

from conftest import ROOT

LAYERS = [
    {"errors", "status", "threads", "settings"},
    *({name} for name in ("geometry", "mesh", "uncertainty", "io", "cache", "render", "features", "pose")),
    {"calibration"},
    {"labelling", "evaluation", "training", "report"},
    {"arguments", "preparation", "estimator", "commands", "stages", "cli", "__init__", "__main__"},
]


def test_no_module_imports_from_a_later_layer():
    level, package = (
        {name: number for number, names in enumerate(LAYERS) for name in names},
        ROOT / "src/surepose",
    )
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for imported in re.findall(r"(?:from|import) surepose\.(\w+)", path.read_text()):
            assert level[imported] <= level[own], f"{path} imports {imported}"
