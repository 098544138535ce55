"""The parts in one photo, estimated together: the sure ones show the table, and that helps the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.crops import Window, fill_window
from surepose.geometry.poses import Array, Pose, nearest_rotation, unit
from surepose.geometry.resting import resting_ups
from surepose.pose.fit import Fit
from surepose.pose.plane import Plane, shared_plane
from surepose.pose.presets import Preset
from surepose.pose.propose import distinct_rotations
from surepose.pose.tournament import Tournament

SETTLED_DOUBT = -0.7  # a part that rests on the plane, and is this sure, gets no second attempt
REACH_DEG = 22.0  # between a template and the rest that it stands for
OFF_PLANE_PENALTY = 0.5  # in suspicion, for the height and for the tilt
SURVIVORS = (4, 3, 2)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One box's result on its own, and what a second attempt starts from."""

    tournament: Tournament
    fit: Fit
    window: Window
    ranking: Array
    is_found: bool = True


def settled_together(attempts: Sequence[Attempt], preset: Preset) -> list[Fit] | None:
    """None where the parts share no plane."""
    sure = [each for each in attempts if each.is_found and each.fit.score > 0.5]
    plane = shared_plane([(each.tournament.part.mesh, each.fit) for each in sure])
    return plane and [_settled(plane, each, preset) for each in attempts]


def _settled(plane: Plane, attempt: Attempt, preset: Preset) -> Fit:
    tournament, best, mesh = attempt.tournament, attempt.fit, attempt.tournament.part.mesh

    def off_plane(fit: Fit) -> Array:
        return plane.contact(mesh, fit).misfits.clip(0, 1)

    if preset.resting and (best.doubt > SETTLED_DOUBT or off_plane(best).max() == 1):
        fits = tournament.step(_resting_hypotheses(plane, attempt, preset.resting))
        fits = tournament.rounds(fits, SURVIVORS, lambda fit: plane.settled(mesh, fit, surely=True).pose)
        rivals = [best, *tournament.finalists(fits)]
        best = min(rivals, key=lambda fit: fit.suspicion + OFF_PLANE_PENALTY * off_plane(fit).sum())
        best = best if best is attempt.fit else tournament.finished(best)
    return plane.settled(mesh, best)


def _resting_hypotheses(plane: Plane, attempt: Attempt, count: int) -> list[Pose]:
    """The best templates that show the part nearly at rest, set down on the plane behind the box."""
    part, rotations = attempt.tournament.part, attempt.ranking.astype(float)
    ups = resting_ups(part.mesh) @ rotations.swapaxes(1, 2)
    near, rest = np.nonzero(ups @ plane.up > np.cos(np.radians(REACH_DEG)))
    if not len(near):
        return []
    axes = np.cross(unit(ups[near, rest]), plane.up)
    turns = Rotation.from_rotvec(unit(axes) * np.arcsin(np.linalg.norm(axes, axis=1, keepdims=True)))
    rotations = nearest_rotation(turns.as_matrix() @ rotations[near])
    hypotheses = []
    for R in rotations[distinct_rotations(rotations, part.symmetries, count)]:
        t = fill_window(R, part.mesh.hull, attempt.window).t
        onto_plane = (plane.origin @ plane.up - (part.mesh.hull @ (plane.up @ R)).min()) / (t @ plane.up)
        # A box may cover only the visible part, which makes the part seem farther than it is.
        hypotheses.append(Pose(R, t * np.clip(onto_plane, 0.7, 1.15)))
    return hypotheses
