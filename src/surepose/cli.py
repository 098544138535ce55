"""The command line. Each command's imports wait until it is chosen, so that `--help` is instant."""

import argparse
import gc
import importlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from surepose.errors import InputError

MESH_FORMATS = "PLY, OBJ, STL, GLB or STEP"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def _numbers(names: str) -> dict[str, Any]:
    def parse(text: str) -> list[float]:
        try:
            numbers = [float(word) for word in re.split(r"[,;\s]+", text.strip("[]() "))]
        except ValueError:
            numbers = []
        if len(numbers) != len(names.split(",")):
            raise argparse.ArgumentTypeError(f"expected the numbers {names}, not {text!r}")
        return numbers

    return {"type": parse, "metavar": names}


def _add_levels(add: Callable[..., Any]) -> None:
    add("--epsilon", type=float, metavar="E", help="how often the bound may fail (default 0.1)")
    add("--tolerance", **_numbers("DEG,MM"), help="says whether the bound is within these limits")


def _add_part(add: Callable[..., Any]) -> None:
    add(
        "--units",
        type=str.lower,
        choices=["mm", "cm", "m", "in"],
        help="of the mesh; GLB and STEP state their own",
    )
    add("--symmetries", metavar="auto|none|FILE", help="FILE has the symmetry keys of BOP's models_info.json")
    add("--config", type=Path, metavar="FILE", help="further settings, such as `preset` or `confidence`")


def _parser() -> Parser:
    parser = Parser(
        prog="surepose", description="6D pose from a mesh and a photo, with an error bound that holds."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    add = commands.add_parser("estimate", help="find the poses of parts in one photo").add_argument
    add("meshes", type=Path, nargs="+", metavar="mesh", help=MESH_FORMATS)
    _add_part(add)
    add("image", type=Path, help="JPEG, PNG or TIFF")
    add(
        "--camera",
        type=Path,
        required=True,
        metavar="FILE",
        help="BOP's camera.json, OpenCV's YAML or ROS's camera_info",
    )
    add(
        "--box",
        **_numbers("X,Y,W,H"),
        help="where the part is, in pixels; without it or a mask, it is searched for",
    )
    add("--mask", type=Path, metavar="FILE", help="the part's pixels, in place of a box")
    add("--calibration", type=Path, metavar="FILE", help="a calibration.json; without one there is no bound")
    _add_levels(add)
    add("--method", choices=["pose", "purse_ball", "purse_ellipse"], help="of the bound (default pose)")
    add("--point", **_numbers("X,Y,Z"), help="where translation is bounded, in mm in the mesh's frame")
    add("--camera-pose", type=Path, metavar="FILE", help="the camera in the robot's frame")
    add("--overlay", type=Path, metavar="FILE", help="save the photo with the pose's outline")
    add("--json", action="store_true", help="print a JSON list, best first")

    add = commands.add_parser("board", help="make the sheet to print for `surepose label`").add_argument
    add("file", type=Path, nargs="?", default="board.pdf", help="PDF or PNG (default board.pdf)")
    add(
        "--paper",
        type=str.lower,
        choices=["a4", "letter", "a3", "tabloid", "a2"],
        default="a4",
        help="the default, a4, suits parts up to about 150 mm",
    )

    add = commands.add_parser(
        "label",
        help="label photos of a part on the board, to calibrate on",
        description="Print the sheet that `surepose board` makes, set the part on its middle, and take "
        "10 to 20 photos from all around. Repeat with the part on its other sides, each into a new folder. "
        "This command labels the photos, and `surepose calibrate OUT --out FILE` then makes the calibration.",
    ).add_argument
    add("mesh", type=Path, help=MESH_FORMATS)
    _add_part(add)
    add("photos", type=Path, nargs="+", help="a folder for each placement, or one folder of such folders")
    add("--out", type=Path, default="labelled", help="a new folder for the BOP dataset (default labelled)")
    add("--camera", type=Path, metavar="FILE", help="the intrinsics; without it, the board gives them")
    add("--square-mm", type=float, metavar="MM", help="a square's side as printed, if not as the sheet says")

    add = commands.add_parser("calibrate", help="make a calibration from labelled photos").add_argument
    add("dataset", type=Path, help="a BOP folder with ground truth, such as `surepose label` makes")
    add("--out", type=Path, required=True, metavar="FILE", help="the calibration to write")
    add("--boxes", metavar="detect|gt|gt_visible|FILE", help="the source that you will use afterwards")
    add("--config", type=Path, metavar="FILE", help="further settings (default: the folder's config.yaml)")
    _add_levels(add)

    add = commands.add_parser("init", help="start a project of your own meshes and photos").add_argument
    add("folder", type=Path, metavar="DIR")

    add = commands.add_parser("run", help="run the workflow that a config file describes").add_argument
    add("config", type=Path, metavar="FILE")
    add("arguments", nargs=argparse.REMAINDER, help="passed on to Snakemake")

    commands.add_parser("demo", help="run the workflow on made-up parts, into results/demo")

    add = commands.add_parser("score", help="score a BOP results file").add_argument
    add("poses", type=Path, help="a BOP19 CSV")
    add("dataset", type=Path, help="a BOP folder with ground truth")
    return parser


def _command(name: str) -> Callable[..., int | None]:
    """Imports leave no garbage, and searching their objects for it would take a sixth of an estimate."""
    gc.disable()
    try:
        return getattr(importlib.import_module(f"surepose.commands.{name}"), name)
    finally:
        gc.freeze()
        gc.enable()


def main(arguments: list[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else list(arguments)
    # argparse would take a list that starts with a negative number for an option.
    for index in reversed(range(len(words) - 1)):
        if words[index] in ("--box", "--point"):
            words[index : index + 2] = ["=".join(words[index : index + 2])]
    options = vars(_parser().parse_args(words))
    name = options.pop("command")
    try:
        return _command(name)(**options) or 0
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
