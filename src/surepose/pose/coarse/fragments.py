"""From a head's surface fragments to poses: lay every template's fragments over them, then solve a PnP."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from surepose.features.extractor import GRID, PATCH_CENTRES
from surepose.geometry.crops import CropCamera, pose_filling_crop
from surepose.geometry.pnp import fit_pose
from surepose.geometry.poses import Array, Pose, angle_between, project
from surepose.mesh.symmetries import DISTINCT_DEG, Symmetries, distinct_rotations
from surepose.pose.coarse.head import FRAGMENTS, MASK_SIDE

MATCHES = 160
TOLERANCES = (4.0, 2.0, 1.0)  # in patches, from one round of a robust fit to the next
SCALES = (0.6, 3.0)  # of the part, against one that fills the box
FLOOR = 0.1 / FRAGMENTS  # no patch may rule a pose out alone
MASK_FLOOR = 0.03
FRAGMENT_WEIGHT = 0.5  # against the outline
NEAR_PATCHES = 2.0
LEAST_PATCHES = 6


@dataclass(frozen=True, eq=False)
class FragmentViews:
    """The fragments of a part's surface, and where each template shows them."""

    centres: Tensor  # (FRAGMENTS, 3)
    hull: Tensor  # (H, 3)
    rotations: Tensor  # (N, 3, 3)
    labels: Tensor  # (N, MASK_SIDE, MASK_SIDE) uint8: a fragment, or OFF
    places: Tensor  # (N, FRAGMENTS, 2) in patches
    shown: Tensor  # (N, FRAGMENTS) bool

    def poses(self, whole: Tensor, fragments: Tensor, crop_camera: CropCamera, count: int) -> list[Pose]:
        """The likeliest first, from each patch's chance to lie on the part, and then on each fragment."""
        crop_camera, chances = crop_camera.resized(GRID), whole[:, None] * fragments
        scales, shifts = self._laid_over(chances)
        likelihoods = self._likelihoods(log_chances(whole, fragments), scales, shifts).numpy()
        rotations, poses = self.rotations.double().numpy(), list[Pose]()
        order = np.argsort(-likelihoods, kind="stable")
        for best in order[distinct_rotations(rotations[order], Symmetries(), count)].tolist():
            laying = np.diag([scales[best].item()] * 2 + [1.0])
            laying[:2, 2] = shifts[best].numpy()
            framed = CropCamera(np.eye(3), np.linalg.inv(laying) @ crop_camera.K, GRID)
            start = pose_filling_crop(rotations[best], self.hull.double().numpy(), framed)
            solved = self._solved(start, (chances * self.shown[best]).double().numpy(), crop_camera.K)
            poses.append(crop_camera.from_camera.inverse @ solved)
        return poses

    def _laid_over(self, chances: Tensor) -> tuple[Tensor, Tensor]:
        """For each template, the scale and shift that bring its fragments to the patches that name them."""
        strengths, matches = chances.flatten().topk(MATCHES)
        seen, named = PATCH_CENTRES[matches // FRAGMENTS].T, matches % FRAGMENTS
        places = self.places[:, named].float().mT.contiguous()
        prior = weights = strengths.sqrt() * self.shown[:, named] + 1e-6
        for tolerance in TOLERANCES:
            weights = (weights / weights.sum(1, keepdim=True))[:, None]
            middle, seen_middle = (weights * places).sum(2), weights[:, 0] @ seen.T
            centred = places - middle[..., None]
            weighted = weights * centred
            # A patch's worth of belief that the box is right settles the scale where few matches do not.
            scales = ((weighted * seen).sum((1, 2)) + 1) / ((weighted * centred).sum((1, 2)) + 1)
            scales = scales.clamp(*SCALES)
            shifts = seen_middle - scales[:, None] * middle
            misses = (scales[:, None, None] * places + shifts[..., None] - seen).square().sum(1)
            weights = prior / (1 + misses / tolerance**2).square()
        return scales, shifts

    def _likelihoods(self, log_chances: Tensor, scales: Tensor, shifts: Tensor) -> Tensor:
        patches = (torch.arange(GRID) - shifts[..., None]) / scales[:, None, None]
        columns, rows = ((patches + 0.5) * MASK_SIDE / GRID).long().clamp(0, MASK_SIDE - 1).unbind(1)
        labels = self.labels.flatten(1).gather(
            1, (rows[:, :, None] * MASK_SIDE + columns[:, None]).flatten(1)
        )
        return log_chances.gather(1, labels.T.long()).sum(0)

    def _solved(self, start: Pose, chances: Array, K: Array) -> Pose:
        """PnP on each patch's model point, taken among the fragments that `start` puts near the patch."""
        centres, patches = self.centres.double().numpy(), PATCH_CENTRES.double().numpy()
        placed = project(start.apply(centres), K)
        chances = chances * np.exp(-cdist(patches, placed, "sqeuclidean") / (2 * NEAR_PATCHES**2))
        support = chances.sum(1)
        on = support > 0.05
        if on.sum() < LEAST_PATCHES:
            return start
        points = chances[on] @ centres / support[on, None]
        spread = np.tile(0.5 / np.sqrt(support[on, None]), 2)
        pose, _ = fit_pose(start, points, (patches[on] - K[:2, 2]) / K[0, 0], spread / K[0, 0])
        if not (angle_between(pose.R, start.R) < DISTINCT_DEG and pose.t[2] > 0):
            return start
        # Averaged points shrink, which brings the PnP too near by as much as the laying is too far.
        return Pose(pose.R, (pose.t + start.t) / 2)


def log_chances(whole: Tensor, fragments: Tensor) -> Tensor:
    """(patches, FRAGMENTS + 1) of each label, OFF last. Fragments count against an even chance."""
    on = (whole[:, None] + MASK_FLOOR).log() + FRAGMENT_WEIGHT * ((fragments + FLOOR) * FRAGMENTS).log()
    return torch.cat([on, (1 - whole[:, None] + MASK_FLOOR).log()], 1)
