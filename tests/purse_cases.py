"""Made-up PURSEs, and a search for their worst poses that shares no code with the solvers."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Pose, angle_between, project, unit
from surepose.mesh.symmetries import Symmetries
from surepose.uncertainty import KeypointSets, Purse, ransag

K = np.array([[572.0, 0, 325], [0, 573, 242], [0, 0, 1]])
FLIP = Symmetries(np.diag([-1.0, -1, 1, 1])[None])
SPIN = Symmetries(axes=np.array([[[0, 0, 1.0], [0, 0, 0]]]))
SPIN_AND_FLIP = Symmetries(np.diag([1.0, -1, -1, 1])[None], SPIN.axes)


def turns_about_z(count):
    rotations = Rotation.from_rotvec(np.outer(np.arange(1, count), [0, 0, 2 * np.pi / count])).as_matrix()
    return Symmetries(np.array([Pose(R, np.zeros(3)).matrix for R in rotations]))


@dataclass
class Case:
    purse: Purse
    truth: Pose
    reference: Pose
    point: np.ndarray


def make_case(
    seed,
    pixels=8.0,
    *,
    count=9,
    extent=(80, 60, 50),
    origin=(0, 0, 0),
    point=(0, 0, 0),
    depth=900.0,
    aspect=1.5,
    reference_off=1.0,
    symmetries=None,
    camera=K,
):
    """Ellipses of about `pixels` radius that hold the true keypoints off their centres."""
    rng = np.random.default_rng(seed)
    spread = unit(rng.normal(size=(count, 3))) * extent
    R = Rotation.from_quat(rng.normal(size=4)).as_matrix()
    truth = Pose(R, np.r_[rng.uniform(-0.3, 0.3, 2), 1] * depth - R @ origin)
    radii = pixels * np.exp(0.3 * rng.normal(size=(count, 1))) * [1, 1 / aspect]
    axes = np.linalg.qr(rng.normal(size=(count, 2, 2)))[0] * radii[:, None]
    noise = axes @ (unit(rng.normal(size=(count, 2))) * rng.uniform(0, 0.6, (count, 1)))[..., None]
    centres = project(truth.apply(spread + origin), camera) + noise[..., 0]
    sets = KeypointSets(centres, np.linalg.inv(axes @ axes.swapaxes(1, 2)))
    off = reference_off * pixels * 0.003
    turned = Rotation.from_rotvec(off * rng.normal(size=3)).as_matrix() @ R
    middle = truth.apply(np.array(origin)) + off * 100 * rng.normal(size=3)
    reference = Pose(turned, middle - turned @ origin)
    return Case(Purse(spread + origin, camera, sets, symmetries), truth, reference, np.array(point, float))


def twin_errors(case, rotations, translations):
    """Degrees and mm, each (poses, twins)."""
    transforms = case.purse.symmetries.transforms
    wanted = case.reference.R @ transforms[:, :3, :3].swapaxes(1, 2)
    traces = rotations.reshape(-1, 9) @ wanted.reshape(-1, 9).T
    degrees = np.degrees(np.arccos(np.clip((traces - 1) / 2, -1, 1)))
    if len(transforms) == 1:
        degrees = angle_between(rotations, wanted)[:, None]
    places = transforms[:, :3, :3] @ case.point + transforms[:, :3, 3]
    offsets = places @ rotations.swapaxes(1, 2) + (translations - case.reference.apply(case.point))[:, None]
    return degrees, np.sqrt(np.einsum("ntx,ntx->nt", offsets, offsets))


def extreme_poses(case, rounds=150, size=48):
    """Poses of the set, evolved to its boundary: half for rotation error and half for translation error."""
    rng = np.random.default_rng(0)
    purse, centre = case.purse, case.purse.model_points.mean(0)
    samples = ransag(Purse(purse.model_points, purse.K, purse.sets), trials=300)
    # P3P misses some pieces of the set, such as a rod's mirrored tilt.
    ray = unit(case.truth.apply(centre))
    mirrored = (np.eye(3) - 2 * np.outer(ray, ray)) @ case.truth.R * (1 - 2 * np.eye(3))[:, None]
    nudges = Rotation.from_rotvec(0.05 * rng.normal(size=(100, 3))).as_matrix()
    random = Rotation.from_quat(rng.normal(size=(3000, 4))).as_matrix()
    anywhere = np.concatenate([random, *(nudges @ R for R in mirrored)])
    shifts = case.truth.apply(centre) - anywhere @ centre
    fitting = purse.fits(anywhere, shifts)
    rotations = np.concatenate([case.truth.R[None], samples.rotations, anywhere[fitting]])
    translations = np.concatenate([case.truth.t[None], samples.translations, shifts[fitting]])
    turns = Rotation.from_matrix(rotations @ case.truth.R.T).as_rotvec()
    states = np.c_[turns, rotations @ centre + translations][rng.integers(len(turns), size=2 * size)]
    goal = np.arange(2 * size) // size

    def poses(states):
        rotations = Rotation.from_rotvec(states[:, :3]).as_matrix() @ case.truth.R
        return rotations, states[:, 3:] - rotations @ centre

    def measure(states, goal):
        """Each state's error, then how far inside its set each keypoint is."""
        rotations, translations = poses(states)
        degrees, mm = twin_errors(case, rotations, translations)
        error = np.where(goal, mm[np.arange(len(mm)), degrees.argmin(1)], degrees.min(1))
        points = purse.model_points @ rotations.swapaxes(1, 2) + translations[:, None]
        return np.c_[error, 1 - np.sqrt(purse.sets.levels(project(points, purse.K)))]

    def errors(states):
        return np.where(purse.fits(*poses(states)), measure(states, goal)[:, 0], -np.inf)

    best = errors(states)
    for _ in range(rounds):
        first, second = goal * size + rng.integers(size, size=(2, 2 * size))
        leaders = goal * size + best.reshape(2, size).argmax(1)[goal]
        jitter = (
            rng.normal(size=states.shape) * [1, 1, 1, 50, 50, 500] * 10 ** rng.uniform(-6, -1, (2 * size, 1))
        )
        steps = states[first] - states[second] + 0.3 * (states[leaders] - states)
        tried = states + steps * rng.uniform(0, 0.8, (2 * size, 1)) ** 2 + jitter
        error = errors(tried)
        states[error > best], best = tried[error > best], np.maximum(best, error)
    assert np.isfinite(best).all()

    mirror_turns = Rotation.from_matrix(mirrored @ case.truth.R.T).as_rotvec()
    mirror_states = np.c_[mirror_turns, np.tile(case.truth.apply(centre), (3, 1))]
    polished = np.array(
        [
            polish(partial(measure, goal=which), start, states.std(0) + 1e-9)
            for which in (0, 1)
            for start in [states[np.argmax(best * (goal == which))], *states[:: size // 2], *mirror_states]
        ]
    )
    return poses(np.r_[states, polished[purse.fits(*poses(polished))]])


def polish(measure, start, scales):
    """Raise the first column of `measure` while the others stay just positive."""

    @cache
    def value_and_slopes(x):
        values = measure(start + (x + 1e-6 * np.eye(7, 6, -1)) * scales)
        return values[0], (values[1:] - values[0]).T / 1e-6

    size = value_and_slopes((0.0,) * 6)[0][0]
    inside = {
        "type": "ineq",
        "fun": lambda x: value_and_slopes(tuple(x))[0][1:] - 1e-4,
        "jac": lambda x: value_and_slopes(tuple(x))[1][1:],
    }
    found = minimize(
        lambda x: tuple(-part[0] / size for part in value_and_slopes(tuple(x))),
        np.zeros(6),
        jac=True,
        method="SLSQP",
        constraints=inside,
        options={"maxiter": 60},
    )
    return start + np.nan_to_num(found.x) * scales


def share_of_limits(case, poses, bound):
    """The largest share of the rotation and the translation limit that a pose uses with its best twin."""
    degrees, mm = twin_errors(case, *poses)
    shares = np.stack([degrees / bound.rotation_deg, mm / bound.translation_mm], -1)
    # Among the twins that meet both limits, the one nearest in rotation; failing that, the least bad.
    cost = np.where(shares.max(-1) <= 1, shares[..., 0], 1 + shares.max(-1))
    return shares[np.arange(len(shares)), cost.argmin(1)].max(0)
