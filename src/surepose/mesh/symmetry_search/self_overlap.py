"""How well a mesh covers itself after a motion. Lengths are in diameters, from the surface's centroid."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose, unit
from surepose.mesh.mesh import Mesh
from surepose.mesh.surface import interpolate, spread_by_area, surface_colours
from surepose.mesh.symmetry_search.face_tree import FaceTree, Nearest
from surepose.mesh.topology import area_vectors, weld

EXACT_GAP = 3e-4
MAX_FACET_GAP = 2.5e-3  # allowed on top where facets stand for a curve; a disc of 32 facets needs 2.4e-3
EXACT_TILT_DEG = 40.0  # a hole's wall must land on a wall, however thin the sheet
EXACT_COLOUR = 0.08
COLOUR_SLIP = 4e-3  # how far a border between colours may move
NEAR_REACH = 0.05
NEAR_TILT_DEG = 60.0
AREA_PROBES = 20_000
MAX_FACE_PROBES = 200_000
QUICK_PROBES = 256


class Probes(NamedTuple):
    points: Array
    normals: Array
    colours: Array
    slack: Array

    def take(self, rows: Array | slice) -> "Probes":
        return Probes(*(values[rows] for values in self))


class SelfOverlap:
    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        corners = mesh.vertices[mesh.faces]
        crossed = area_vectors(corners)
        areas = np.linalg.norm(crossed, axis=1)
        self.centre = areas @ corners.mean(1) / areas.sum()
        self.vertices = mesh.vertices - self.centre
        self.size = _diameter(self.vertices)
        self.vertices /= self.size
        corners, self.normals = self.vertices[mesh.faces], unit(crossed)
        self.tree = FaceTree(corners, self.normals)

        # The exact second moments of the surface, so that they do not depend on how it is cut into triangles.
        terms = np.concatenate([corners, corners.sum(1, keepdims=True)], axis=1)
        weighted = terms * (areas / areas.sum() / 12)[:, None, None]
        self.moments = weighted.reshape(-1, 3).T @ terms.reshape(-1, 3)

        edges = corners[:, [1, 2, 0]] - corners
        self.slack = self._facet_gaps(edges)
        # Points by area find labels. A point on every face finds features too small for those to hit.
        rng = np.random.default_rng(0)
        heights = areas / self.size**2 / np.linalg.norm(edges, axis=2).max(1).clip(1e-30)
        solid = np.flatnonzero(heights > 1e-5)  # a sliver's normal is rounding error
        by_face = rng.permutation(solid)[:MAX_FACE_PROBES]
        self.by_area = self._probes(*spread_by_area(areas, AREA_PROBES, rng))
        self.by_face = self._probes(by_face, rng.dirichlet(np.full(3, 4.0), len(by_face)))
        self.mixed = self.sample(QUICK_PROBES)
        self._witnesses = self.mixed.take(slice(0))

    def sample(self, count: int) -> Probes:
        """Half by area and half by face, which favours details."""
        return _joined(self.by_area.take(slice(count // 2)), self.by_face.take(slice(count // 2)))

    def is_exact(self, R: Array, thorough: bool = True) -> bool:
        """Whether every probe lands on the same shape and colour. Those that once failed are tried first."""
        stages = [self._witnesses, self.mixed] + ([self.by_face, self.by_area] if thorough else [])
        for stage, probes in enumerate(stages):
            for start in range(0, len(probes.points), 4096):
                block = probes.take(slice(start, start + 4096))
                missed = np.flatnonzero(self.misses(R, block))
                if len(missed):
                    if stage:
                        self._witnesses = _joined(block.take(missed[:8]), self._witnesses.take(slice(56)))
                    return False
        return True

    def misses(self, R: Array, probes: Probes) -> Array:
        points, normals = probes.points @ R.T, probes.normals @ R.T
        found = self.tree.nearest(points, normals, EXACT_GAP + MAX_FACET_GAP, EXACT_TILT_DEG)
        allowed = EXACT_GAP + np.maximum(probes.slack, self.slack[found.faces])
        missed = (found.faces < 0) | (found.distances > allowed)
        if self.mesh.has_colour:
            doubtful = ~missed & (self._colour_gaps(probes, found) > EXACT_COLOUR)
            if doubtful.any():
                missed[doubtful] = ~self._is_colour_near(points[doubtful], probes.colours[doubtful])
        return missed

    def gaps(self, motion: Pose, probes: Probes, colour_weight: float = 0.0) -> Array:
        """Each moved probe's distance from the surface, up to NEAR_REACH, plus its weighted colour error."""
        found = self._land(motion, probes)
        if not (colour_weight and self.mesh.has_colour):
            return found.distances
        return found.distances + colour_weight * np.where(
            found.faces < 0, 1, self._colour_gaps(probes, found)
        )

    def aligned(self, motion: Pose, probes: Probes, steps: int = 8) -> Pose:
        """The nearby motion that fits the shape best, by robust point-to-plane steps."""
        for _ in range(steps):
            found = self._land(motion, probes)
            points, normals = motion.apply(probes.points), self.normals[found.faces]
            targets = interpolate(self.vertices, self.mesh.faces[found.faces], found.weights)
            scale = 2 * np.median(found.distances) + found.distances.mean() + 1e-6
            weights = (found.faces >= 0) / (1 + (found.distances / scale) ** 2)
            jacobian = np.c_[np.cross(points, normals), normals]
            weighted = jacobian.T * weights / len(points)
            errors = ((targets - points) * normals).sum(1)
            step = np.linalg.solve(weighted @ jacobian + 1e-4 * np.eye(6), weighted @ errors)
            motion = Pose(Rotation.from_rotvec(step[:3]).as_matrix(), step[3:]) @ motion
            if np.abs(step).max() < 1e-4:
                break
        return motion

    def in_mesh_frame(self, motion: Pose) -> Array:
        return Pose(motion.R, self.centre - motion.R @ self.centre + motion.t * self.size).matrix

    def _land(self, motion: Pose, probes: Probes) -> Nearest:
        return self.tree.nearest(
            motion.apply(probes.points), probes.normals @ motion.R.T, NEAR_REACH, NEAR_TILT_DEG
        )

    def _probes(self, faces: Array, weights: Array) -> Probes:
        points = interpolate(self.vertices, self.mesh.faces[faces], weights)
        return Probes(
            points, self.normals[faces], surface_colours(self.mesh, faces, weights), self.slack[faces]
        )

    def _facet_gaps(self, edges: Array) -> Array:
        """How far each face, or a neighbour whose outline it shares, may lie from the curve it stands for."""
        turned = self.mesh.normals[:, [1, 2, 0]] - self.mesh.normals
        sag = np.abs(np.einsum("fci,fci->fc", turned, edges)).max(1) / 8
        places = weld(self.vertices)[1][self.mesh.faces]
        at_vertex = np.zeros(places.max() + 1)
        np.maximum.at(at_vertex, places.ravel(), np.repeat(sag, 3))
        return np.minimum(2 * at_vertex[places].max(1), MAX_FACET_GAP)

    def _colour_gaps(self, probes: Probes, found: Nearest) -> Array:
        return np.abs(surface_colours(self.mesh, found.faces, found.weights) - probes.colours).max(1)

    def _is_colour_near(self, points: Array, colours: Array) -> Array:
        """Whether each colour lies within the range of those around its point."""
        offsets = COLOUR_SLIP * np.r_[np.zeros((1, 3)), np.eye(3), -np.eye(3)]
        around = (points[:, None] + offsets).reshape(-1, 3)
        found = self.tree.nearest(around, np.ones_like(around), NEAR_REACH, 180.0)
        seen = surface_colours(self.mesh, found.faces, found.weights).reshape(len(points), -1, 3)
        return ((colours > seen.min(1) - EXACT_COLOUR) & (colours < seen.max(1) + EXACT_COLOUR)).all(1)


def _joined(first: Probes, second: Probes) -> Probes:
    return Probes(*(np.concatenate(pair) for pair in zip(first, second)))


def _diameter(points: Array) -> float:
    """Within a few per cent, without the cost of a hull."""
    directions = unit(np.random.default_rng(0).normal(size=(48, 3)))
    ends = points[[pick(points @ direction) for direction in directions for pick in (np.argmin, np.argmax)]]
    return float(np.linalg.norm(ends[:, None] - ends, axis=2).max())
