"""Every feature's time through the API, the command and the rules, as a multiple of a yardstick.

usage: python benchmarks/speed.py CONFIG
CONFIG is a finished, labelled run with given boxes. Nothing else may run meanwhile.
The yardstick F is a plain float32 `transformers` pass of DINOv2-S's first ten blocks at 420 px.
It is timed before and after each row, since a machine's speed varies.
"""

import itertools
import json
import multiprocessing
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import trimesh
from finished_run import FinishedRun
from measured import SUREPOSE, Measured, measured, measured_run
from speed_jobs import yardstick

from surepose.cache.records import load_records
from surepose.io.documents import read_json
from surepose.io.files import write_json
from surepose.io.photos import camera_of
from surepose.render.synthetic.shapes import random_lump
from surepose.stages.shards import Boxed

JOBS = Path(__file__).with_name("speed_jobs.py")
PHOTOS, SHARDS = 18, 2
VIEWS, TURNS = 162, 8
Row = tuple[str, Measured, float | None]  # the work, its cost, and its target in F


def job(name: str, store: Path | None = None, float32: bool = False, **settings: Any) -> Measured:
    variables = ({"SUREPOSE_STORE": store} if store else {}) | ({"SUREPOSE_FLOAT32": 1} if float32 else {})
    result = measured(sys.executable, JOBS, name, json.dumps(settings), **variables)
    return result._replace(seconds=float(result.printed.split()[-1]))


