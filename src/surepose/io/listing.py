"""Listing a dataset of either form."""

from pathlib import Path

from surepose.io.bop.folder import list_bop
from surepose.io.dataset import Dataset
from surepose.io.project import list_project
from surepose.io.project_ids import ProjectIds
from surepose.settings.datasets import BopDataset, OwnDataset


def list_dataset(settings: BopDataset | OwnDataset, ids: ProjectIds | None = None) -> Dataset:
    if isinstance(settings, BopDataset):
        return list_bop(Path(settings.bop), settings)
    return list_project(settings, ids or ProjectIds())
