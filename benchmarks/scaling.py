"""Time and peak memory of the whole workflow on a finished run's photos, and on ten times as many.

usage: python benchmarks/scaling.py CONFIG [Snakemake arguments]
CONFIG has one scene, a list of targets and a file of boxes. Parts come prepared, so photos are all the work.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from finished_run import FinishedRun
from measured import measured_run

from surepose.io.documents import read_json
from surepose.io.files import write_json
from surepose.report.timing import time_per_stage


def multiplied(run: FinishedRun, folder: Path, times: int) -> None:
    """Each copy is a scene with faint noise of its own, or the store would know its photos."""
    root, ((scene_id, scene),) = run.dataset.root, run.dataset.labelled_scenes.items()
    shutil.copytree(root, folder / "data", ignore=shutil.ignore_patterns("test", "test_targets*"))
    rng = np.random.default_rng(0)
    for copy in range(times):
        own = folder / "data" / "test" / f"{copy:06d}"
        (own / "rgb").mkdir(parents=True)
        for path in scene.glob("*.json"):
            shutil.copyfile(path, own / path.name)
        for photo in run.dataset.photos:
            image = cv2.imread(photo["path"])
            noisy = image ^ rng.integers(0, 2, image.shape, np.uint8)
            cv2.imwrite(str(own / "rgb" / f"{photo['im_id']:06d}.jpg"), noisy, [cv2.IMWRITE_JPEG_QUALITY, 98])
    lists = {
        "data/test_targets_bop19.json": root / "test_targets_bop19.json",
        "boxes.json": run.plan.settings.boxes,
    }
    for name, source in lists.items():
        rows = [row for row in read_json(Path(source)) if row["scene_id"] == scene_id]
        write_json(folder / name, [row | {"scene_id": copy} for copy in range(times) for row in rows])


def main(config: str, *arguments: str) -> None:
    run, rows, stages = FinishedRun(Path(config)), {}, {}
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            multiplied(run, folder, times)
            store = str(run.parts_only_store(folder / "store"))
            settings = {"name": "scaling", "dataset": {"bop": "data"}, "boxes": "boxes.json", "store": store}
            result, results = measured_run(folder, settings, *arguments), folder / "results" / "scaling"
            stages[times] = time_per_stage(results / "logs").set_index("stage")
            rows[times] = result._asdict() | {
                "printed": len(pd.read_csv(results / "poses.csv")),
                "report MB": (results / "report.html").stat().st_size / 1e6,
            }
    table = pd.DataFrame(rows).rename({"printed": "poses"})
    print(table.assign(ratio=table[10] / table[1]).round(2), pd.concat(stages, axis=1).round(), sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
