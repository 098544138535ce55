"""Worst-case errors over a PURSE by the order-2 moment relaxation of Yang and Pavone, solved by Clarabel."""

import math

import clarabel
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose, nearest_rotation
from surepose.uncertainty.boxes import ROTATION, TRANSLATION, enclose, record
from surepose.uncertainty.branch_bound import worst_case
from surepose.uncertainty.checks import finite_array, rigid_pose
from surepose.uncertainty.cone_lp import allocate
from surepose.uncertainty.moments import linear_pose, monomials, products
from surepose.uncertainty.purse import Purse, WorstCase, relative_gap
from surepose.uncertainty.scene import Scene, make_scene

BALL_ROOM = 2.0  # the ball's radius over one that is proven to hold the set, so that it never sets a limit
FIT_TOLERANCE = 1e-3  # the relaxation's own worst pose is on the boundary, so it may round to just outside


def worst_case_sdp(
    purse: Purse, reference: Pose, point: ArrayLike = (0, 0, 0), max_iterations: int = 100
) -> WorstCase:
    """As `worst_case`, but in seconds, and with the same twin for every pose of a symmetric part.

    Gaps near zero certify that the relaxation is exact. A rough branch and bound goes first, to size the
    variables and the ball on t, and to recognise an empty or unbounded set.
    """
    reference, point = rigid_pose("reference", reference), finite_array("point", point, 3)
    twin = _best_twin(purse, reference)
    symmetry = Pose.from_matrix(purse.symmetries.transforms[twin])
    plain = Purse(purse.model_points, purse.K, purse.sets)
    rough = worst_case(plain, reference @ symmetry.inverse, symmetry.apply(point), gap=0.1)
    if rough.status != "ok":
        return rough

    scene = make_scene(purse, reference, point)
    relaxation = _Relaxation(scene, twin, rough)
    limits, reached = np.zeros(2), np.zeros(2)
    for goal in (ROTATION, TRANSLATION):
        solved = relaxation.maximise(goal, max_iterations)
        if solved is None:
            return WorstCase("solver_failed")
        limits[goal], moments = solved
        relaxation.record_pose(moments, reached)
    gaps = (relative_gap(limits[goal], reached[goal]) for goal in (ROTATION, TRANSLATION))
    return WorstCase("ok", math.degrees(limits[ROTATION]), float(limits[TRANSLATION]) * scene.unit_mm, *gaps)


def _best_twin(purse: Purse, reference: Pose) -> int:
    """The symmetry that brings the set nearest the reference. Any other would give valid, larger limits."""
    undone = reference.matrix @ np.linalg.inv(purse.symmetries.transforms)
    camera_points = purse.model_points @ undone[:, :3, :3].swapaxes(1, 2) + undone[:, None, :3, 3]
    return int(purse.sets.worst_level(camera_points, purse.K).argmin())


