"""What the workflow needs to know before any job starts. Each job gets only the values that it depends on."""

import importlib.util
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path

from surepose.cache.keys import code_digest
from surepose.errors import InputError
from surepose.io.bop.labels import FILE_NAME as LABELS_FILE
from surepose.io.config import DEMO, read_settings
from surepose.io.dataset import Dataset, GroupEntry, LabelledPhotos, ObjectEntry, PhotoEntry
from surepose.io.digests import file_digest
from surepose.io.documents import read_json
from surepose.io.listing import list_dataset
from surepose.io.project_ids import FILE as IDS_FILE
from surepose.io.project_ids import ProjectIds
from surepose.pose.shipped import shipped_digests
from surepose.settings.datasets import BopDataset, MadeUpDataset, OwnDataset
from surepose.settings.estimation import FeatureSettings
from surepose.settings.model import Given, merged
from surepose.settings.run import TRUE_BOXES, RunSettings

MAIN_BACKBONE = "of-run"
# The paper's crop leaves a small object five patches across at 224 px, so the benchmark looks closer.
BENCHMARK_BACKBONE = {"size": 336, "layers": [4, 6, 8, 10], "megabytes": 0.6}


def load_config(files: list[Path], overrides: Given) -> RunSettings:
    """The demo's settings apply only where no dataset is given, so they cannot leak into a user's run."""
    given = merged(*map(read_settings, files), overrides)
    if (files and "name" in given) or "dataset" in given:
        return RunSettings.checked(given, folder=Path(files[0]).parent if files else Path())
    return RunSettings.checked(read_settings(DEMO), given)


