"""Pictures of an object in known orientations, with their features: templates, real crops and renders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from surepose.cache.keys import code_digest
from surepose.cache.records import open_hdf5
from surepose.errors import InputError
from surepose.features.aggregators import SIDE
from surepose.features.extractor import Extractor
from surepose.geometry.crops import CropCamera, box_around, crop_camera_on_box, upright_crop_camera
from surepose.geometry.poses import Array, Pose, project
from surepose.io.bop.truth import MIN_VISIBLE, Instance, PhotoId
from surepose.io.dataset import PhotoEntry
from surepose.io.digests import digest, file_digest
from surepose.io.photos import camera_of, open_photo
from surepose.mesh.part import Part
from surepose.render.synthetic.close_ups import synthetic_photo
from surepose.render.templates import Templates

# "box" crops as the estimator does. "pose" is the paper's crop, which takes the true pose.
Framing = Literal["box", "pose"]
PAPER_CROP_MM = 200.0
VIEW_JITTER_DEG = 5.0
BOX_JITTER = 0.04
SAMPLED_TEMPLATES = 300


@dataclass(frozen=True, eq=False)
class Examples:
    part: Part
    features: Path
    rows: Array  # (N,) into the features
    rotations: Array  # (N, 3, 3) from the model to each crop's camera
    sources: Array  # (N,) a digest of each picture's photo, so that splits keep a photo whole
    visible: Array  # (N,)

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, kept: Array) -> "Examples":
        arrays = {name: getattr(self, name)[kept] for name in ("rows", "rotations", "sources", "visible")}
        return replace(self, **arrays)


@dataclass(frozen=True, eq=False)
class TemplateBank:
    part: Part
    features: Path
    rotations: Array  # (N, 3, 3)
    masks: Array  # (N, SIDE * SIDE) bool


def patch_mask(depth: Array) -> Array:
    return cv2.resize((depth > 0).astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA).ravel() > 0


def template_bank(extractor: Extractor, part: Part, templates: Templates, framing: Framing) -> TemplateBank:
    def cuts(size: int) -> Iterator[tuple[Array, Array]]:
        if framing == "box":
            return ((each.image, each.depth) for each in templates.each(size))
        return (
            templates.cut(n, upright_crop_camera(templates.pose(n), PAPER_CROP_MM, size))
            for n in range(count)
        )

    count = len(templates)
    key = templates.key if framing == "box" else digest(templates.key, framing, code_digest(__name__))
    features = extractor.cached(key, count, (image for image, _ in cuts(extractor.size)))
    masks = extractor.store.record(
        "masks",
        (key, code_digest(__name__)),
        lambda: {"masks": np.array([patch_mask(d) for _, d in cuts(2 * SIDE)])},
    )
    return TemplateBank(part, features, np.array([templates.pose(n).R for n in range(count)]), masks["masks"])


def patches_on_objects(banks: Sequence[TemplateBank]) -> list[Tensor]:
    """(N, C) for each feature map: the features at the same places on a spread of the templates."""
    samples = []
    for bank in banks:
        with open_hdf5(bank.features) as file:
            for row in np.linspace(0, len(bank.masks) - 1, SAMPLED_TEMPLATES // len(banks) + 1).astype(int):
                places = np.array(np.divmod(np.flatnonzero(bank.masks[row])[::7], SIDE))
                feature_maps = [file[str(index)][row] for index in range(len(file))]
                samples.append(
                    [
                        feature_map[:, *(places * feature_map.shape[-1] // SIDE)].T
                        for feature_map in feature_maps
                    ]
                )
    return [torch.from_numpy(np.concatenate(feature_map)).float() for feature_map in zip(*samples)]


def real_examples(
    extractor: Extractor,
    part: Part,
    obj_id: int,
    photos: list[PhotoEntry],
    truth: dict[PhotoId, list[Instance]],
    framing: Framing,
) -> Examples:
    found = [
        (entry, instance)
        for entry in photos
        for instance in truth.get((entry["scene_id"], entry["im_id"]), [])
        if instance.obj_id == obj_id and instance.visible_fraction >= MIN_VISIBLE
    ]
    poses = [part.from_file_frame(instance.rigid_pose) for _, instance in found]
    crop_cameras = [
        _real_crop_camera(*pair, pose, framing, extractor.size) for pair, pose in zip(found, poses)
    ]
    sources = [file_digest(Path(entry["path"])) for entry, _ in found]
    key = digest(sources, [vars(crop_camera) for crop_camera in crop_cameras], code_digest(__name__))
    crops = (open_photo(entry).crop(crop_camera) for (entry, _), crop_camera in zip(found, crop_cameras))
    return Examples(
        part,
        extractor.cached(key, len(found), crops),
        np.arange(len(found)),
        np.reshape([crop_camera.aim @ pose.R for crop_camera, pose in zip(crop_cameras, poses)], (-1, 3, 3)),
        np.array(sources, str),
        np.array([instance.visible_fraction for _, instance in found]),
    )


def _real_crop_camera(
    entry: PhotoEntry, instance: Instance, pose: Pose, framing: Framing, size: int
) -> CropCamera:
    if framing == "pose":
        return upright_crop_camera(pose, PAPER_CROP_MM, size)
    if instance.box is None:
        raise InputError(f"{entry['path']}: has no true box. Add its scene's scene_gt_info.json.")
    return crop_camera_on_box(camera_of(entry), tuple(instance.box), size)  # type: ignore[arg-type]


def rendered_examples(
    extractor: Extractor, part: Part, bank: TemplateBank, framing: Framing, count: int, seed: int
) -> Examples:
    """Near the templates' orientations, so that each has a template to match."""
    rng = np.random.default_rng([seed, int(part.mesh_key[:8], 16)])
    jitter = Rotation.from_rotvec(rng.normal(0, VIEW_JITTER_DEG, (count, 3)), degrees=True).as_matrix()
    rotations = jitter @ bank.rotations[rng.integers(len(bank.rotations), size=count)]
    ahead = np.array([0, 0, 1.0])
    if framing == "pose":
        rotations = np.array([upright_crop_camera(Pose(R, ahead), 1, 1).aim @ R for R in rotations])

    def crop(R: Array) -> Array:
        photo, pose = synthetic_photo(part.mesh, R, rng, PAPER_CROP_MM if framing == "pose" else 0)
        if framing == "pose":
            return photo.crop(upright_crop_camera(pose, PAPER_CROP_MM, extractor.size))
        box = np.array(box_around(project(pose.apply(part.mesh.hull), photo.camera.K)))
        box += rng.normal(0, BOX_JITTER, 4) * np.tile(box[2:], 2) * [0.5, 0.5, 1, 1]
        return photo.crop(crop_camera_on_box(photo.camera, tuple(box), extractor.size))

    key = digest(part.mesh_key, rotations, framing, seed, code_digest(__name__))
    features = extractor.cached(key, count, map(crop, rotations))
    sources = np.array([digest(part.mesh_key, number) for number in range(count)])
    return Examples(part, features, np.arange(count), rotations, sources, np.full(count, np.nan))
