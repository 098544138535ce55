"""Where the part lies on the board, from all photos of one placement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from surepose.geometry.board import Board
from surepose.geometry.crops import Box, Photo, box_around
from surepose.geometry.poses import Array, Pose, unit
from surepose.labelling.moved import moved_mm
from surepose.mesh.mesh import farthest_points
from surepose.mesh.part import Part
from surepose.pose.multiview.joint import JointFit, joint_fits, joint_step
from surepose.pose.multiview.joint_edges import Alignment, aligned
from surepose.pose.multiview.view import View
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.hypotheses import HypothesisRefiner

MIN_PHOTOS = 6
MIN_SPAN_DEG = 60.0
SEARCHED_PHOTOS = 6
SECTORS = 6
IN_ONE_PLACE = "show the part in one place", "If it was moved, give each placement its own folder."
Guess = Callable[[Photo, Box | None], list[Fit]]


class NoPlacement(Exception):
    """Why these photos give no labels."""


@dataclass(frozen=True, eq=False)
class Placement:
    pose: Pose  # from the part's centred frame to the board's
    size: float  # of the part, over that of its mesh
    errors: Array  # standard errors of the rotation in degrees, the translation in mm, and the size
    moved: dict[int, float]  # by the view's index, how far from `pose` the part is there, in mm


def place(views: Sequence[View], part: Part, board: Board, guess: Guess) -> Placement:
    _check_enough(views, board, "show enough of the board", "Take more.")
    joint = _settled(views, part, _first_fit(views, part, board, guess))
    moved = _moved(views, part, joint)
    if moved:  # they have pulled at the pose, so everything is judged again without them
        _check_enough(_without(views, moved), board, *IN_ONE_PLACE)
        joint = _settled(_without(views, moved), part, joint)
        moved = _moved(views, part, joint)
    kept = _without(views, moved)
    _check_enough(kept, board, *IN_ONE_PLACE)
    joint = _settled(kept, part, joint)
    if joint.agreeing < len(kept) / 3:
        raise NoPlacement(
            f"only {joint.agreeing} of its {len(kept)} photos agree on the part's pose. "
            "Check the mesh and its units, and give each placement its own folder."
        )
    # The views share the refiner's errors, so all of them together are trusted no more than one.
    found = aligned(kept, part, joint.pose, len(kept) * joint.covariance, joint.size)
    return Placement(found.pose, found.size, _standard_errors(kept, found), moved)


def _standard_errors(views: Sequence[View], found: Alignment) -> Array:
    """By a jackknife over sectors, since neighbouring views make the same mistakes."""
    places = np.array([view.camera_pose.t - found.pose.t for view in views])
    without = [
        np.linalg.solve(found.information - found.hessians[sector].sum(0), found.gradients[sector].sum(0))
        for sector in np.array_split(np.argsort(np.arctan2(places[:, 1], places[:, 0])), SECTORS)
    ]
    variances = (SECTORS - 1) * np.var(without, axis=0)
    return np.sqrt([np.degrees(1) ** 2 * variances[:3].sum(), variances[3:6].sum(), variances[6]])


def _without(views: Sequence[View], moved: dict[int, float]) -> list[View]:
    return [view for index, view in enumerate(views) if index not in moved]


def _directions(views: Sequence[View], board: Board) -> Array:
    return unit(np.array([view.camera_pose.t - board.middle for view in views]))


def _check_enough(views: Sequence[View], board: Board, what: str, mend: str) -> None:
    if len(views) < MIN_PHOTOS:
        raise NoPlacement(f"{len(views)} of its photos {what}, but {MIN_PHOTOS} are needed. {mend}")
    directions = _directions(views, board)
    if (span := np.degrees(np.arccos((directions @ directions.T).min().clip(-1, 1)))) < MIN_SPAN_DEG:
        raise NoPlacement(f"its photos are at most {span:.0f} degrees apart. Take them from all around.")


def _first_fit(views: Sequence[View], part: Part, board: Board, guess: Guess) -> JointFit:
    """From a few photos that are far apart. A box around the board's middle is tried before a search."""
    few = [views[index] for index in farthest_points(_directions(views, board), SEARCHED_PHOTOS)]
    radius = part.mesh.diameter / 2
    ball = board.middle + radius * (0.7 * np.r_[np.eye(3), -np.eye(3)] + [0, 0, -0.4])
    boxes = [box_around(view.photo.camera.pixels(view.camera_pose.inverse.apply(ball))) for view in few]
    joints: list[JointFit] = []
    for given in (boxes, [None] * len(few)):
        fits = [(fit, view) for view, box in zip(few, given) for fit in guess(view.photo, box)]
        found = [
            [fit.pose for fit, own in fits if own is view and _is_on(board, view, fit, radius)]
            for view in few
        ]
        joints = sorted(
            [*joints, *joint_fits(few, part, found)], key=lambda each: (-each.agreeing, each.log_flow_scale)
        )
        if joints and joints[0].agreeing == len(few):
            break
    if not joints or joints[0].agreeing < 2:
        raise NoPlacement("the part was not found on the board. Check the mesh and its units.")
    return joints[0]


def _is_on(board: Board, view: View, fit: Fit, radius: float) -> bool:
    off = view.camera_pose.apply(fit.pose.t) - board.middle
    return bool((np.abs(off) < board.middle + 3 * radius).all())


def _settled(views: Sequence[View], part: Part, joint: JointFit) -> JointFit:
    for _ in range(3):
        if not (better := joint_step(views, part, joint.pose, joint.size)):
            raise NoPlacement("the part is outside its photos. Keep it in the middle of each.")
        joint = better
    return joint


def _moved(views: Sequence[View], part: Part, joint: JointFit) -> dict[int, float]:
    distances = {}
    for index, view in enumerate(views):
        label = view.sees(joint.pose, joint.size)
        suggested = [label]
        for _ in range(3):
            suggested = [fit.pose for fit in HypothesisRefiner(view.photo, part).step(suggested)]
        if distance := moved_mm(view.photo, part, label, suggested):
            distances[index] = distance
    return distances
