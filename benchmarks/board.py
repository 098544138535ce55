"""Labels from the board, the coverage of a calibration on them, and two views against one.

python benchmarks/board.py FOLDER [--part bracket] [--steps labels two_views coverage search]

The photos are kept in FOLDER, so a second run does not render them again.
"""

import argparse
import contextlib
import functools
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from board_photos import photo_set

from surepose import Bound, Estimator, Pose, load_photo
from surepose.cli import main as surepose
from surepose.geometry.crops import box_around
from surepose.io.bop.truth import read_truth
from surepose.io.meshes.ply_writer import write_ply
from surepose.render.synthetic.board_scenes import CAMERA, SIZE
from surepose.render.synthetic.shapes import PARTS
from surepose.uncertainty.pose_bound import nearest_twins_error, twin_errors

MESH, CAMERA_FILE, EPSILON = "part.ply", "camera.yaml", 0.1


def printed_by(*words) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as text:
        assert surepose(list(map(str, words))) == 0
    return text.getvalue()


def label(photos: str, out: str, *options: str) -> dict:
    shutil.rmtree(out, ignore_errors=True)
    printed_by("label", MESH, photos, "--units", "mm", "--out", out, *options)
    return json.loads(Path(out, "labels.json").read_text())


def labels(sets) -> None:
    part, truth = Estimator(MESH, "mm").part, sets("session")
    for out, options in {"labelled": ["--camera", CAMERA_FILE], "labelled_without_camera": []}.items():
        record, errors = label("session", out, *options), []
        made = read_truth({int(scene.name): scene for scene in Path(out, "test").iterdir()})
        for placement in record["placements"]:
            for photo in (each for each in placement["photos"] if not each["left_out"]):
                on_board, camera = truth[Path(placement["folder"], photo["photo"])]
                found = twin_errors(
                    part, made[placement["scene_id"], photo["im_id"]][0].pose, camera @ on_board
                )
                errors.append(nearest_twins_error(found))
        print(f"{out}: {len(errors)} labels; error in deg and mm: median {np.median(errors, 0).round(3)},")
        print(f"  worst {np.max(errors, 0).round(3)}; stated {record['precision']['1']};")
        print(f"  sizes {[placement['size'] for placement in record['placements']]}")
    sets("oversize")
    print(
        "oversize: size",
        label("oversize", "labelled_oversize", "--camera", CAMERA_FILE)["placements"][0]["size"],
    )


def calibrated(name: str, boxes: str, **dataset) -> Path:
    config = yaml.safe_load(Path("labelled/config.yaml").read_text())
    config |= {"name": name, "boxes": boxes, "dataset": config["dataset"] | dataset}
    Path(f"{name}.yaml").write_text(yaml.safe_dump(config))
    assert surepose(["run", f"{name}.yaml", "calibration", "--cores", "1", "--quiet", "all"]) == 0
    return Path("results", name, "calibration.json")


@functools.cache
def true_boxes() -> Path:
    return calibrated("true_boxes", "gt", views={"count": 2, "apart_deg": 45})


def true_box(part, truth: Pose):
    return box_around(CAMERA.pixels(truth.apply(part.hull)))


def checked(part, pose: Pose, bound: Bound | None, truth: Pose) -> dict:
    errors = twin_errors(part, pose, truth)
    row = dict(zip(("error_deg", "error_mm"), nearest_twins_error(errors)))
    if bound:
        row |= {
            "bound_deg": bound.rotation_deg,
            "bound_mm": bound.translation_mm,
            "held": bound.holds(errors),
        }
    return row


def summary(title: str, rows: list[dict]) -> pd.Series:
    table = pd.DataFrame(rows, columns=["error_deg", "error_mm", "bound_deg", "bound_mm", "held"]).astype(
        float
    )
    medians = table.drop(columns="held").median()
    print(f"{title}: {len(table)} poses, {table.held.count()} bounds, {table.held.sum():.0f} held;")
    print("  medians", medians.round(2).to_dict())
    return medians


def two_views(sets) -> None:
    estimator, fresh = Estimator(MESH, "mm", calibration=true_boxes()), list(sets("fresh").items())
    part, one, two = estimator.part, [], []
    for pair in zip(fresh[::2], fresh[1::2]):
        photos = [load_photo(path, CAMERA_FILE) for path, _ in pair]
        truths = [camera @ on_board for _, (on_board, camera) in pair]
        boxes = [true_box(part, truth) for truth in truths]
        for photo, box, truth in zip(photos, boxes, truths):
            found = estimator.estimate(photo, box, epsilon=EPSILON)[0]
            one.append(checked(part, found.pose, found.bound, truth))
        cameras = [camera.inverse for _, (_, camera) in pair]
        found = estimator.estimate_views(photos, cameras, boxes, epsilon=EPSILON)[0]
        two.append(checked(part, found.pose, found.bound, truths[0]))
    print("two over one:", (summary("two views", two) / summary("one view", one)).round(3).to_dict())


def coverage(sets, search: bool = False) -> None:
    calibration = calibrated("own_search", "detect") if search else true_boxes()
    part = Estimator(MESH, "mm").part
    options = (
        "--camera",
        CAMERA_FILE,
        "--units",
        "mm",
        "--calibration",
        calibration,
        "--epsilon",
        EPSILON,
        "--json",
    )
    for name in ("fresh", "no_board"):
        rows = []
        for path, (on_board, camera) in (photos := sets(name)).items():
            box = [] if search else ["--box", ",".join(map(str, true_box(part, camera @ on_board)))]
            for found in json.loads(printed_by("estimate", MESH, path, *options, *box)):
                if found["R"]:
                    pose, bound = Pose.from_matrix(np.array(found["matrix_mm"])), found["bound"]
                    rows.append(checked(part, pose, bound and Bound(**bound), camera @ on_board))
        summary(f"{name}, {len(photos)} photos, {'no box' if search else 'true boxes'}", rows)


def search(sets) -> None:
    coverage(sets, search=True)


STEPS = {step.__name__: step for step in (labels, two_views, coverage, search)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=PARTS, default="bracket")
    parser.add_argument(
        "--steps", choices=STEPS, nargs="+", default=STEPS, help="the others need `labels` first"
    )
    options = parser.parse_args()
    (folder := options.folder / options.part).mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder):
        write_ply(Path(MESH), mesh := PARTS[options.part]()[0])
        camera = {"K": CAMERA.K.tolist(), "distortion": CAMERA.distortion.tolist(), "image_size": list(SIZE)}
        Path(CAMERA_FILE).write_text(yaml.safe_dump(camera))
        for name in options.steps:
            STEPS[name](lambda name: photo_set(Path(), name, mesh))


if __name__ == "__main__":
    main()
