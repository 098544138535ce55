"""Learning one part from renders of its own mesh, with no photo."""

import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from surepose.cache.keys import code_digest
from surepose.cache.store import Store
from surepose.errors import InputError
from surepose.features.extractor import Extractor
from surepose.geometry.poses import Array
from surepose.io.digests import file_digest
from surepose.mesh.part import Part
from surepose.pose.shipped import REFINER_WEIGHTS
from surepose.pose.trained import read_trained, save_trained
from surepose.render.templates import Templates
from surepose.training.head import prepare, train_head
from surepose.training.head_examples import random_rotations, rendered_examples, template_examples
from surepose.training.refiner import fine_tune

BLOCK = 250  # renders: the most that a killed run loses


@dataclass(frozen=True)
class Effort:
    renders: int = 2750
    head_steps: int = 700
    pairs: int = 600
    refiner_steps: int = 400


@dataclass(frozen=True, eq=False)
class PartTraining:
    store: Store
    extractor: Extractor
    part: Part
    templates: Templates
    model_keypoints: Array
    effort: Effort = field(default_factory=Effort)

    @property
    def path(self) -> Path:
        """Where the result goes. The stem is its key."""
        part, symmetries = self.part, self.part.symmetries
        inputs = (self.extractor.key, part.mesh_key, symmetries.discrete, symmetries.axes, self.templates.key)
        method = (asdict(self.effort), file_digest(REFINER_WEIGHTS), code_digest(__name__))
        return self.store.path("trained", (inputs, self.model_keypoints, method)).with_suffix(".safetensors")

    def finished(self) -> Path:
        """The file for `read_trained`, made if it is absent or damaged. A killed run is resumed."""
        path = self.path
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            with suppress(InputError):
                read_trained(path)
                return path
            work = Store(path.with_suffix(".work"))
            self._train(path, work)
            shutil.rmtree(work.root)
        return path

    def _train(self, path: Path, work: Store) -> None:
        part, effort = self.part, self.effort
        render = partial(rendered_examples, self.extractor, part, self.templates)
        renders = (
            work.record("renders", start, partial(render, min(BLOCK, effort.renders - start), start))
            for start in tqdm(range(0, effort.renders, BLOCK), "renders", delay=2)
        )
        views_of_part = template_examples(self.extractor, part, self.templates)
        head, views, lessons = prepare(renders, views_of_part, part.mesh.hull, self.model_keypoints)
        train_head(work.root / "head.pt", head, lessons, effort.head_steps)
        del lessons  # the pairs need the memory
        rotations = random_rotations(self.templates, effort.pairs, np.random.default_rng(0))
        refiner = fine_tune(work.root / "refiner.pt", part.mesh, rotations, effort.refiner_steps)
        save_trained(path, head, views, refiner)
