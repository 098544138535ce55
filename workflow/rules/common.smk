import os
import sys
import time
from functools import cache
from pathlib import Path

from surepose.errors import InputError
from surepose.io.dataset import name_skipped
from surepose.settings.estimation import BoundSettings, OnboardingSettings, PoseSettings
from surepose.settings.run import TRUE_BOXES
from surepose.stages.plan import MAIN_BACKBONE, Plan, load_config


def checked(make):
    """A user's mistake ends the run with its message, not with a traceback."""
    try:
        return make()
    except InputError as error:
        sys.exit(str(error))


given = workflow.config_settings
SETTINGS = checked(lambda: load_config(list(given.configfiles), dict(given.config)))
PLAN = checked(lambda: Plan(SETTINGS))
SEARCHED = SETTINGS.boxes == "detect"
RESULTS = PLAN.results
OBJECT = f"{RESULTS}/work/objects/{{obj}}"
SHARD = f"{RESULTS}/work/photos/{{shard}}"
WEIGHTS = f"{RESULTS}/work/weights/{{backbone}}.json"
MAIN_WEIGHTS = WEIGHTS.replace("{backbone}", MAIN_BACKBONE)
BENCHMARK = f"{RESULTS}/work/benchmark/{{backbone}}"
AGGREGATOR = f"{RESULTS}/aggregator.safetensors"
USED_AGGREGATOR = AGGREGATOR if SETTINGS.aggregator.trains or SETTINGS.aggregator.weights else []
TRAINED = f"{RESULTS}/trained/{{obj}}.safetensors"
BENCHMARK_SOURCES = [role for role in ("dataset", "occluded") if role in PLAN.sources]
LOGS = f"{RESULTS}/logs"
ENVIRONMENT = Path(workflow.basedir) / "envs" / "surepose.yaml"
os.environ.update(SUREPOSE_WORKFLOW=str(workflow.basedir))  # for envs/surepose.post-deploy.sh

# A cluster job reads this file again, with its whole node as `--cores` and without `--resources`.
# It inherits the submitter's figures instead, so that it claims what was booked for it.
if workflow.is_main_process:
    os.environ.update(
        SUREPOSE_CORES=str(workflow.resource_settings.cores or 1),
        SUREPOSE_GPUS=str(workflow.global_resources.get("gpu").value or 0),
    )
CORES = int(os.environ.get("SUREPOSE_CORES", 1))
# For a job that runs a network. Asking for a GPU where the run has none would stop a cluster of CPUs.
GPUS = min(1, int(os.environ.get("SUREPOSE_GPUS", 0)))


wildcard_constraints:
    obj=r"\d+",
    shard=r"\d+",
    batch=r"\d+",
    backbone=r"[\w-]+",
    aggregator="[a-z]+",
    split="[123]",


def plan(*other_sources):
    """The plan, once the dataset and `other_sources` exist."""
    # A cluster job knows its own rule alone, so it never sees a checkpoint finish. The submitter did.
    if workflow.is_main_process:
        if PLAN.made_up:
            checkpoints.scenes.get()
        for role in ("dataset", *other_sources):
            if role in PLAN.downloads:
                checkpoints.download.get(role=role)
    checked(lambda: PLAN.dataset)
    if workflow.is_main_process:
        note_dataset()
        remake_missing_files()
    return PLAN


@cache
def note_dataset():
    PLAN.ids.save()
    name_skipped(PLAN.dataset.skipped)


def each_object(pattern):
    return lambda wildcards: expand(pattern, obj=plan().objects)


def trained_parts(wildcards):
    return each_object(TRAINED)(wildcards) if SETTINGS.preset == "trained" else []


def teamwork(wildcards):
    return checked(lambda: plan().teamwork)


def together(wildcards):
    return teamwork(wildcards)["together"]


def settings(kind):
    return value(SETTINGS.subset(kind))


def setting(key):
    return value(SETTINGS.model_dump(include={key})[key])


def each_shard(pattern):
    return lambda wildcards: expand(pattern, shard=plan().shards)


def each_batch(wildcards):
    return expand(rules.join_views.output.joint, batch=plan().batches)


def observations_of_batch(wildcards):
    return expand(rules.keypoints.output.observations, shard=plan().shards_of(wildcards.batch))


def views_table(wildcards):
    return rules.views.output.table if PLAN.source.views else []


def group_ids(wildcards):
    return plan().group_ids


def dataset_exists(wildcards):
    """An input of no files, which holds back a job whose parameters list the dataset."""
    plan()
    return []


def this_object(wildcards):
    return plan().objects[wildcards.obj]


def all_objects(wildcards):
    return plan().dataset.objects


def object_ids(wildcards):
    return [entry["obj_id"] for entry in plan().dataset.objects]


def these_photos(wildcards):
    return plan().shards[wildcards.shard]


def all_photos(wildcards):
    return plan().dataset.photos


def all_labels(wildcards):
    return plan().labels(plan().dataset.photos)


def calibration_labels(wildcards):
    return all_labels(wildcards) if SETTINGS.calibration == "split" else {}


def box_labels(wildcards):
    return plan().labels(these_photos(wildcards)) if SETTINGS.boxes in TRUE_BOXES else {}


def watched(stage, *files, labels=False):
    return lambda wildcards: PLAN.watched(stage, *files) + (plan().label_digests if labels else [])


def value(setting):
    """Snakemake would read braces in a plain string as wildcards."""
    return lambda wildcards: setting


def table_files(wildcards):
    return (
        [*rules.tabulate_accuracy.output, *rules.tabulate_bounds.output]
        if plan().dataset.labelled_scenes
        else []
    )


def training_photos(wildcards):
    if SETTINGS.aggregator.data == "renders":
        return None
    return checked(lambda: plan("training").labelled_photos("training"))


def training_data_exists(wildcards):
    plan()
    training_photos(wildcards)
    return []


def benchmark_sources(wildcards):
    return checked(lambda: [plan(role).labelled_photos(role) for role in BENCHMARK_SOURCES])


def benchmark_data_exists(wildcards):
    benchmark_sources(wildcards)
    return []


def benchmark_features(wildcards):
    benchmark_sources(wildcards)
    return expand(rules.embed_for_benchmark.output.receipt, obj=plan().objects, backbone=wildcards.backbone)


def this_backbone(wildcards):
    return PLAN.backbones[wildcards.backbone].model_dump()


def this_benchmark_run(wildcards):
    return {"backbone": wildcards.backbone, "aggregator": wildcards.aggregator, "split": int(wildcards.split)}


def memory_for_galleries(wildcards):
    """A job that goes through photos holds every object's, in float32 on some machines."""
    return 2000 + 200 * len(plan().objects)


def share_of_cores(jobs):
    """One core a job is the most efficient, so a job gets more only where there are too few jobs."""
    return lambda wildcards: max(1, min(8, CORES // len(getattr(plan(), jobs))))
