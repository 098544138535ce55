"""A finished run's photos and boxes through the Python API: its accuracy, and how its poses differ.

usage: python benchmarks/api_poses.py CONFIG
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from finished_run import FinishedRun

from surepose import Estimator
from surepose.evaluation.recall import models_of, score_targets
from surepose.io.bop.truth import read_truth
from surepose.io.dataset import settings_of_entry
from surepose.io.photos import open_photo
from surepose.io.tables import pose_cells
from surepose.settings.run import Settings
from surepose.stages.shards import final_outcomes


def main(config: Path) -> None:
    run = FinishedRun(config)
    dataset, settings = run.dataset, run.plan.settings.subset(Settings) | {"methods": "pose"}
    estimator = Estimator(list(map(settings_of_entry, dataset.objects)), **settings)
    names, rows, apart = {obj_id: name for name, obj_id in estimator.engine.ids.items()}, [], []
    for entry, (ids, outcomes) in zip(dataset.photos, final_outcomes(run.shards), strict=True):
        boxes, by_rules = defaultdict(list), {}
        for each in (each for each in outcomes if each.box):
            boxes[names[each.obj_id]].append(each.box)
            by_rules[each.obj_id, each.instance] = each.observation
        for found in estimator.estimate(open_photo(entry), boxes=boxes):
            if found.pose:
                own = found.outcome
                rows.append((*ids, own.obj_id, found.score, *pose_cells(found.pose).values()))
                apart.append(
                    np.linalg.norm(own.observation.pose.t - by_rules[own.obj_id, own.instance].pose.t)
                )
    poses = pd.DataFrame(rows, columns=["scene_id", "im_id", "obj_id", "score", "R", "t"])
    scored = score_targets(
        poses, dataset.photos, read_truth(dataset.labelled_scenes), models_of(dataset.objects)
    )
    print(scored[["ar_mssd", "ar_mspd"]].mean().round(4).to_string())
    print(f"{len(apart)} poses; the farthest from the workflow's is {max(apart):.2g} mm from it")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
