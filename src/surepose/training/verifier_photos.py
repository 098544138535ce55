"""The verifier's examples on labelled photos: every finalist of the engine, from boxes and searches."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from surepose.geometry.crops import Photo
from surepose.geometry.poses import Pose
from surepose.io.bop.boxes import chosen_boxes
from surepose.io.bop.detections import read_detections
from surepose.io.bop.truth import read_truth
from surepose.io.dataset import PhotoEntry
from surepose.io.listing import list_dataset
from surepose.io.photos import open_photo, photo_id
from surepose.mesh.part import Part
from surepose.pose.engine import Engine
from surepose.pose.onboarding.prepared import prepared_parts
from surepose.pose.records import Detection
from surepose.pose.refinement.align import aligned
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.hypotheses import HypothesisRefiner
from surepose.pose.verification.verifier import Verifier
from surepose.settings.datasets import BopDataset
from surepose.settings.estimation import PoseSettings
from surepose.training.verifier_examples import Example


class LabelledPhotos:
    """A BOP folder, and a detector's boxes for it."""

    def __init__(self, folder: Path, boxes: Path):
        self.dataset, self.settings = list_dataset(BopDataset(bop=str(folder))), PoseSettings()
        self.parts = prepared_parts(self.dataset.objects, self.settings)
        self.truth, self._offered = read_truth(self.dataset.labelled_scenes), read_detections(boxes)

    @property
    def for_fitting(self) -> list[PhotoEntry]:
        """Those at even places in the dataset's order."""
        return self.dataset.photos[::2]

    def engine(self, verifiers: Mapping[int, Verifier]) -> Engine:
        return Engine(
            {n: replace(each, verifier=verifiers[n]) for n, each in self.parts.items()}, self.settings
        )

    def detections(self, entry: PhotoEntry) -> list[Detection]:
        chosen = chosen_boxes(entry, self._offered.get(photo_id(entry), []), self.parts, "file", 0.5)
        return [Detection(each.obj_id, each.box) for each in chosen]

    def poses(self, entry: PhotoEntry, obj_id: int) -> list[Pose]:
        """The true ones, of the part's centred frame."""
        own = (each for each in self.truth[photo_id(entry)] if each.obj_id == obj_id)
        return [self.parts[obj_id].part.from_file_frame(each.rigid_pose) for each in own]


@dataclass(frozen=True, eq=False)
class _Recorder(Verifier):
    judged: list[Fit] = field(default_factory=list)

    def verified(self, photo: Photo, part: Part, fit: Fit) -> Fit:
        self.judged.append(fit := super().verified(photo, part, fit))
        return fit


def photo_examples(photos: LabelledPhotos, first: Verifier) -> Iterator[tuple[int, list[Example]]]:
    """By object id, photo after photo. `first` is a verifier that chooses among finalists meanwhile."""
    recorders = {obj_id: _Recorder(first.cues, first.weights) for obj_id in photos.parts}
    engine = photos.engine(recorders)
    bare = {obj_id: without_colour(each.part) for obj_id, each in engine.parts.items()}
    for entry in photos.for_fitting:
        photo = open_photo(entry)
        for kind, detections in ("box", photos.detections(entry)), ("search", None):
            engine.estimate(photo, detections)
            for obj_id, recorder in recorders.items():
                fits, truths = recorder.judged.copy(), photos.poses(entry, obj_id)
                recorder.judged.clear()
                examples = [Example(kind, photo, engine.parts[obj_id].part, fit, truths) for fit in fits]
                # Most users' meshes have no colour, and these are the only real photos there are.
                refiner = HypothesisRefiner(photo, bare[obj_id])
                best = sorted(fits, key=lambda fit: -fit.log_odds)[:2]
                for fit in refiner.rounds(best, (2, 2)):
                    fit = aligned(photo, refiner.part.mesh, fit.thinned())
                    examples.append(Example(f"bare {kind}", photo, refiner.part, fit, truths))
                yield obj_id, examples


def without_colour(part: Part) -> Part:
    mesh, low_poly = (
        replace(each, colours=None, uv=None, textures=()) for each in (part.mesh, part.low_poly)
    )
    return replace(part, mesh=mesh, low_poly=low_poly)
