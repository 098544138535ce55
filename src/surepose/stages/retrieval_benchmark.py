"""Stages of the retrieval benchmark: features per object, a run per aggregator and split, then the tables."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from surepose.cache.keys import code_digest
from surepose.cache.store import Store
from surepose.evaluation.retrieval import retrieval_by_visibility, retrieval_table, unseen_objects
from surepose.features.aggregators import side_by_side
from surepose.features.extractor import Extractor
from surepose.geometry.poses import Array
from surepose.io.bop.truth import read_truth
from surepose.io.dataset import LabelledPhotos, ObjectEntry
from surepose.io.digests import digest, file_digest
from surepose.io.files import write_json
from surepose.io.tables import read_table, write_table
from surepose.pose.onboarding.parts import part_of
from surepose.render.templates import templates_of
from surepose.settings.estimation import FeatureSettings, TemplateSettings
from surepose.settings.run import AggregatorSettings
from surepose.stages.split import draw
from surepose.training.aggregator import CURVE_COLUMNS, train
from surepose.training.examples import (
    Examples,
    Framing,
    TemplateBank,
    patches_on_objects,
    real_examples,
    rendered_examples,
    template_bank,
)
from surepose.training.protocol import Describer, Search

UNOCCLUDED = 0.9
FRAMINGS: tuple[Framing, Framing] = ("pose", "box")


@dataclass(frozen=True)
class Protocol:
    """Without the lists of what to compare, so that a longer list reruns nothing."""

    templates: TemplateSettings
    aggregator: AggregatorSettings
    data: str
    test_fraction: float
    split_seed: int


@dataclass(frozen=True)
class Run:
    backbone: str
    aggregator: str
    split: int


@dataclass(frozen=True, eq=False)
class Pictures:
    """One object's, by framing. The last source of crops is the occluded one."""

    banks: dict[Framing, TemplateBank]
    crops: dict[Framing, list[Examples]]
    renders: list[Examples]


def _pictures(
    extractor: Extractor, entries: list[ObjectEntry], sources: list[LabelledPhotos], settings: Protocol
) -> dict[int, Pictures]:
    truths = [read_truth(source["labels"]) for source in sources]
    views = TemplateSettings(views="hemisphere", turns=1, renderer=settings.templates.renderer)
    count, seed = settings.aggregator.renders, settings.aggregator.seed
    pictures = {}
    for entry in entries:
        obj_id, part = entry["obj_id"], part_of(extractor.store, entry)
        templates = templates_of(extractor.store, part, views)
        banks = {framing: template_bank(extractor, part, templates, framing) for framing in FRAMINGS}
        crops = {
            framing: [
                real_examples(extractor, part, obj_id, s["photos"], t, framing)
                for s, t in zip(sources, truths)
            ]
            for framing in FRAMINGS
        }
        rendering = settings.data != "photos"
        renders = (
            [rendered_examples(extractor, part, banks["pose"], "pose", count, seed)] if rendering else []
        )
        pictures[obj_id] = Pictures(banks, crops, renders)
    return pictures


def embed_for_benchmark(
    receipt: Path,
    entry: ObjectEntry,
    sources: list[LabelledPhotos],
    features: FeatureSettings,
    settings: Protocol,
    store: str | None,
) -> None:
    pictures = _pictures(Extractor(Store(store), features), [entry], sources, settings)[entry["obj_id"]]
    write_json(receipt, {"crops": [len(each) for each in pictures.crops["pose"]]})


