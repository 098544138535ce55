"""A part as the engine needs it. Each piece is made when it is first used, and the store makes it once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from surepose.cache.store import Store
from surepose.features.extractor import Extractor
from surepose.geometry.poses import Array
from surepose.io.dataset import ObjectEntry
from surepose.io.digests import digest
from surepose.mesh.part import Part
from surepose.pose.onboarding.gallery import Gallery, gallery_of
from surepose.pose.onboarding.learned_gallery import LearnedGallery, learned_gallery_of
from surepose.pose.onboarding.objectness import ObjectnessHead, objectness_of
from surepose.pose.onboarding.parts import part_of
from surepose.pose.refinement.flownet import FlowNet
from surepose.pose.refinement.heatmaps import model_keypoints
from surepose.pose.trained import Trained, read_trained
from surepose.pose.verification.verifier import Verifier
from surepose.render.templates import Templates, templates_of
from surepose.settings.estimation import KeypointSettings, OnboardingSettings, TemplateSettings

TEMPLATES_PER_TILE, LEAST_TILES = 11, 40


@dataclass(frozen=True, eq=False)
class Prepared:
    entry: ObjectEntry
    extractor: Extractor
    template_settings: TemplateSettings
    keypoint_settings: KeypointSettings = field(default_factory=KeypointSettings)
    aggregator: Path | None = None
    trained_file: Path | None = None
    calibrated_keypoints: Array | None = None
    verifier: Verifier | None = None  # in place of the shipped one, to measure a part that it has not seen

    @property
    def obj_id(self) -> int:
        return self.entry["obj_id"]

    @cached_property
    def part(self) -> Part:
        return part_of(self.extractor.store, self.entry)

    @cached_property
    def templates(self) -> Templates:
        return templates_of(self.extractor.store, self.part, self.template_settings)

    @cached_property
    def gallery(self) -> Gallery:
        return gallery_of(self.extractor.store, self.extractor, self.templates)

    @cached_property
    def learned(self) -> LearnedGallery | None:
        return (
            learned_gallery_of(self.extractor, self.templates, self.aggregator) if self.aggregator else None
        )

    @cached_property
    def trained(self) -> Trained | None:
        return read_trained(self.trained_file) if self.trained_file else None

    @cached_property
    def objectness(self) -> ObjectnessHead:
        tiles = max(LEAST_TILES, len(self.templates) // TEMPLATES_PER_TILE)
        return objectness_of(self.extractor.store, self.extractor, self.part, tiles)

    @cached_property
    def keypoints(self) -> Array:
        if self.calibrated_keypoints is not None:
            return self.calibrated_keypoints
        return model_keypoints(self.entry, self.part, self.keypoint_settings)

    @property
    def refiner(self) -> FlowNet | None:
        """Its own, if it has one."""
        return self.trained.refiner if self.trained else None

    @property
    def refinement_key(self) -> str:
        return digest(self.obj_id, self.part.key, self.trained and self.trained.key)

    @property
    def key(self) -> str:
        """Asking for it makes all that a pose from a box needs."""
        return digest(self.refinement_key, self.gallery.key, self.learned and self.learned.key)


def prepared_parts(
    objects: Iterable[ObjectEntry],
    settings: OnboardingSettings,
    aggregator: Path | None = None,
    trained: Iterable[Path] | None = None,
    keypoints: KeypointSettings | None = None,
) -> dict[int, Prepared]:
    """By object id, which also names each of the `trained` files."""
    extractor = Extractor(Store(settings.store), settings.features)
    keypoints = keypoints or KeypointSettings()
    files = {int(path.stem): path for path in trained or []}
    return {
        entry["obj_id"]: Prepared(
            entry, extractor, settings.templates, keypoints, aggregator, files.get(entry["obj_id"])
        )
        for entry in objects
    }
