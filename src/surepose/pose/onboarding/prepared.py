"""Preparing an object: its mesh read, its templates rendered and described. The store makes it once."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from surepose.cache.store import Record, Store
from surepose.features.extractor import Extractor
from surepose.io.dataset import ObjectEntry
from surepose.io.digests import digest
from surepose.mesh.part import Part
from surepose.pose.onboarding.gallery import Gallery, gallery_of
from surepose.pose.onboarding.learned_gallery import LearnedGallery, learned_gallery_of
from surepose.pose.onboarding.objectness import ObjectnessHead, objectness_of
from surepose.pose.onboarding.parts import part_of
from surepose.pose.refinement.flownet import FlowNet
from surepose.pose.trained import Trained, by_object, read_trained
from surepose.render.templates import Templates, templates_of

TEMPLATES_PER_TILE, LEAST_TILES = 11, 40


@dataclass(frozen=True, eq=False)
class Prepared:
    store: Store
    extractor: Extractor
    part: Part
    templates: Templates
    gallery: Gallery
    learned: LearnedGallery | None = None
    trained: Trained | None = None

    @cached_property
    def objectness(self) -> ObjectnessHead:
        """Made only once a search needs it."""
        tiles = max(LEAST_TILES, len(self.templates) // TEMPLATES_PER_TILE)
        return objectness_of(self.store, self.extractor, self.part, tiles)

    @property
    def key(self) -> str:
        return digest(
            self.gallery.key,
            self.part.key,
            self.learned and self.learned.key,
            self.trained and self.trained.key,
        )

    @property
    def refiner(self) -> FlowNet | None:
        """Its own, if it has one."""
        return self.trained.refiner if self.trained else None


class Preparer:
    def __init__(
        self,
        store: Store,
        templates: Record,
        features: Record,
        aggregator: Path | None = None,
        trained: list[Path] | None = None,
    ):
        self.store, self.template_settings = store, templates
        self.extractor = Extractor(store, features)
        self.aggregator, self.trained = aggregator, by_object(trained)

    def prepare(self, entry: ObjectEntry) -> Prepared:
        part = part_of(self.store, entry)
        templates = templates_of(self.store, part, self.template_settings)
        gallery = gallery_of(self.store, self.extractor, templates)
        learned = learned_gallery_of(self.extractor, templates, self.aggregator) if self.aggregator else None
        trained = read_trained(self.trained[entry["obj_id"]]) if self.trained else None
        return Prepared(self.store, self.extractor, part, templates, gallery, learned, trained)