def untuned_photos(run: FinishedRun) -> list[dict[str, Any]]:
    """The constants were chosen on the even ones."""
    rows, odd = pd.read_csv(run.results / "detections.csv").dropna(subset="box"), run.dataset.photos[1::2]
    photos = []
    for entry in odd[:: max(1, len(odd) // PHOTOS)]:
        own = rows[(rows.scene_id == entry["scene_id"]) & (rows.im_id == entry["im_id"])]
        boxes = [(str(row.obj_id), list(map(float, row.box.split()))) for row in own.itertuples()]
        ids = {key: entry[key] for key in ("scene_id", "im_id", "path")}
        photos.append(ids | {"K": camera_of(entry).K.tolist(), "boxes": boxes})
    return photos


def through_api(run: FinishedRun, photos: list[dict[str, Any]]) -> Iterator[Row]:
    def parts(**settings: Any) -> dict[str, Any]:
        return {
            "mesh": [{"mesh": each["mesh"], "name": name} for name, each in run.plan.objects.items()],
            "units": "mm",
            **settings,
        }

    calibrated, name = (
        parts(calibration=str(run.results / "calibration.json")),
        "API: pose and bound from a box",
    )
    yield name, job("poses", parts=calibrated, photos=photos), 0.5
    yield f"{name}, without bfloat16", job("poses", float32=True, parts=calibrated, photos=photos[::2]), 0.5
    yield (
        f"{name}, in a photo six times as wide",
        job("poses", parts=calibrated, photos=photos[::3], zoom=6),
        0.5,
    )
    purse = job("poses", parts=calibrated, photos=photos[::3], method="purse_ellipse")
    yield "API: pose and `purse_ellipse` bound from a box", purse, None
    yield (
        "API: pose from a box, `preset: fast`",
        job("poses", parts=parts(preset="fast"), photos=photos),
        0.25,
    )
    unboxed = [photo | {"boxes": None} for photo in photos[::4]]
    first = parts() | {"mesh": parts()["mesh"][:1]}
    yield "API: finding and posing 1 part in a photo", job("poses", parts=first, photos=unboxed), None
    yield f"API: finding and posing {len(run.parts)} parts", job("poses", parts=parts(), photos=unboxed), None


def through_command(run: FinishedRun, photo: dict[str, Any], folder: Path) -> Iterator[Row]:
    def typical(*words: Any) -> Measured:
        return sorted(measured(*words) for _ in range(3))[1]

    name, box = photo["boxes"][0]
    write_json(folder / "camera.json", {"cam_K": np.ravel(photo["K"]).tolist()})
    words = [
        run.plan.objects[name]["mesh"],
        photo["path"],
        "--camera",
        folder / "camera.json",
        "--units",
        "mm",
    ]
    words += ["--box", ",".join(map(str, box)), "--calibration", run.results / "calibration.json"]
    whole, torch_alone = typical(*SUREPOSE, "estimate", *words), typical(sys.executable, "-c", "import torch")
    yield (
        "`surepose estimate`, beyond `import torch`",
        whole._replace(seconds=whole.seconds - torch_alone.seconds),
        6,
    )
    yield "`surepose --help`", typical(*SUREPOSE, "--help"), 1


def through_rules(run: FinishedRun, photos: list[dict[str, Any]], folder: Path, jobs: int) -> Iterator[Row]:
    """With `jobs` shards at once, which share the cores. The jobs' starts are not counted."""
    root, results = run.dataset.root.resolve(), folder / "results" / "speed"
    settings = {"name": "speed", "store": str(run.parts_only_store(folder / "store")), "methods": ["pose"]}
    rules = "Rules, one shard" if jobs == 1 else f"Rules, {jobs} shards at once"

    def of_photos(chosen: list[dict[str, Any]], boxes: str) -> dict[str, Any]:
        ids = {(each["scene_id"], each["im_id"]) for each in chosen}
        targets = read_json(root / "test_targets_bop19.json")
        write_json(
            folder / "targets.json", [row for row in targets if (row["scene_id"], row["im_id"]) in ids]
        )
        return settings | {
            "boxes": boxes,
            "shard_size": -(-len(chosen) // jobs),
            "dataset": {"bop": str(root), "targets": str(folder / "targets.json")},
        }

    boxed = of_photos(photos, str(Path(run.plan.settings.boxes).resolve()))
    result, poses = measured_run(folder, boxed, "poses"), pd.read_csv(results / "poses.csv")
    each = poses.groupby(["scene_id", "im_id"]).time.first().sum() / len(poses) / jobs
    yield f"{rules}: pose from a box, with the shared table", result._replace(seconds=each), 0.5
    if jobs == 1:
        yield "Rules: nothing to do", measured_run(folder, boxed, "poses"), 10
    shards = [f"results/speed/work/photos/{number:04d}/boxes.h5" for number in range(jobs)]
    result = measured_run(folder, of_photos(photos[::2], "detect"), *shards)
    # A job's first photo also loads the networks.
    times = [photo.seconds for shard in shards for photo in list(load_records([folder / shard], Boxed))[1:]]
    yield f"{rules}: detecting {len(run.parts)} parts", result._replace(seconds=np.mean(times) / jobs), 5


def preparing(folder: Path) -> Iterator[Row]:
    lump = random_lump(np.random.default_rng(11), 120.0)
    small = trimesh.Trimesh(lump.vertices, lump.faces, vertex_colors=lump.colours)
    large = small.subdivide().subdivide().subdivide().subdivide()
    for name, mesh in (("small", small), ("large", large)):
        mesh.export(path := folder / f"{name}.ply")
        result = job("preparation", store=folder / name, mesh=str(path))
        yield f"API: preparing a part of {len(mesh.faces):,} faces", result, 150
    path = str(folder / "small.ply")
    yield (
        "API: the first search for it",
        job("preparation", store=folder / "small", mesh=path, search=True),
        None,
    )

    dataset = {"objects": [{"mesh": path, "units": "mm"}], "camera": "camera.json", "images": "photos"}
    (folder / "photos").mkdir()
    (folder / "photos" / "unused.png").touch()
    result = measured_run(folder, {"name": "views", "dataset": dataset, "store": "views"}, "templates")
    log = next(folder.glob("results/views/logs/render_templates/*.log")).read_text()
    seconds, plain = float(re.findall(r"finished in ([\d.]+) s", log)[0]), job("plain_cycles", mesh=path)
    ratio = plain.seconds * VIEWS / seconds
    name = f"Rule: a Blender view, {ratio:.0f} times as fast as plain Cycles ({TURNS * ratio:.0f} a template)"
    yield name, result._replace(seconds=seconds / VIEWS), None


def main(config: str) -> None:
    run = FinishedRun(Path(config))
    photos = untuned_photos(run)
    print("| Work | Seconds | F | Goal | Peak MB |\n|---|---|---|---|---|")
    # In a process of its own, because a child's peak memory starts at its parent's.
    with tempfile.TemporaryDirectory() as name, multiprocessing.get_context("spawn").Pool(1) as pool:
        folder, yardsticks = Path(name), [pool.apply(yardstick)]
        for work, cost, target in itertools.chain(
            through_api(run, photos),
            through_rules(run, photos, folder / "one", 1),
            through_rules(run, photos, folder / "several", SHARDS),
            through_command(run, photos[0], folder),
            preparing(folder),
        ):
            yardsticks.append(pool.apply(yardstick))
            ratio, floor = cost.seconds / np.mean(yardsticks[-2:]), measured("true").megabytes
            peak = f"{cost.megabytes:.0f}" if cost.megabytes > 1.1 * floor else f"under {1.1 * floor:.0f}"
            cells = f"{cost.seconds:.3g} | {ratio:.3g} | {target or ''} | {peak}"
            print(f"| {work} | {cells} |", flush=True)
    print(f"\nF took {min(yardsticks):.3f} to {max(yardsticks):.3f} s; median {np.median(yardsticks):.3f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
