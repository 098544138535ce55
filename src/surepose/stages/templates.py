"""Stage: render one object's templates."""

import logging
from pathlib import Path

from surepose.cache.store import Store
from surepose.io.dataset import ObjectEntry
from surepose.io.files import write_json
from surepose.pose.onboarding.parts import part_of
from surepose.render.templates import templates_of
from surepose.settings.estimation import TemplateSettings

log = logging.getLogger(__name__)


def render_templates(
    receipt: Path, entry: ObjectEntry, templates: TemplateSettings, store: str | None
) -> None:
    part = part_of(Store(store), entry)
    rendered = templates_of(Store(store), part, templates)
    level = logging.WARNING if entry["symmetries"] == "auto" else logging.INFO
    log.log(
        level,
        "%s: %.0f mm across; symmetries: %s",
        entry["name"],
        part.mesh.diameter,
        part.symmetry_description,
    )
    log.info("%d templates, rendered by %s", len(rendered), rendered.renderer)
    write_json(
        receipt,
        {
            "name": entry["name"],
            "diameter_mm": part.mesh.diameter,
            "symmetries": part.symmetry_description,
            "templates": len(rendered),
            "renderer": rendered.renderer,
            "file": str(rendered.path),
        },
    )
