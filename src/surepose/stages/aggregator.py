"""Stages: the features of one object's training pictures, and the aggregator trained on every object's."""

from pathlib import Path

from surepose.cache.store import Record, Store
from surepose.errors import InputError
from surepose.features.aggregators import save_aggregator
from surepose.features.extractor import Extractor
from surepose.io.bop.truth import read_truth
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.digests import file_digest
from surepose.io.files import write_json
from surepose.io.tables import write_table
from surepose.pose.onboarding.parts import part_of
from surepose.render.templates import templates_of
from surepose.training.aggregator import train
from surepose.training.examples import Examples, TemplateBank, real_examples, rendered_examples, template_bank


def embed_training_pictures(
    receipt: Path, entry: ObjectEntry, labelled: Record, config: Record, store: str | None
) -> None:
    _, examples = _pictures(Extractor(Store(store), config["features"]), entry, labelled, config)
    write_json(receipt, {str(each.features): len(each) for each in examples})


def train_aggregator(
    weights: Path,
    curve: Path,
    objects: list[ObjectEntry],
    labelled: Record,
    photos_of_run: list[PhotoEntry],
    config: Record,
    store: str | None,
) -> None:
    extractor = Extractor(Store(store), config["features"])
    banks, by_object = zip(*(_pictures(extractor, entry, labelled, config) for entry in objects))
    examples = [each for own in by_object for each in own]
    trained_on = {source for each in examples for source in each.sources.tolist()}
    for photo in photos_of_run:
        if photo["stamp"] and file_digest(Path(photo["path"])) in trained_on:
            raise InputError(
                f"{photo['path']}: is also in `aggregator.photos`, which would void the bounds.\n"
                "Train on other photos, such as the dataset's `train` split."
            )
    aggregator, losses = train(extractor.store, config["aggregator"], examples, banks)
    save_aggregator(weights, aggregator, extractor.identity)
    write_table(curve, losses)


def _pictures(
    extractor: Extractor, entry: ObjectEntry, labelled: Record, config: Record
) -> tuple[TemplateBank, list[Examples]]:
    settings, part = config["aggregator"], part_of(extractor.store, entry)
    bank = template_bank(extractor, part, templates_of(extractor.store, part, config["templates"]), "box")
    examples = []
    if settings["data"] != "photos":
        examples.append(
            rendered_examples(extractor, part, bank, "box", settings["renders"], settings["seed"])
        )
    if settings["data"] != "renders":
        truth = read_truth(labelled["labels"])
        examples.append(real_examples(extractor, part, entry["obj_id"], labelled["photos"], truth, "box"))
    return bank, examples
