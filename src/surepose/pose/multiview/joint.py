"""One pose from several photos of a still part, taken from known places."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose, turned_covariance, unit
from surepose.mesh.part import Part
from surepose.pose.multiview.joint_edges import aligned
from surepose.pose.multiview.view import View
from surepose.pose.refinement.fit import HOPELESS, Fit, probability
from surepose.pose.refinement.hypotheses import CONTENDING, HypothesisRefiner
from surepose.pose.refinement.step import refine_once
from surepose.uncertainty.observation import Observation
from surepose.uncertainty.pose_bound import expected_covariance

STEPS = 3
MOST_STARTS = 4
SAME_PLACE = 0.3  # of the diameter
SURE_FLOW_SCALE = 0.5
UNSEEN_FLOW_SCALE = 2.0
OUTLIER = 3.0  # in expected errors: a view this far from the others has half its weight
MANY_VIEWS = 5
LEAST_LOG_ODDS = -6.0  # that one view counts for: the part may be hidden in it
AGREEMENT = 0.05  # of the diameter, across the line of sight


@dataclass(frozen=True, eq=False)
class JointFit:
    pose: Pose  # from the part's centred frame to the world's
    covariance: Array  # (6, 6) of a rotation vector and t in the world's frame, up to a factor
    fits: list[Fit | None]  # each view's own last step
    agreeing: int  # how many views are sure of the part, and put it where `pose` does
    size: float = 1.0  # of the part, over that of its mesh
    rival_log_odds: float = HOPELESS

    @property
    def log_flow_scale(self) -> float:
        return float(np.mean([fit.log_flow_scale if fit else UNSEEN_FLOW_SCALE for fit in self.fits]))

    @property
    def log_odds(self) -> float:
        """The views' mean, not their sum: they share their mistakes."""
        return float(np.mean([max(fit.log_odds if fit else HOPELESS, LEAST_LOG_ODDS) for fit in self.fits]))

    def observed(self, views: Sequence[View]) -> Observation:
        """In the first view's frame, whose line of sight is the one that limits speak of."""
        to_first = views[0].camera_pose.inverse
        score = probability(self.log_odds, self.rival_log_odds)
        covariance, K = turned_covariance(self.covariance, to_first.R), views[0].photo.camera.K
        return Observation(to_first @ self.pose, score, covariance, self.log_flow_scale, K, views=len(views))


def joint_fits(views: Sequence[View], part: Part, found: Sequence[Sequence[Pose]]) -> list[JointFit]:
    """Each copy on which two views agree, the surest first; failing that, the best guess.

    `found` has each view's own poses, in its camera's frame.
    """
    waiting = [(index, views[index].camera_pose @ pose) for index, own in enumerate(found) for pose in own]
    results: list[JointFit] = []
    while waiting:
        joint = best_joint_fit(views, part, _starts(views, part, waiting))
        waiting = waiting[1:]
        if joint:
            results.append(joint)
        if joint and joint.agreeing > 1:
            waiting = [(i, pose) for i, pose in waiting if not _is_at(views[i], part, pose.t, joint.pose.t)]
    kept: list[JointFit] = []
    for joint in sorted(results, key=lambda joint: (joint.agreeing < 2, joint.log_flow_scale)):
        apart = min((np.linalg.norm(joint.pose.t - other.pose.t) for other in kept), default=np.inf)
        if not kept or (joint.agreeing > 1 and apart > AGREEMENT * part.mesh.diameter):
            kept.append(joint)
    return [_on_edges(views, part, _verified(views, part, joint)) for joint in kept]


def _verified(views: Sequence[View], part: Part, joint: JointFit) -> JointFit:
    """The likeliest of `joint` and its flips, with each view's fit aligned and judged."""

    def judged(each: JointFit) -> JointFit:
        refiners = (HypothesisRefiner(view.photo, part) for view in views)
        return replace(
            each, fits=[fit and refiner.verified(fit) for refiner, fit in zip(refiners, each.fits)]
        )

    flips = (joint_step(views, part, joint.pose @ Pose.from_matrix(flip)) for flip in part.near_symmetries)
    close = [each for each in flips if each and each.log_flow_scale < joint.log_flow_scale + CONTENDING]
    best, *others = sorted(map(judged, [joint, *close]), key=lambda each: -each.log_odds)
    # One view that shows where two poses differ is enough to tell them apart.
    leads = [len(views) * (best.log_odds - each.log_odds) for each in others]
    return replace(best, rival_log_odds=best.log_odds - min(leads)) if leads else best


def _on_edges(views: Sequence[View], part: Part, joint: JointFit) -> JointFit:
    # Edges lock on only from within a few pixels, and each view's own correction brings the start that near.
    found = aligned(views, part, fused(views, part, joint.fits, joint.pose).pose, joint.covariance)
    # Views that pull against each other have wrong camera poses or edges, and the result is less sure.
    pulls, alone = found.gradients[:, :6], found.hessians[:, :6, :6] + np.linalg.inv(joint.covariance)
    strain = np.einsum("ni,nij,nj", pulls, np.linalg.inv(alone), pulls) / (6 * len(views) - 6)
    return replace(joint, pose=found.pose, covariance=(1 + strain) * np.linalg.inv(found.information[:6, :6]))


