"""What was learnt from one part's mesh: a head on the backbone's features, and the part's own refiner."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from surepose.errors import InputError
from surepose.features.devices import placement
from surepose.features.extractor import GRID, PATCH_CENTRES, Extractor
from surepose.features.reduction import FeatureMaps
from surepose.geometry.crops import CropCamera, Photo, aim_at, crop_camera_around
from surepose.geometry.poses import Array, Pose
from surepose.io.digests import digest
from surepose.io.weights_file import read_weights, write_weights
from surepose.mesh.part import Part
from surepose.pose.coarse.fragments import FragmentViews
from surepose.pose.coarse.head import MASK_SIDE, Head, PatchOutputs, patch_features
from surepose.pose.refinement.flownet import FlowNet, half_weights, inference_network
from surepose.uncertainty.keypoints import Keypoints

FORMAT_VERSION = 1
HYPOTHESES = 6
# Heatmaps reach beyond the crop, since keypoints do where the box holds only the visible part.
HEATMAP_MARGIN = 8  # patches
HEATMAP_STEP = 0.25  # patches


class Reading(NamedTuple):
    masks: Tensor  # (2, MASK_SIDE, MASK_SIDE): the chances of the visible part and of the whole
    whole: Tensor  # (patches,)
    patches: PatchOutputs


@dataclass(frozen=True, eq=False)
class Trained:
    """`taps` are the feature maps of one crop, cut by `window`. Poses are of the part's centred frame."""

    key: str  # a digest of the weights
    head: Head
    views: FragmentViews
    refiner: FlowNet

    @torch.no_grad()
    def _read(self, taps: FeatureMaps) -> Reading:
        masks, hidden = self.head(self.head.inputs(patch_features(taps)))
        patches = PatchOutputs(*(each.cpu() for each in self.head.describe(hidden[0])))
        masks = masks[0].sigmoid().cpu()
        return Reading(masks, F.avg_pool2d(masks[1:], MASK_SIDE // GRID).flatten(), patches)

    def mask(self, taps: FeatureMaps, whole: bool = False) -> Array:
        """(MASK_SIDE, MASK_SIDE) over the crop: the chance of the visible part, or of the `whole` one."""
        return self._read(taps).masks[int(whole)].numpy()

    def coordinates(self, taps: FeatureMaps) -> tuple[Array, Array]:
        """Each patch's likeliest model point (GRID, GRID, 3), and its expected error (GRID, GRID) in mm."""
        chances = self._read(taps).patches.fragment_logits.softmax(1)
        errors, best = (chances @ torch.cdist(self.views.centres, self.views.centres)).min(1)
        return self.views.centres[best].view(GRID, GRID, 3).numpy(), errors.view(GRID, GRID).numpy()

    def hypotheses(self, taps: FeatureMaps, window: CropCamera, count: int = HYPOTHESES) -> list[Pose]:
        """In the photo camera's frame, the likeliest first."""
        reading = self._read(taps)
        return self.views.poses(reading.whole, reading.patches.fragment_logits.softmax(1), window, count)

    def heatmaps(self, taps: FeatureMaps) -> Array:
        """(K, side, side): each patch on the part votes for each keypoint, blurred by its own spread."""
        _, whole, patches = self._read(taps)
        votes, spreads = PATCH_CENTRES[:, None] + patches.offsets, patches.log_spreads.exp()
        places = torch.arange(-HEATMAP_MARGIN, GRID - 1 + HEATMAP_MARGIN, HEATMAP_STEP)
        bells = (
            (-(places - votes[..., None]).square() / (2 * spreads[..., None].square())).clamp(min=-30).exp()
        )
        across, down = (bells / spreads[..., None].square()).permute(2, 1, 0, 3)
        return ((down * whole[:, None].square()).mT @ across).numpy()

    def keypoints(self, taps: FeatureMaps, window: CropCamera, K: Array) -> Keypoints:
        """In the pixels of an ideal camera `K` at the photo's place; of one twin, for a symmetric part."""
        to_patches = np.array(
            [[HEATMAP_STEP, 0, -HEATMAP_MARGIN], [0, HEATMAP_STEP, -HEATMAP_MARGIN], [0, 0, 1]]
        )
        to_image = K @ window.aim.T @ np.linalg.inv(window.resized(GRID).K) @ to_patches
        return Keypoints.from_heatmaps(self.heatmaps(taps), to_image)

    def keypoints_around(self, extractor: Extractor, photo: Photo, pose: Pose, part: Part) -> Keypoints:
        """From a crop of its own, which frames the whole part as `pose` has it."""
        crop_camera = crop_camera_around(pose.apply(part.hull), aim_at(pose.t), extractor.size)
        return self.keypoints(
            extractor.feature_maps(photo.crop(crop_camera)[None]), crop_camera, photo.camera.K
        )


def save_trained(path: Path, head: Head, views: FragmentViews, refiner: FlowNet) -> None:
    groups: dict[str, Mapping[str, Tensor]] = {
        "head": half_weights(head),
        "views": vars(views),
        "refiner": half_weights(refiner),
    }
    tensors = {
        f"{group}.{name}": each.contiguous() for group in groups for name, each in groups[group].items()
    }
    about = {"kind": "trained", "version": FORMAT_VERSION, "design": head.design, "digest": _digest(tensors)}
    write_weights(path, tensors, about)


def read_trained(path: Path) -> Trained:
    tensors, about = read_weights(path, "a part", {"kind", "design", "digest"}, FORMAT_VERSION)
    key = about["digest"]
    if key != _digest(tensors):
        raise InputError(f"{path}: is damaged. Delete it, and train the part again.")

    def group(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): each for name, each in tensors.items() if name.startswith(prefix)}

    head = Head(**about["design"]).eval().requires_grad_(False)
    head.load_state_dict(group("head."))
    return Trained(
        key, head.to(placement()[0]), FragmentViews(**group("views.")), inference_network(group("refiner."))
    )


def _digest(tensors: Mapping[str, Tensor]) -> str:
    return digest({name: each.numpy() for name, each in tensors.items()})
