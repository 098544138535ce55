"""A finished, labelled run, opened for further measurements."""

from collections.abc import Iterator
from pathlib import Path

from surepose.cache.store import Store
from surepose.calibration.bounder import bounders_of
from surepose.calibration.file import CalibrationFile
from surepose.evaluation.bound_checks import matched
from surepose.geometry.poses import Pose
from surepose.io.bop.truth import read_truth
from surepose.io.documents import read_json
from surepose.io.tables import read_table
from surepose.stages.plan import Plan, load_config
from surepose.stages.shards import final_outcomes
from surepose.uncertainty.observation import Observation


class FinishedRun:
    """Photos are known here by their place in the dataset's order."""

    def __init__(self, config: Path, **overrides: str):
        self.plan = Plan(load_config([config], overrides))
        self.results, self.dataset = Path(self.plan.results), self.plan.dataset
        calibration, settings = CalibrationFile.load(self.results / "calibration.json"), self.plan.settings
        self.bounders = bounders_of(
            calibration, self.dataset.objects, settings, settings.together, settings.store
        )
        self.parts = {obj_id: each.part for obj_id, each in self.bounders.items()}
        self.shards = [
            self.results / "work" / "photos" / shard / "observations.h5" for shard in self.plan.shards
        ]
        self.places = {(photo["scene_id"], photo["im_id"]): n for n, photo in enumerate(self.dataset.photos)}
        self.targets = read_table(self.results / "tables" / "errors.csv")
        self.targets["photo"] = [self.places[ids] for ids in zip(self.targets.scene_id, self.targets.im_id)]

    def parts_only_store(self, folder: Path) -> Path:
        """A store that has this run's prepared parts, and nothing about any photo."""
        root = Store(self.plan.store).root.resolve()
        (folder / "features").mkdir(parents=True)
        for kind in ("meshes", "templates", "galleries", "objectness", "trained", "digests", "reductions"):
            (root / kind).mkdir(exist_ok=True)
            (folder / kind).symlink_to(root / kind)
        for receipt in self.results.glob("work/objects/*/features.json"):
            features = Path(read_json(receipt)["file"])
            (folder / "features" / features.name).symlink_to(features.resolve())
        return folder

    def accepted(self) -> Iterator[tuple[int, int, Observation, Pose | None]]:
        """Each accepted detection's photo, object, observation and true pose, if it has one."""
        truth = read_truth(self.dataset.labelled_scenes)
        for ids, outcomes in final_outcomes(self.shards):
            for outcome, seen, pose in matched(self.bounders, outcomes, truth[ids]):
                yield self.places[ids], outcome.obj_id, seen, pose
