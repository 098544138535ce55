"""surepose score"""

from pathlib import Path

import pandas as pd

from surepose.errors import InputError
from surepose.evaluation.recall import models_of, score_targets
from surepose.evaluation.summaries import accuracy_by_object
from surepose.io.bop.results import read_poses
from surepose.io.bop.truth import read_truth
from surepose.io.listing import list_dataset
from surepose.settings.datasets import BopDataset


def accuracy_of(poses: Path, dataset: Path) -> pd.DataFrame:
    listed = list_dataset(BopDataset(bop=str(dataset)))
    if not listed.labelled_scenes:
        raise InputError(f"{dataset}: has no scene_gt.json to score against.")
    truth = read_truth(listed.labelled_scenes)
    return accuracy_by_object(
        score_targets(read_poses(poses), listed.photos, truth, models_of(listed.objects))
    )


def score(poses: Path, dataset: Path) -> None:
    print(accuracy_of(poses, dataset).to_string(index=False, float_format="{:.4f}".format))
