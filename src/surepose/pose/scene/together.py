"""The parts in one photo, estimated together: the sure ones show the table, and that helps the others."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.crops import CropCamera, pose_filling_crop
from surepose.geometry.poses import Array, Pose, nearest_rotation, unit
from surepose.mesh.resting import resting_ups
from surepose.mesh.symmetries import distinct_rotations
from surepose.pose.presets import Preset
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.hypotheses import HypothesisRefiner
from surepose.pose.scene.plane import Plane, shared_plane
from surepose.pose.verification.found import evidence, found_among, is_outdone

SETTLED_FLOW_SCALE = -0.4  # a part that rests on the plane, and is this sure, gets no second attempt
REACH_DEG = 22.0  # between a template and the rest that it stands for
OFF_PLANE_PENALTY = 0.5  # in suspicion, for the height and for the tilt
SURVIVORS = (3, 2, 1)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One box's result on its own, and what a second attempt starts from."""

    obj_id: int
    refiner: HypothesisRefiner
    fit: Fit
    crop_camera: CropCamera
    ranking: Array
    is_found: bool = True

    @cached_property
    def evidence(self) -> float:
        return evidence(self.refiner.photo, self.refiner.part, self.fit)

    @cached_property
    def as_guess(self) -> "Attempt":
        """Always the same object, so that two choices of attempts can be compared."""
        return replace(self, is_found=False)


def confirmed(attempts: dict[int, Attempt], rivals: Iterable[Attempt] = ()) -> dict[int, Attempt]:
    """Of a search's attempts, each part's finds or else its best guess.

    A part is not found where one of the found `rivals` fits far better, as a plate on a block's side.
    """
    finds = [each for each in rivals if each.is_found]
    chosen: dict[int, Attempt] = {}
    for obj_id in dict.fromkeys(each.obj_id for each in attempts.values()):
        own = [number for number, each in attempts.items() if each.obj_id == obj_id]
        others = [each.fit for each in finds if each.obj_id != obj_id]
        free = [number for number in own if not is_outdone(attempts[number].fit, others)]
        found = found_among([attempts[n].fit for n in free], [attempts[n].evidence for n in free])
        guess = min(free or own, key=lambda number: attempts[number].fit.suspicion)
        chosen |= {free[index]: attempts[free[index]] for index in found} or {guess: attempts[guess].as_guess}
    return chosen


def settled_together(attempts: dict[int, Attempt], preset: Preset) -> dict[int, Attempt]:
    """Unchanged where the parts share no plane."""
    sure = [each for each in attempts.values() if each.is_found and each.fit.score > 0.5]
    if not (plane := shared_plane([(each.refiner.part.mesh, each.fit) for each in sure])):
        return attempts
    return {number: replace(each, fit=_settled(plane, each, preset)) for number, each in attempts.items()}


def _settled(plane: Plane, attempt: Attempt, preset: Preset) -> Fit:
    refiner, best, mesh = attempt.refiner, attempt.fit, attempt.refiner.part.mesh

    def off_plane(fit: Fit) -> Array:
        return plane.contact(mesh, fit).misfits.clip(0, 1)

    if preset.resting and (best.log_flow_scale > SETTLED_FLOW_SCALE or off_plane(best).max() == 1):
        fits = refiner.step(_resting_hypotheses(plane, attempt, preset.resting))
        fits = refiner.rounds(fits, SURVIVORS, lambda fit: plane.settled(mesh, fit, surely=True).pose)
        rivals = [best, *refiner.finalists(fits)]
        best = min(rivals, key=lambda fit: fit.suspicion + OFF_PLANE_PENALTY * off_plane(fit).sum())
        best = best if best is attempt.fit else refiner.finished(best)
    return plane.settled(mesh, best)


def _resting_hypotheses(plane: Plane, attempt: Attempt, count: int) -> list[Pose]:
    """The best templates that show the part nearly at rest, set down on the plane behind the box."""
    part, rotations = attempt.refiner.part, attempt.ranking.astype(float)
    ups = resting_ups(part.mesh) @ rotations.swapaxes(1, 2)
    near, rest = np.nonzero(ups @ plane.up > np.cos(np.radians(REACH_DEG)))
    if not len(near):
        return []
    axes = np.cross(unit(ups[near, rest]), plane.up)
    turns = Rotation.from_rotvec(unit(axes) * np.arcsin(np.linalg.norm(axes, axis=1, keepdims=True)))
    rotations = nearest_rotation(turns.as_matrix() @ rotations[near])
    hypotheses = []
    for R in rotations[distinct_rotations(rotations, part.symmetries, count)]:
        t = pose_filling_crop(R, part.mesh.hull, attempt.crop_camera).t
        onto_plane = (plane.origin @ plane.up - (part.mesh.hull @ (plane.up @ R)).min()) / (t @ plane.up)
        # A box may cover only the visible part, which makes the part seem farther than it is.
        hypotheses.append(Pose(R, t * np.clip(onto_plane, 0.7, 1.15)))
    return hypotheses
