"""Fitting a calibration to the engine's results on labelled photos."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from surepose.calibration.cameras import CameraRecord
from surepose.calibration.drift import signals_of
from surepose.calibration.file import CalibrationFile, ObjectCalibration, joint_method, way_of
from surepose.calibration.fingerprint import fingerprint, object_set
from surepose.calibration.samples import Samples
from surepose.geometry.poses import Pose
from surepose.io.bop.labels import LabelPrecision
from surepose.pose.onboarding.prepared import Prepared
from surepose.pose.records import Outcome, Scene
from surepose.settings.estimation import PoseSettings


@dataclass(frozen=True, eq=False)
class LabelledScene:
    """A photo's results and its labels. A group of views goes by its first photo."""

    scene: Scene[Outcome]
    truths: Mapping[int, Sequence[Pose]]  # by object id, of the mesh file's frame
    digest: str
    camera: CameraRecord
    placement: str
    boxes: dict[str, str] = field(default_factory=dict)  # a digest of each object's
    views: int = 1


def fitted(
    parts: Mapping[int, Prepared],
    settings: PoseSettings,
    box_source: str,
    labelled: Iterable[LabelledScene],
    precision: Mapping[int, LabelPrecision],
) -> CalibrationFile:
    together, names = settings.together, {n: each.entry["name"] for n, each in parts.items()}
    samples: dict[tuple[int, bool, int], Samples] = {}
    photos: dict[str, dict[str, str]] = {}
    signals: list[dict[str, float]] = []
    cameras: dict[CameraRecord, None] = {}
    for each in labelled:
        is_single, sampled = each.views == 1, set()
        for obj_id, prepared in parts.items():
            truths = [prepared.part.from_file_frame(pose) for pose in each.truths.get(obj_id, [])]
            for jointly in (False, True) if together and is_single else (False,):
                outcomes = [
                    o for o in (each.scene.final if jointly else each.scene.alone) if o.obj_id == obj_id
                ]
                own = samples.setdefault((obj_id, jointly, each.views), Samples(prepared.part))
                if own.add(each.digest, each.placement, outcomes, truths):
                    sampled.add(obj_id)
        if is_single:
            photos[each.digest], cameras[each.camera] = each.boxes, None
            signals += filter(None, [signals_of(each.scene.final, {n: names[n] for n in sampled})])

    def calibrated(obj_id: int) -> ObjectCalibration:
        prepared, own = parts[obj_id], {key[1:]: s for key, s in samples.items() if key[0] == obj_id}
        joint = {joint_method(views): s.scores["pose"] for (_, views), s in own.items() if views > 1}
        return ObjectCalibration(
            name=names[obj_id],
            mesh_name=Path(prepared.entry["mesh"]).stem,
            mesh=prepared.part.source_digest,
            symmetries=prepared.part.symmetries.to_bop(),
            point=prepared.part.point.tolist(),
            keypoints=prepared.keypoints.tolist(),
            declined=own[together, 1].declined,
            scores=own[False, 1].scores | joint,
            labels=precision.get(obj_id),
            together=own[True, 1].scores if together else None,
            trained=prepared.trained.key if prepared.trained else None,
            details={way_of(*key): s.details for key, s in own.items()},
        )

    return CalibrationFile(
        fingerprint(parts, settings, box_source),
        {str(obj_id): calibrated(obj_id) for obj_id in parts if photos},
        photos,
        signals,
        object_set(each.entry for each in parts.values()) if together else [],
        list(cameras),
    )
