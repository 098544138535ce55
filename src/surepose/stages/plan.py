"""What the workflow needs to know before any job starts. Each job gets only the values that it depends on."""

from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.utils import update_config

from surepose.errors import InputError
from surepose.io.config import WORKFLOW, Config, completed
from surepose.io.dataset import Dataset, ObjectEntry, PhotoEntry, list_dataset
from surepose.io.digests import code_digest, file_digest
from surepose.io.documents import parse_yaml, read_document
from surepose.pose.presets import REFINER_WEIGHTS

DEMO = WORKFLOW / "config" / "config.yaml"
TRUE_BOXES = ("gt", "gt_visible")


def load_config(files: list[Path], overrides: Config) -> Config:
    """The demo's settings apply only where no dataset is given, so they cannot leak into a user's run."""
    layers = [*map(_settings_in, files), _retyped(overrides)]
    if not any("dataset" in layer for layer in layers):
        if files and "name" in layers[0]:
            return completed(
                layers[0]
            )  # a run of the user's own that lacks its dataset: let the schema say so
        layers.insert(0, _settings_in(DEMO))
    merged: Config = {}
    for layer in layers:
        update_config(merged, layer)
    return completed(merged, Path(files[0]).parent if files else Path())


def _settings_in(path: Path) -> Config:
    settings = read_document(path)
    if not isinstance(settings, dict):
        raise InputError(
            f"{path}: must hold settings as `key: value` lines, with at least `name` and `dataset`."
        )
    return settings


def _retyped(value: Any) -> Any:
    """Snakemake leaves the numbers inside `--config key=[...]` as text."""
    if isinstance(value, dict):
        return {key: _retyped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_retyped(item) for item in value]
    if isinstance(value, str) and value.replace(".", "").replace("-", "").replace("e", "").isdecimal():
        return parse_yaml(value, Path("--config"))[0]
    return value


class Plan:
    def __init__(self, config: Config):
        self.config = config
        self.results = f"results/{config['name']}"
        self.store = config.get("store")
        self.source = source = config["dataset"]
        self.must_download = "download" in source and not Path(source["bop"]).exists()
        self.reuses_calibration = config["calibration"] not in ("split", "none")
        self.has_box_file = config["boxes"] not in (*TRUE_BOXES, "detect")
        named = {
            "boxes": config["boxes"] if self.has_box_file else None,
            "calibration": config["calibration"] if self.reuses_calibration else None,
            "keypoints.file": config["keypoints"].get("file"),
            "keypoints.detections": config["keypoints"].get("detections"),
            "dataset.camera_pose": source.get("camera_pose"),
        }
        self.file_digests = {key: self._digest(key, Path(path)) for key, path in named.items() if path}

    def _digest(self, key: str, path: Path) -> str:
        if not path.is_file():
            words = {"boxes": " or gt, gt_visible or detect", "calibration": " or split or none"}.get(key, "")
            raise InputError(f"Config key `{key}`: there is no file {path}. Give a file's path{words}.")
        if path.resolve().is_relative_to(Path(self.results).resolve()):
            raise InputError(
                f"Config key `{key}`: this run would overwrite {path}. Give the run another `name`."
            )
        return file_digest(path)

    @cached_property
    def dataset(self) -> Dataset:
        """Ask only once the data is there."""
        source = self.source
        if "made_up" in source:
            source = completed({"name": "made-up", "dataset": {"bop": f"{self.results}/scenes"}})["dataset"]
        dataset = list_dataset(source)
        if self.config["boxes"] in TRUE_BOXES and not dataset.labelled_scenes:
            raise InputError(
                f"`boxes: {self.config['boxes']}` needs scene_gt.json. Set `boxes` to detect or to a file."
            )
        return dataset

    @cached_property
    def objects(self) -> dict[str, ObjectEntry]:
        return {str(entry["obj_id"]): entry for entry in self.dataset.objects}

    @cached_property
    def shards(self) -> dict[str, list[PhotoEntry]]:
        photos, size = self.dataset.photos, self.config["shard_size"]
        return {f"{start // size:04d}": photos[start : start + size] for start in range(0, len(photos), size)}

    def labels(self, photos: list[PhotoEntry]) -> dict[int, str]:
        """The labelled scenes that `photos` come from."""
        scenes = {photo["scene_id"] for photo in photos}
        return {
            scene: str(folder) for scene, folder in self.dataset.labelled_scenes.items() if scene in scenes
        }

    @cached_property
    def label_digests(self) -> list[str]:
        files = [
            path for folder in self.dataset.labelled_scenes.values() for path in folder.glob("scene_gt*.json")
        ]
        if root := self.dataset.root:
            files += [*root.glob("models_eval/*"), *root.glob("models*/models_info.json")]
        return [file_digest(path) for path in sorted(files)]

    @property
    def box_source(self) -> str:
        """Its kind, and the rule that picks boxes from it, which sets how many are false."""
        if not self.has_box_file:
            return self.config["boxes"]
        listed = self.dataset.photos[0]["targets"] is not None
        return (
            "a file's best for each target"
            if listed
            else f"a file's from score {self.config['min_box_score']:g}"
        )

    @property
    def model_stamps(self) -> list[list[int]]:
        """Sizes and dates in a local model's folder. Its gigabytes are digested later, by a job."""
        folder = self.config["features"].get("model")
        files = sorted(Path(folder).expanduser().rglob("*.safetensors")) if folder else []
        return [[path.stat().st_size, path.stat().st_mtime_ns] for path in files]

    def settings(self, *keys: str) -> Config:
        return {key: self.config[key] for key in keys if key in self.config}

    def watched(self, stage: str, *keys: str) -> list[str | None]:
        """Snakemake sees neither imported code nor files outside `input`, so their digests go in `params`."""
        weights = [file_digest(REFINER_WEIGHTS)] if stage in ("refine", "detect", "calibrate") else []
        return [code_digest(f"surepose.stages.{stage}"), *weights, *map(self.file_digests.get, keys)]
