"""surepose label"""

import re
import shlex
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import yaml

from surepose.commands.options import estimator_of, given_settings
from surepose.errors import InputError
from surepose.io.cameras.intrinsics import read_camera
from surepose.labelling.export import config_text, write_models, write_scenes
from surepose.labelling.session import (
    Session,
    label_scenes,
    list_scenes,
    locate_cameras,
    precision_of,
    size_warning,
)
from surepose.labelling.sheet import contact_sheet

SHEET = "contact_sheet.jpg"


def label(
    mesh: Path,
    photos: list[Path],
    out: Path,
    camera: Path | None,
    units: str | None,
    square_mm: float | None,
    symmetries: str | None,
    config: Path | None,
) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: exists and is not an empty folder. Give another --out, or remove it.")
    # Preparing a new part takes a minute, so the photos are checked first.
    session = locate_cameras(list_scenes(photos), read_camera(camera) if camera else None, square_mm)
    settings = {key: value for key, value in given_settings(config).items() if key != "calibration"}
    # An aggregator that is still to be trained serves the calibration, and labels need none.
    estimator = estimator_of([mesh], units, symmetries, **settings | {"aggregator": {}})
    part = estimator.part
    label_scenes(session, estimator.engine)
    _name_those_left_out(session)
    if not (count := sum(len(scene.kept) for scene in session.scenes)):
        raise InputError("No photo could be labelled, so nothing was written.")
    precision, target = precision_of(session, part), out.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    name = "board_" + re.sub(r"\W", "_", mesh.stem)[:80]
    with tempfile.TemporaryDirectory(prefix=".label", dir=target.parent) as folder:
        draft = Path(folder, "dataset")
        write_models(draft / "models", part, mesh, units)
        write_scenes(draft, session, part, precision)
        contact_sheet(session, part).save(draft / SHEET, quality=90)
        text = config_text(name, target) + (yaml.safe_dump(settings) if settings else "")
        (draft / "config.yaml").write_text(text, "utf-8")
        target.mkdir(exist_ok=True)
        for path in list(draft.iterdir()):
            path.rename(target / path.name)
    for warning in filter(None, (size_warning(scene, session.board) for scene in session.scenes)):
        print(warning, file=sys.stderr)
    if not camera:
        print(f"The intrinsics were found from the board. Use {out / 'camera.json'} from now on.")
    print(
        f"Labelled {count} of {sum(len(scene.shots) for scene in session.scenes)} photos, "
        f"to within about {precision.rotation_deg:g} deg and {precision.translation_mm:g} mm.\n"
        f"Check the outlines in {out / SHEET}. Then calibrate with\n"
        f"  surepose calibrate {shlex.quote(str(out))} --out calibration.json"
    )


def _name_those_left_out(session: Session) -> None:
    for scene in session.scenes:
        by_reason = defaultdict(list)
        for shot in scene.shots:
            by_reason[shot.left_out].append(shot.path.name)
        for reason, names in by_reason.items():
            if reason:
                print(f"{scene.folder}: left out {', '.join(names)}: {reason}", file=sys.stderr)