def _is_at(view: View, part: Part, found: Array, place: Array) -> bool:
    """One view is sure of the direction, but hardly of the distance."""
    off, reach = place - found, SAME_PLACE * part.mesh.diameter
    sight = found - view.camera_pose.t
    return bool(
        np.linalg.norm(np.cross(off, unit(sight))) < reach / 2
        and abs(off @ unit(sight)) < reach + 0.15 * np.linalg.norm(sight)
    )


def _starts(views: Sequence[View], part: Part, found: list[tuple[int, Pose]]) -> list[Pose]:
    """The first pose and those of other views whose rays cross its own, each moved to that crossing."""

    def crossing(members: list[tuple[int, Pose]]) -> Array:
        sights = unit(np.array([pose.t - views[index].camera_pose.t for index, pose in members]))
        # A little of each view's own distance keeps parallel rays from meeting at infinity.
        across = np.eye(3) - 0.99 * sights[:, :, None] * sights[:, None]
        places = np.array([pose.t for _, pose in members])
        return np.linalg.solve(across.sum(0), np.einsum("nij,nj->i", across, places))

    members = found[:1]
    for candidate in found[1:]:
        together = [*members, candidate]
        place = crossing(together)
        if candidate[0] not in dict(members) and all(_is_at(views[i], part, p.t, place) for i, p in together):
            members = together
    return [Pose(pose.R, crossing(members)) for _, pose in members[:MOST_STARTS]]


def best_joint_fit(views: Sequence[View], part: Part, starts: Sequence[Pose]) -> JointFit | None:
    """The least doubtful of `starts`, or of its flips, refined."""

    def best(poses: Sequence[Pose]) -> JointFit | None:
        stepped = (joint_step(views, part, pose) for pose in poses)
        return min(filter(None, stepped), key=lambda joint: joint.log_flow_scale, default=None)

    joint = best(starts)
    for number in range(STEPS):
        if joint:
            flips = [] if number else [joint.pose @ Pose.from_matrix(flip) for flip in part.near_symmetries]
            joint = best([joint.pose, *flips]) or joint
    return joint


def joint_step(views: Sequence[View], part: Part, pose: Pose, size: float | None = None) -> JointFit | None:
    """Compare `pose` with every photo, and solve for a better one. A `size` is solved for as well."""
    fits = [refine_once(view.photo, part.mesh, [view.sees(pose, size or 1)])[0] for view in views]
    return fused(views, part, fits, pose, size) if any(fits) else None


def fused(
    views: Sequence[View], part: Part, fits: list[Fit | None], start: Pose, size: float | None = None
) -> JointFit:
    """Robust least squares over the views' own steps from `start`, each weighed by its expected error."""
    seen = [(view.camera_pose, fit) for view, fit in zip(views, fits) if fit]
    rays = np.array([camera.R @ fit.pose.t for camera, fit in seen])
    turns = Rotation.from_matrix([camera.R @ fit.pose.R @ start.R.T for camera, fit in seen]).as_rotvec()
    offsets = np.c_[turns, [camera.t - start.t for camera, _ in seen] + (size or 1) * rays]
    covariances = [
        turned_covariance(expected_covariance(f.pose, f.covariance, f.log_flow_scale), camera.R)
        for camera, f in seen
    ]
    informations = np.linalg.inv(covariances)
    jacobians = np.tile(np.eye(6, 7 if size else 6), (len(seen), 1, 1))
    jacobians[:, 3:, 6:] = -rays[..., None]
    weights = np.ones(len(seen))
    for _ in range(6):
        weighted = weights[:, None, None] * jacobians.swapaxes(1, 2) @ informations
        hessian = (weighted @ jacobians).sum(0)
        hessian[6:, 6:] += 1  # one direction of view says nothing of the size
        change = np.linalg.solve(hessian, np.einsum("nij,nj->i", weighted, offsets))
        left = offsets - jacobians @ change
        misfits = np.einsum("ni,nij,nj->n", left, informations, left)
        # Many views show for themselves how well they can agree.
        usual = min(1.0, np.median(misfits) / 3 + 1e-9) if len(seen) >= MANY_VIEWS else 1.0
        weights = 1 / (1 + misfits / (usual * OUTLIER**2))
    near = np.linalg.norm(np.cross(left[:, 3:], unit(rays)), axis=1) < AGREEMENT * part.mesh.diameter
    return JointFit(
        Pose(Rotation.from_rotvec(change[:3]).as_matrix() @ start.R, start.t + change[3:6]),
        np.linalg.inv(hessian)[:6, :6],
        fits,
        sum(bool(close) and fit.log_flow_scale < SURE_FLOW_SCALE for close, (_, fit) in zip(near, seen)),
        size + float(change[6]) if size else 1.0,
    )
