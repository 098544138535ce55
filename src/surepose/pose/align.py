"""The last, small correction: the model's edges are laid on the photo's, to a fraction of a pixel."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from surepose.geometry.crops import Photo, Window, aim_at, window_around
from surepose.geometry.mesh import Mesh
from surepose.geometry.pnp import fit_to_lines
from surepose.geometry.poses import Array, Pose, project
from surepose.pose.model_edges import Edges, contrast_across, edges_of
from surepose.pose.fit import Fit
from surepose.render.raster import draw

SIZES = (160, 320, 640)
PADDING = 1.2
EDGES_PER_PIXEL = 2.5  # of the window's side
MIN_EDGES = 12
REACHES = (2.5, 1.2, 0.7)  # how far an edge may be from its place in each round, in sharp pixels
FAINT = 5.0  # the contrast, of 255, at which an edge counts half
# A scan's edges are seldom where the real part's are. So edges count as far as the photo looks like the mesh.
LEAST_TRUST, UNLIKE, ALIKE = 0.01, 0.1, 0.5
# How many matches of the network the edges are worth at full trust: for the pose, and for its covariance.
PULL, CERTAINTY = 100.0, 10.0


def aligned(photo: Photo, mesh: Mesh, fit: Fit) -> Fit:
    """`fit` with its edges' agreement and clutter, and moved as far as they deserve trust."""
    view = _view(photo, mesh, fit, SIZES[0])
    if view is None:
        return replace(fit, agreement=0.0, inner_agreement=0.0)
    shown, inner = view.shown(view.fitted(fit, 1.0).pose), view.is_inner()
    inner_agreement = float((shown[inner].sum() + 1) / (inner.sum() + 4))  # a few edges prove little
    judged = replace(fit, agreement=float(shown.mean()), inner_agreement=inner_agreement, clutter=view.clutter())
    return view.fitted(judged, _trust(judged))


def sharpened(photo: Photo, mesh: Mesh, fit: Fit) -> Fit:
    """An aligned `fit`, aligned again in larger windows while the photo has the pixels for them."""
    for size in SIZES[1:]:
        if _window(mesh, fit.pose, size).K[0, 0] > 1.4 * photo.camera.K[0, 0]:
            break
        if view := _view(photo, mesh, fit, size):
            fit = view.fitted(fit, _trust(fit))
    return fit


def _trust(fit: Fit) -> float:
    return LEAST_TRUST ** float(np.interp(fit.agreement - fit.clutter, (UNLIKE, ALIKE), (1, 0)))


def _window(mesh: Mesh, pose: Pose, size: int) -> Window:
    return window_around(pose.apply(mesh.hull), aim_at(pose.t), size, PADDING)


@dataclass(frozen=True, eq=False)
class View:
    """A rendering's edges, and for each the peaks of contrast that the photo has across it."""

    window: Window
    crop: Array
    mask: Array
    edges: Edges
    pixel: float  # one sharp pixel, in the window's
    offsets: Array  # (N, K) along each edge's normal
    strengths: Array  # (N, K) in [0, 1), and 0 where there is no peak

    def nearest(self, pose: Pose, reach: float) -> tuple[Array, Array]:
        """The offset of each edge's likeliest peak under `pose`, in the window's frame, and its weight."""
        moved = project(pose.apply(self.edges.points), self.window.K) - self.edges.pixels
        misses = self.offsets - (moved * self.edges.normals).sum(1, keepdims=True).astype(np.float32)
        likelihoods = self.strengths * np.exp(-0.5 / (reach * self.pixel) ** 2 * misses**2)
        best = np.arange(len(misses)), likelihoods.argmax(1)
        return self.offsets[best], likelihoods[best]

    def fitted(self, fit: Fit, trust: float) -> Fit:
        K, edges, turn = self.window.K, self.edges, np.kron(np.eye(2), self.window.aim)
        held = np.linalg.inv(turn @ fit.covariance @ turn.T)
        pose, stiffness = self.window.from_camera @ fit.pose, held * len(edges.points) / (PULL * trust)
        for reach in REACHES:
            offsets, weights = self.nearest(pose, reach)
            across = ((edges.pixels - K[:2, 2]) * edges.normals).sum(1) + offsets
            lines = np.c_[edges.normals * K[0, 0], -across] * (2 / reach / self.pixel * weights**0.5)[:, None]
            pose, hessian = fit_to_lines(pose, edges.points, lines[:, None], stiffness)
        covariance = np.linalg.inv(held + (hessian - stiffness) * CERTAINTY * trust / len(edges.points))
        if not np.isfinite(covariance).all():
            return fit
        return replace(fit, pose=self.window.from_camera.inverse @ pose, covariance=turn.T @ covariance @ turn)

    def shown(self, pose: Pose) -> Array:
        """For each edge, how plainly the photo has it where `pose` puts it."""
        return self.nearest(self.window.from_camera @ pose, REACHES[-1])[1]

    def is_inner(self) -> Array:
        within = np.zeros(self.mask.shape, np.uint8)
        cv2.fillConvexPoly(within, cv2.convexHull(self.edges.all_pixels.copy()), [1])
        columns, rows = self.edges.pixels.astype(int).T
        return cv2.erode(within, np.ones((7, 7), np.uint8))[rows, columns] > 0

    def clutter(self) -> float:
        soft = cv2.GaussianBlur(self.crop, (0, 0), 0.7 * self.pixel)
        plain = self.mask.astype(np.uint8)
        plain[self.edges.all_pixels[:, 1], self.edges.all_pixels[:, 0]] = 0
        inside = cv2.erode(plain, np.ones((2 * int(2.5 * self.pixel) + 1,) * 2, np.uint8)) > 0
        slopes = cv2.Sobel(soft, -1, 1, 0) ** 2 + cv2.Sobel(soft, -1, 0, 1) ** 2
        squares = cv2.cvtColor(slopes, cv2.COLOR_RGB2GRAY)[inside] * (self.pixel / 4) ** 2
        edge_area = 3 * self.pixel * len(self.edges.all_pixels)
        return float((squares / (squares + (2 * FAINT) ** 2)).sum() / edge_area)


def _view(photo: Photo, mesh: Mesh, fit: Fit, size: int) -> View | None:
    if fit.pose.apply(mesh.hull)[:, 2].min() <= 0:
        return None
    window = _window(mesh, fit.pose, size)
    pose, focal = window.from_camera @ fit.pose, window.K[0, 0]
    surface = draw(mesh, pose, window.K, (size, size))
    edges = edges_of(surface, pose.t[2] / focal, round(EDGES_PER_PIXEL * size))
    if len(edges.points) < MIN_EDGES:
        return None
    pixel = max(1.0, float(0.8 * focal / photo.camera.K[0, 0]))
    crop, farthest = photo.crop(window).astype(np.float32), round(5 * REACHES[0])
    offsets = np.arange(-farthest - 3, farthest + 4, dtype=np.float32) * (pixel / 2)
    contrast = contrast_across(crop, edges, offsets, gap=2)
    before, at, after = contrast[:, :-2], contrast[:, 1:-1], contrast[:, 2:]
    is_peak = (at > before) & (at >= after)
    to_summit = is_peak * (before - after) / np.minimum(before - 2 * at + after, -1e-6) * (pixel / 4)
    strengths = is_peak * at**2 / (at**2 + FAINT**2)
    return View(window, crop, surface.mask, edges, pixel, offsets[3:-3] + to_summit, strengths)