def run_split(
    crops: Path,
    curve: Path,
    objects: list[ObjectEntry],
    sources: list[LabelledPhotos],
    features: FeatureSettings,
    run: Run,
    settings: Protocol,
    store: str | None,
) -> None:
    pictures = _pictures(Extractor(Store(store), features), objects, sources, settings)
    unseen = unseen_objects(list(pictures), run.split)
    seen = [own for obj_id, own in pictures.items() if obj_id not in unseen]
    real = _training_crops(seen, sources, settings)
    if run.aggregator == "none":
        banks = [own.banks["pose"] for own in pictures.values()]
        means = [feature_map.mean(0) for feature_map in patches_on_objects(banks)]
        describer = Describer(digest([mean.numpy() for mean in means]), partial(side_by_side, means=means))
        losses = pd.DataFrame(columns=CURVE_COLUMNS)
    else:
        examples = [each for own in seen for each in own.renders]
        examples += real if settings.data != "renders" else []
        recipe = settings.aggregator.model_copy(update={"kind": run.aggregator})
        aggregator, losses = train(Store(store), recipe, examples, [own.banks["pose"] for own in seen])
        weights = [value.cpu().numpy() for value in aggregator.state_dict().values()]
        describer = Describer(digest(weights, code_digest(__name__)), aggregator)
    write_table(curve, losses)
    trained_on = np.concatenate([each.sources for each in real])
    write_table(crops, _tested(Store(store), describer, pictures, unseen, trained_on).assign(**vars(run)))


def _training_crops(
    seen: list[Pictures], sources: list[LabelledPhotos], settings: Protocol
) -> list[Examples]:
    """Occlusion-LINEMOD's photos are LINEMOD photos too, so they are kept out by their content."""
    fraction, seed = settings.test_fraction, settings.split_seed
    testing = [
        photo for photo in sources[0]["photos"] if draw(seed, photo["scene_id"], photo["im_id"]) < fraction
    ]
    testing += [photo for source in sources[1:] for photo in source["photos"]]
    kept_out = [file_digest(Path(photo["path"])) for photo in testing]
    return [own.crops["pose"][0].where(~np.isin(own.crops["pose"][0].sources, kept_out)) for own in seen]


def _tested(
    store: Store, describer: Describer, pictures: dict[int, Pictures], unseen: set[int], trained_on: Array
) -> pd.DataFrame:
    """A row for each crop of each test set. No photo that gave a training crop is tested."""
    sources = range(len(next(iter(pictures.values())).crops["pose"]))
    order = [(obj_id, source) for obj_id in pictures for source in sources]
    searches = {}
    for framing in FRAMINGS:
        crops = [pictures[obj_id].crops[framing][source] for obj_id, source in order]
        fresh = [each.where(~np.isin(each.sources, trained_on)) for each in crops]
        searches[framing] = Search(
            store, describer, {o: own.banks[framing] for o, own in pictures.items()}, fresh
        )
    by_pose, everything = searches["pose"], list(pictures)
    test_sets = {
        "seen": (0, set(pictures) - unseen),
        "unseen": (0, unseen),
        "unseen_occ": (sources[-1], {obj_id for obj_id in unseen if len(pictures[obj_id].crops["pose"][-1])}),
    }
    tables = []
    for name, (source, obj_ids) in test_sets.items():
        for obj_id in (gallery := sorted(obj_ids)):
            index = order.index((obj_id, source))
            variants = {
                "": by_pose.answers(index, gallery, "thresholded", geodesic=False),
                "_discounted": by_pose.answers(index, gallery, "discounted", geodesic=False),
                "_all_objects": by_pose.answers(index, everything, "discounted", geodesic=False),
                "_box": searches["box"].answers(index, everything, "discounted", geodesic=True),
            }
            table = pd.concat([each.add_suffix(suffix) for suffix, each in variants.items()], axis=1)
            table = table.assign(test_set=name, obj_id=obj_id, visible_fraction=by_pose.crops[index].visible)
            is_whole_set = name == "unseen_occ" or len(sources) > 1
            tables.append(table if is_whole_set else table[table.visible_fraction >= UNOCCLUDED])
    return pd.concat(tables)


def tabulate_retrieval(crops: list[Path], table: Path, by_visibility: Path, has_occluded_set: bool) -> None:
    rows = pd.concat([each for each in map(read_table, crops) if len(each)], ignore_index=True)
    unoccluded = "all frames" if has_occluded_set else f"instances at least {UNOCCLUDED:.0%} visible"
    write_table(table, retrieval_table(rows, unoccluded))
    write_table(by_visibility, retrieval_by_visibility(rows))