class _Relaxation:
    """The moment and localising matrices, as linear maps of the moments, in variables of about unit size."""

    def __init__(self, scene: Scene, twin: int, rough: WorstCase) -> None:
        self.scene = scene
        self.twin_rotation = Rotation.from_quat(scene.twins[twin])
        points, lever = self.twin_rotation.apply(scene.points), self.twin_rotation.apply(scene.levers[twin])
        self.u_scale = math.sin(math.radians(rough.rotation_deg) / 2)
        self.distance_scale = rough.translation_mm / scene.unit_mm
        t_centre = scene.target - lever
        t_radius = self.distance_scale + 2 * self.u_scale * float(np.linalg.norm(lever))
        box = np.empty(12)
        enclose(scene, allocate(scene.cones), box)
        t_limits = np.minimum(t_radius, np.abs(box[3:6] - t_centre) + box[9:])
        # Across the view the set is about as wide as its ellipses, often far less than can be proven here.
        set_width = np.linalg.norm(t_centre) / np.linalg.norm(scene.cones[:, :2], axis=(1, 2)).mean()
        across = 2 * set_width + np.linalg.norm(t_centre[:2])
        t_scales = np.minimum(t_limits, [across, across, np.inf])
        self.largest_moments = np.prod(np.r_[1, 1, 1, t_limits / t_scales] ** list(monomials(4)), axis=1)
        self.R, self.t = linear_pose(self.u_scale, t_centre, t_scales)
        self.linear_products, self.quadratic_products = products(1, self.u_scale), products(2, self.u_scale)

        one = np.eye(self.t.shape[1])[:1]
        self.offset = (lever @ self.R + self.t - np.outer(scene.target, one)) / self.distance_scale
        constraints = [
            self._squared(BALL_ROOM * t_radius * one) - self._squared(self.t - t_centre[:, None] * one)
        ]
        for model_point, cone in zip(points, scene.cones):
            rows = cone @ (model_point @ self.R + self.t)
            constraints.append(self._squared(rows[2:]) - self._squared(rows[:2]))
            constraints.append(self.linear_products.T @ np.kron(rows[2], one[0]))
        blocks = [self.quadratic_products, *map(self._localiser, constraints)]
        self.sizes = [math.isqrt(block.shape[0]) for block in blocks]
        self.matrices = sparse.vstack(
            [_packing(n) @ block for n, block in zip(self.sizes, blocks)], format="csc"
        )

    def maximise(self, goal: int, max_iterations: int) -> tuple[float, Array] | None:
        """The limit and the moments that reach it, or None if the solver gives up."""
        objective = np.zeros(len(monomials(4)))
        if goal == ROTATION:
            objective[[monomials(4)[tuple(powers)] for powers in 2 * np.eye(3, 6, dtype=int)]] = 1
        else:
            objective[: len(monomials(2))] = self._squared(self.offset)
        unknowns = len(objective) - 1  # the first moment is that of 1
        solution = clarabel.DefaultSolver(
            sparse.csc_matrix((unknowns, unknowns)),
            -objective[1:],
            sparse.csc_matrix(-self.matrices[:, 1:]),
            self.matrices[:, [0]].toarray().ravel(),
            [clarabel.PSDTriangleConeT(size) for size in self.sizes],
            _settings(max_iterations),
        ).solve()
        if solution.status not in (clarabel.SolverStatus.Solved, clarabel.SolverStatus.AlmostSolved):
            return None

        # Adding sums of squares times constraints can only raise the objective on the set. The dual makes
        # that sum nearly constant, and what is left over is bounded term by term.
        raised = objective + self.matrices.T @ self._nearest_semidefinite(np.array(solution.z))
        size = math.sqrt(max(raised[0] + np.abs(raised[1:]) @ self.largest_moments[1:], 0))
        limit = 2 * math.asin(min(size * self.u_scale, 1)) if goal == ROTATION else size * self.distance_scale
        return limit, np.r_[1, solution.x]

    def record_pose(self, moments: Array, reached: Array) -> None:
        """Raise `reached` to the errors of the moments' mean pose, if that is in the set."""
        first = moments[: self.t.shape[1]]
        rotation = Rotation.from_matrix(nearest_rotation(self.R @ first)) * self.twin_rotation
        widened = self.scene._replace(cones=self.scene.cones * [[1], [1], [1 + FIT_TOLERANCE]])
        record(widened, tuple(rotation.as_rotvec()), tuple(self.t @ first), reached)

    def _squared(self, rows: Array) -> Array:
        """The sum of the squares of polynomials of degree 1."""
        return self.linear_products.T @ (rows.T @ rows).ravel()

    def _localiser(self, constraint: Array) -> sparse.csr_array:
        unit_constraint = constraint[None] / np.linalg.norm(constraint)
        return sparse.csr_array(sparse.kron(self.linear_products, unit_constraint) @ self.quadratic_products)

    def _nearest_semidefinite(self, packed: Array) -> Array:
        blocks = np.split(packed, np.cumsum([n * (n + 1) // 2 for n in self.sizes])[:-1])
        for index, size in enumerate(self.sizes):
            packing = _packing(size)
            values, vectors = np.linalg.eigh((packing.T @ blocks[index]).reshape(size, size))
            blocks[index] = packing @ (vectors * np.maximum(values, 0) @ vectors.T).ravel()
        return np.concatenate(blocks)


def _packing(size: int) -> sparse.csr_array:
    """From a flattened symmetric matrix to Clarabel's triangle. Its transpose goes back."""
    rows, columns = np.tril_indices(size)
    weights = np.tile(np.where(rows == columns, 0.5, math.sqrt(0.5)), 2)
    places = np.tile(np.arange(len(rows)), 2), np.r_[rows * size + columns, columns * size + rows]
    return sparse.csr_array((weights, places), shape=(len(rows), size * size))


def _settings(max_iterations: int) -> "clarabel.DefaultSettings":
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_iter, settings.max_threads = max_iterations, 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-7
    # The problem is scaled already, and its blocks are dense.
    settings.equilibrate_enable = settings.chordal_decomposition_enable = False
    settings.static_regularization_constant = 1e-6
    return settings
