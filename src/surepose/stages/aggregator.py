"""Stages: the features of one object's training pictures, and the aggregator trained on every object's."""

from pathlib import Path

from surepose.cache.store import Store
from surepose.errors import InputError
from surepose.features.aggregators import save_aggregator
from surepose.features.extractor import Extractor
from surepose.io.bop.truth import read_truth
from surepose.io.dataset import LabelledPhotos, ObjectEntry, PhotoEntry
from surepose.io.digests import file_digest
from surepose.io.files import write_json
from surepose.io.tables import write_table
from surepose.pose.onboarding.parts import part_of
from surepose.render.templates import templates_of
from surepose.settings.estimation import OnboardingSettings, TemplateSettings
from surepose.settings.run import AggregatorSettings
from surepose.training.aggregator import train
from surepose.training.examples import Examples, TemplateBank, real_examples, rendered_examples, template_bank


def embed_training_pictures(
    receipt: Path,
    entry: ObjectEntry,
    labelled: LabelledPhotos | None,
    onboarding: OnboardingSettings,
    settings: AggregatorSettings,
) -> None:
    _, examples = _pictures(
        Extractor(Store(onboarding.store), onboarding.features),
        entry,
        labelled,
        onboarding.templates,
        settings,
    )
    write_json(receipt, {str(each.features): len(each) for each in examples})


def train_aggregator(
    weights: Path,
    curve: Path,
    objects: list[ObjectEntry],
    labelled: LabelledPhotos | None,
    photos_of_run: list[PhotoEntry],
    onboarding: OnboardingSettings,
    settings: AggregatorSettings,
) -> None:
    extractor = Extractor(Store(onboarding.store), onboarding.features)
    banks, by_object = zip(
        *(_pictures(extractor, entry, labelled, onboarding.templates, settings) for entry in objects)
    )
    examples = [each for own in by_object for each in own]
    trained_on = {source for each in examples for source in each.sources.tolist()}
    for photo in photos_of_run:
        if photo["stamp"] and file_digest(Path(photo["path"])) in trained_on:
            raise InputError(
                f"{photo['path']}: is also in `aggregator.photos`, which would void the bounds.\n"
                "Train on other photos, such as the dataset's `train` split."
            )
    aggregator, losses = train(extractor.store, settings, examples, banks)
    save_aggregator(weights, aggregator, extractor.identity)
    write_table(curve, losses)


def _pictures(
    extractor: Extractor,
    entry: ObjectEntry,
    labelled: LabelledPhotos | None,
    templates: TemplateSettings,
    settings: AggregatorSettings,
) -> tuple[TemplateBank, list[Examples]]:
    part = part_of(extractor.store, entry)
    bank = template_bank(extractor, part, templates_of(extractor.store, part, templates), "box")
    examples = []
    if settings.data != "photos":
        examples.append(rendered_examples(extractor, part, bank, "box", settings.renders, settings.seed))
    if labelled:
        truth = read_truth(labelled["labels"])
        examples.append(real_examples(extractor, part, entry["obj_id"], labelled["photos"], truth, "box"))
    return bank, examples
