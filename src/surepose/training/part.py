"""Learning one part from renders of its own mesh, with no photo."""

import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from surepose.errors import InputError
from surepose.features.extractor import Extractor
from surepose.geometry.part import Part
from surepose.geometry.poses import Array
from surepose.io.digests import code_digest, file_digest
from surepose.io.store import Store
from surepose.pose.shipped import REFINER_WEIGHTS
from surepose.pose.trained import read_trained, save_trained
from surepose.render.templates import Templates
from surepose.training.head import prepare, train_head
from surepose.training.head_examples import random_rotations, rendered_examples, template_examples
from surepose.training.refiner import fine_tune

RENDERS_PER_BLOCK = 250  # the most that a killed run loses


@dataclass(frozen=True)
class Effort:
    renders: int = 2750
    head_steps: int = 700
    pairs: int = 600
    refiner_steps: int = 400


def trained_path(
    store: Store,
    extractor: Extractor,
    part: Part,
    templates: Templates,
    model_keypoints: Array,
    effort: Effort = Effort(),
) -> Path:
    """Where `train_part` puts its file. The stem is its key."""
    inputs = (extractor.key, part.mesh_key, part.symmetries.discrete, part.symmetries.axes, templates.key)
    method = (asdict(effort), file_digest(REFINER_WEIGHTS), code_digest(__name__))
    return store.path("trained", (inputs, model_keypoints, method)).with_suffix(".safetensors")


def train_part(
    store: Store,
    extractor: Extractor,
    part: Part,
    templates: Templates,
    model_keypoints: Array,
    effort: Effort = Effort(),
) -> Path:
    """The file for `read_trained`, made if it is absent or damaged. A killed run is resumed."""
    path = trained_path(store, extractor, part, templates, model_keypoints, effort)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        with suppress(InputError):
            read_trained(path)
            return path
        work = Store(path.with_suffix(".work"))
        _train(path, work, extractor, part, templates, model_keypoints, effort)
        shutil.rmtree(work.root)
    return path


def _train(
    path: Path,
    work: Store,
    extractor: Extractor,
    part: Part,
    templates: Templates,
    model_keypoints: Array,
    effort: Effort,
) -> None:
    render = partial(rendered_examples, extractor, part, templates)
    renders = (
        work.record("renders", first, partial(render, min(RENDERS_PER_BLOCK, effort.renders - first), first))
        for first in tqdm(range(0, effort.renders, RENDERS_PER_BLOCK), "renders", delay=2)
    )
    views_of_part = template_examples(extractor, part, templates)
    head, views, lessons = prepare(renders, views_of_part, part.mesh.hull, model_keypoints)
    train_head(work.root / "head.pt", head, lessons, effort.head_steps)
    del lessons  # the pairs need the memory
    rotations = random_rotations(templates, effort.pairs, np.random.default_rng(0))
    save_trained(
        path, head, views, fine_tune(work.root / "refiner.pt", part.mesh, rotations, effort.refiner_steps)
    )
