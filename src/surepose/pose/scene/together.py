"""The parts in one photo, estimated together: the sure ones show the table, and that helps the others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.crops import CropCamera, Photo, pose_filling_crop
from surepose.geometry.poses import Array, Pose, nearest_rotation, unit
from surepose.mesh.resting import resting_ups
from surepose.mesh.symmetries import distinct_rotations
from surepose.pose.presets import Preset
from surepose.pose.refinement.fit import HOPELESS, SURE, Fit
from surepose.pose.refinement.hypotheses import HypothesisRefiner
from surepose.pose.scene.claims import Claim, contested
from surepose.pose.scene.plane import Plane, shared_plane

SETTLED_FLOW_SCALE = -0.4  # a part that rests on the plane, and is this sure, gets no second attempt
REACH_DEG = 22.0  # between a template and the rest that it stands for
# In log odds: what a pose gains by resting on the plane, and what it loses for its height and for its tilt.
ON_PLANE, OFF_PLANE = 1.5, 1.5
SEARCHED = -0.5  # in log odds: a search offers more wrong poses than given boxes do
LEAST_SHARE_IN_PHOTO = 0.6  # of a find: too many things look like one end of a part
SURVIVORS = (3, 2, 1)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One box's result on its own, and what a second attempt starts from."""

    obj_id: int
    refiner: HypothesisRefiner
    fit: Fit
    crop_camera: CropCamera
    ranking: Array


def resolve_scene(
    attempts: Sequence[Attempt], preset: Preset, searched: bool, table: Collection[int] | None
) -> tuple[list[Fit], list[Fit]]:
    """Each attempt's fit as if its part were the only one, and with all the parts together.

    `table` names the parts that may show the table. With None, the parts do not affect each other at all.
    """

    def weighed(attempt: Attempt, fit: Fit) -> Attempt:
        return replace(attempt, fit=_as_find(attempt.refiner.photo, fit) if searched else fit)

    first, attempts = attempts, [weighed(each, each.fit) for each in attempts]
    alone = [each.fit for each in attempts]
    for obj_id in {each.obj_id for each in attempts}:
        own = [number for number, each in enumerate(attempts) if each.obj_id == obj_id]
        for number, fit in zip(own, _contested([attempts[number] for number in own])):
            alone[number] = fit
    if table is None:
        return alone, alone
    together = _contested(attempts) if len({each.obj_id for each in attempts}) > 1 else alone
    sure = [
        (each.refiner.part.mesh, fit)
        for each, fit in zip(attempts, together)
        if each.obj_id in table and fit.score >= SURE
    ]
    if plane := shared_plane(sure):
        together = _contested([weighed(each, _settled(plane, each, preset)) for each in first])
    return alone, together


def _as_find(photo: Photo, fit: Fit) -> Fit:
    share = photo.holds(photo.camera.pixels(fit.pose.apply(fit.points))).mean()
    prior = SEARCHED if share >= LEAST_SHARE_IN_PHOTO else HOPELESS
    return replace(fit, log_odds=fit.log_odds + prior, rival_log_odds=fit.rival_log_odds + prior)


def _contested(attempts: Sequence[Attempt]) -> list[Fit]:
    return contested([Claim(each.refiner.photo, each.refiner.part, each.fit) for each in attempts])


def _settled(plane: Plane, attempt: Attempt, preset: Preset) -> Fit:
    refiner, best, mesh = attempt.refiner, attempt.fit, attempt.refiner.part.mesh

    def off_plane(fit: Fit) -> Array:
        return plane.contact(mesh, fit).misfits.clip(0, 1)

    if preset.resting and (best.log_flow_scale > SETTLED_FLOW_SCALE or off_plane(best).max() == 1):
        fits = refiner.step(_resting_hypotheses(plane, attempt, preset.resting))
        fits = refiner.rounds(fits, SURVIVORS, lambda fit: plane.settled(mesh, fit, surely=True).pose)
        refiner.finalists(fits)
    # The first winner has been sharpened since it was judged.
    others = [fit for fit in refiner.judged if fit.log_odds != best.log_odds]
    finalists = [
        replace(
            fit, log_odds=fit.log_odds + ON_PLANE - OFF_PLANE * off_plane(fit).sum(), rival_log_odds=HOPELESS
        )
        for fit in (best, *others)
    ]
    winner = refiner.winner(finalists)
    return plane.settled(mesh, winner if winner.pose is best.pose else refiner.finished(winner))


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
