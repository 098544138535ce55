"""What the workflow needs to know before any job starts. Each job gets only the values that it depends on."""

from functools import cache, cached_property
from pathlib import Path
from typing import Any

from surepose.calibration.file import read_calibration
from surepose.errors import InputError
from surepose.io.bop.labels import FILE_NAME as LABELS_FILE
from surepose.io.config import DEMO, TRUE_BOXES, Config, completed, defaults, merged, read_settings
from surepose.io.dataset import Dataset, GroupEntry, ObjectEntry, PhotoEntry, list_dataset, object_set
from surepose.io.digests import code_digest, file_digest
from surepose.io.documents import parse_yaml
from surepose.pose.shipped import REFINER_WEIGHTS

MAIN_BACKBONE = "of-run"
# The paper's crop leaves a small object five cells across at 224 px, so the benchmark looks closer.
BENCHMARK_BACKBONE = {"size": 336, "layers": [4, 6, 8, 10], "megabytes": 0.6}


def load_config(files: list[Path], overrides: Config) -> Config:
    """The demo's settings apply only where no dataset is given, so they cannot leak into a user's run."""
    given = merged(*map(read_settings, files), _retyped(overrides))
    if (files and "name" in given) or "dataset" in given:
        return completed(given, Path(files[0]).parent if files else Path())
    return completed(merged(read_settings(DEMO), given))


def _retyped(value: Any) -> Any:
    """Snakemake leaves `--config key=false`, and the numbers inside `key=[...]`, as text."""
    if isinstance(value, dict):
        return {key: _retyped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_retyped(item) for item in value]
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if isinstance(value, str) and value.replace(".", "").replace("-", "").replace("e", "").isdecimal():
        return parse_yaml(value.encode(), Path("--config"))[0]
    return value


class Plan:
    def __init__(self, config: Config):
        self.config = config
        self.results = f"results/{config['name']}"
        self.store = config.get("store")
        self.source = source = config["dataset"]
        aggregator, benchmark = config["aggregator"], config["retrieval_benchmark"]
        self.trains = aggregator["kind"] != "none" and "weights" not in aggregator
        if self.trains and aggregator["data"] != "renders" and "photos" not in aggregator:
            raise InputError(
                f"`aggregator.data: {aggregator['data']}` needs `aggregator.photos`, a labelled BOP dataset."
            )
        sources = {
            "dataset": source,
            "training": aggregator.get("photos"),
            "occluded": benchmark.get("occluded"),
        }
        self.sources = {role: settings for role, settings in sources.items() if settings}
        self.downloads = {
            role: {"folder": settings["bop"], **settings["download"]}
            for role, settings in self.sources.items()
            if "download" in settings and not Path(settings["bop"]).exists()
        }
        features = config["features"]
        own = BENCHMARK_BACKBONE if features == defaults()["features"] else features
        self.benchmark_backbones = benchmark.get(
            "backbones", {features["backbone"]: defaults({"features": own})["features"]}
        )
        self.backbones = {MAIN_BACKBONE: features, **self.benchmark_backbones}
        self.reuses_calibration = config["calibration"] not in ("split", "none")
        self.has_box_file = config["boxes"] not in (*TRUE_BOXES, "detect")
        named = {
            "boxes": config["boxes"] if self.has_box_file else None,
            "calibration": config["calibration"] if self.reuses_calibration else None,
            "keypoints.file": config["keypoints"].get("file"),
            "keypoints.detections": config["keypoints"].get("detections"),
            "aggregator.weights": aggregator.get("weights"),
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
            source = defaults({"dataset": {"bop": f"{self.results}/scenes"}})["dataset"]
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

    @cached_property
    def batches(self) -> dict[str, list[GroupEntry]]:
        """Groups of views, about as many photos to a batch as a shard has."""
        groups = self.dataset.groups
        size = max(1, self.config["shard_size"] // max((len(group["photos"]) for group in groups), default=1))
        return {f"{start // size:04d}": groups[start : start + size] for start in range(0, len(groups), size)}

    @cached_property
    def together(self) -> bool:
        """Whether the parts in a photo help each other. An earlier calibration needs the same parts."""
        if not (self.config["together"] and self.reuses_calibration):
            return self.config["together"]
        return read_calibration(Path(self.config["calibration"])).company == object_set(self.dataset.objects)

    def shards_of(self, batch: str) -> list[str]:
        paths = {photo["path"] for group in self.batches[batch] for photo in group["photos"]}
        return [
            name for name, photos in self.shards.items() if any(photo["path"] in paths for photo in photos)
        ]

    @cached_property
    def group_ids(self) -> list[list[list[int]]]:
        return [
            [[each["scene_id"], each["im_id"]] for each in group["photos"]] for group in self.dataset.groups
        ]

    @property
    def label_file(self) -> str | None:
        """Where the dataset states its labels' precision, if it does."""
        root = self.dataset.root
        return str(root / LABELS_FILE) if root and (root / LABELS_FILE).is_file() else None

    def labels(self, photos: list[PhotoEntry]) -> dict[int, str]:
        """The labelled scenes that `photos` come from."""
        scenes = {photo["scene_id"] for photo in photos}
        return {
            scene: str(folder) for scene, folder in self.dataset.labelled_scenes.items() if scene in scenes
        }

    @cached_property
    def label_digests(self) -> list[str]:
        return _label_digests(self.dataset)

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

    @cache  # noqa: B019  (there is one plan, and it lives as long as the process)
    def labelled_photos(self, role: str) -> Config:
        """Of one of `sources`, with the digests of their labels."""
        dataset = self.dataset if role == "dataset" else list_dataset(self.sources[role])
        if not dataset.labelled_scenes:
            raise InputError(
                f"{dataset.root or 'The dataset'}: has no scene_gt.json, which training and benchmarks need."
            )
        labels = {scene: str(folder) for scene, folder in dataset.labelled_scenes.items()}
        return {"photos": dataset.photos, "labels": labels, "digests": _label_digests(dataset)}

    def model_stamps(self, backbone: str) -> list[list[int]]:
        """Sizes and dates in a local model's folder. Its gigabytes are digested later, by a job."""
        files = sorted(Path(self.backbones[backbone]["model"]).expanduser().rglob("*.safetensors"))
        return [[path.stat().st_size, path.stat().st_mtime_ns] for path in files]

    @property
    def benchmark_settings(self) -> Config:
        """Without the lists of what to compare, so that a longer list reruns nothing."""
        protocol = {key: self.config["retrieval_benchmark"][key] for key in ("data", "test_fraction")}
        return self.settings("templates", "aggregator", "split") | {"retrieval_benchmark": protocol}

    def settings(self, *keys: str) -> Config:
        return {key: self.config[key] for key in keys if key in self.config}

    def watched(self, stage: str, *keys: str) -> list[str | None]:
        """Snakemake sees neither imported code nor files outside `input`, so their digests go in `params`."""
        refines = stage in ("refine", "detect", "join_views", "calibrate")
        weights = [file_digest(REFINER_WEIGHTS)] if refines else []
        return [code_digest(f"surepose.stages.{stage}"), *weights, *map(self.file_digests.get, keys)]


def _label_digests(dataset: Dataset) -> list[str]:
    files = [path for folder in dataset.labelled_scenes.values() for path in folder.glob("scene_gt*.json")]
    if root := dataset.root:
        files += [
            *root.glob("models_eval/*"),
            *root.glob("models*/models_info.json"),
            *root.glob(LABELS_FILE),
        ]
    return [file_digest(path) for path in sorted(files)]