class Plan:
    def __init__(self, settings: RunSettings):
        self.settings, self.store = settings, settings.store
        self.results = f"results/{settings.name}"
        source, benchmark = settings.dataset, settings.retrieval_benchmark
        self.made_up = source.made_up if isinstance(source, MadeUpDataset) else None
        self.source = (
            BopDataset(bop=f"{self.results}/scenes") if isinstance(source, MadeUpDataset) else source
        )
        sources = {
            "dataset": self.source,
            "training": settings.aggregator.photos,
            "occluded": benchmark.occluded,
        }
        self.sources = {role: each for role, each in sources.items() if each}
        self.downloads = {
            role: {"folder": each.bop, **each.download.model_dump()}
            for role, each in self.sources.items()
            if isinstance(each, BopDataset) and each.download and not Path(each.bop).exists()
        }
        features = settings.features
        is_default = features.model_dump() == FeatureSettings.checked({}).model_dump()
        own = FeatureSettings.checked(BENCHMARK_BACKBONE) if is_default else features
        self.benchmark_backbones = benchmark.backbones or {features.backbone: own}
        self.backbones = {MAIN_BACKBONE: features, **self.benchmark_backbones}
        self.camera_pose = source.camera_pose if isinstance(source, OwnDataset) else None
        named = {
            "boxes": settings.box_file,
            "calibration": settings.calibration_file,
            "keypoints.file": settings.keypoints.file,
            "keypoints.detections": settings.keypoints.detections,
            "aggregator.weights": settings.aggregator.weights,
            "dataset.camera_pose": self.camera_pose,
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
    def ids(self) -> ProjectIds:
        return ProjectIds(IDS_FILE, Path(self.results, "detections.csv"))

    @cached_property
    def dataset(self) -> Dataset:
        """Ask only once the data is there."""
        dataset = list_dataset(self.source, self.ids)
        if self.settings.boxes in TRUE_BOXES and not dataset.labelled_scenes:
            raise InputError(
                f"`boxes: {self.settings.boxes}` needs scene_gt.json. Set `boxes` to detect or to a file."
            )
        return dataset

    @cached_property
    def objects(self) -> dict[str, ObjectEntry]:
        return {str(entry["obj_id"]): entry for entry in self.dataset.objects}

    @cached_property
    def shards(self) -> dict[str, list[PhotoEntry]]:
        """In the order of the ids, so that a new photo changes only the last."""
        photos = sorted(self.dataset.photos, key=lambda photo: (photo["scene_id"], photo["im_id"]))
        size = self.settings.shard_size
        return {f"{start // size:04d}": photos[start : start + size] for start in range(0, len(photos), size)}

    @cached_property
    def batches(self) -> dict[str, list[GroupEntry]]:
        """Groups of views, about as many photos to a batch as a shard has."""
        groups = self.dataset.groups
        size = max(1, self.settings.shard_size // self.views)
        return {f"{start // size:04d}": groups[start : start + size] for start in range(0, len(groups), size)}

    @property
    def views(self) -> int:
        """In the largest group. The groups of a labelled dataset are all of one size."""
        return max((len(group["photos"]) for group in self.dataset.groups), default=1)

    @cached_property
    def teamwork(self) -> Given:
        from surepose.calibration.file import CalibrationFile
        from surepose.calibration.fingerprint import check_version
        from surepose.calibration.teamwork import teamwork_of

        earlier = CalibrationFile.load(path) if (path := self.settings.calibration_file) else None
        if earlier:
            check_version(earlier)
        return asdict(teamwork_of(self.dataset.objects, self.settings.together, earlier))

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
        from surepose.io.bop.boxes import box_source

        return box_source(self.dataset.photos[0], self.settings.boxes, self.settings.min_box_score)

    @cache  # noqa: B019  (there is one plan, and it lives as long as the process)
    def labelled_photos(self, role: str) -> LabelledPhotos:
        """Of one of `sources`."""
        dataset = self.dataset if role == "dataset" else list_dataset(self.sources[role])
        if not dataset.labelled_scenes:
            raise InputError(
                f"{dataset.root or 'The dataset'}: has no scene_gt.json, which training and benchmarks need."
            )
        labels = {scene: str(folder) for scene, folder in dataset.labelled_scenes.items()}
        return LabelledPhotos(photos=dataset.photos, labels=labels, digests=_label_digests(dataset))

    def model_stamps(self, backbone: str) -> list[list[int]]:
        """Sizes and dates in a local model's folder. Its gigabytes are digested later, by a job."""
        files = sorted(Path(self.backbones[backbone].model).expanduser().rglob("*.safetensors"))
        return [[path.stat().st_size, path.stat().st_mtime_ns] for path in files]

    def stand_in_renders(self) -> list[str]:
        """The receipts of templates that the rasteriser made because Blender failed, if Blender now works."""
        if self.settings.templates.renderer != "auto" or not importlib.util.find_spec("bpy"):
            return []
        receipts = Path(self.results).glob("work/objects/*/templates.json")
        if not (stale := [str(path) for path in receipts if read_json(path)["renderer"] == "rasteriser"]):
            return []
        from surepose.render.templates import blender_fault

        return [] if blender_fault() else stale

    @property
    def benchmark_protocol(self) -> Given:
        shared = self.settings.model_dump(include={"templates", "aggregator"})
        own = self.settings.retrieval_benchmark.model_dump(include={"data", "test_fraction"})
        return shared | own | {"split_seed": self.settings.split.seed}

    def watched(self, stage: str, *keys: str) -> list[str | None]:
        """Snakemake sees neither imported code nor files outside `input`, so their digests go in `params`."""
        weights = shipped_digests() if stage in ("refine", "detect", "join_views", "calibrate") else {}
        return [code_digest(f"surepose.stages.{stage}"), *weights.values(), *map(self.file_digests.get, keys)]


def _label_digests(dataset: Dataset) -> list[str]:
    files = [path for folder in dataset.labelled_scenes.values() for path in folder.glob("scene_gt*.json")]
    if root := dataset.root:
        files += [
            *root.glob("models_eval/*"),
            *root.glob("models*/models_info.json"),
            *root.glob(LABELS_FILE),
        ]
    return [file_digest(path) for path in sorted(files)]
