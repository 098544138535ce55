"""The last, small correction: the model's edges are laid on the photo's, to a fraction of a pixel."""

from dataclasses import replace

import numpy as np

from surepose.geometry.crops import Photo
from surepose.geometry.pnp import fit_to_lines
from surepose.geometry.poses import turned_covariance
from surepose.mesh.mesh import Mesh
from surepose.pose.refinement.edge_view import EXACT, EdgeView, edge_view, side_in_photo
from surepose.pose.refinement.fit import Fit

SIZES = (160, 320, 640)
MOST_ZOOM = 1.4
REACHES = (2.5, 1.2, EXACT)  # how far an edge may be from its place in each round, in sharp pixels
# A scan's edges are seldom where the real part's are. So edges count as far as the photo looks like the mesh.
LEAST_TRUST, UNLIKE, ALIKE = 0.01, 0.1, 0.5
# How many of the network's matches the edges are worth at full trust: for the pose, and for its covariance.
PULL, CERTAINTY = 100.0, 10.0


def aligned(photo: Photo, mesh: Mesh, fit: Fit) -> Fit:
    """`fit` with its edges' agreement and clutter, and moved as far as they deserve trust."""
    if not (view := edge_view(photo, mesh, fit.pose, SIZES[0])):
        return fit
    trusting = _fitted(view, fit, 1.0)
    judged = replace(fit, agreement=float(view.shown(trusting.pose).mean()), clutter=view.clutter())
    if _trust(judged) == 1:
        return replace(judged, pose=trusting.pose, covariance=trusting.covariance)
    return _fitted(view, judged, _trust(judged))


def sharpened(photo: Photo, mesh: Mesh, fit: Fit) -> Fit:
    """An aligned `fit`, aligned again in larger crop cameras while the photo has the pixels for them."""
    for size in SIZES[1:] if _trust(fit) > LEAST_TRUST else SIZES[1:2]:  # a scan has no finer edges
        has_pixels = size <= MOST_ZOOM * side_in_photo(photo, mesh, fit.pose)
        if has_pixels and (view := edge_view(photo, mesh, fit.pose, size)):
            fit = _fitted(view, fit, _trust(fit))
    return fit


def _trust(fit: Fit) -> float:
    return LEAST_TRUST ** float(np.interp(fit.agreement - fit.clutter, (UNLIKE, ALIKE), (1, 0)))


def _fitted(view: EdgeView, fit: Fit, trust: float) -> Fit:
    crop_camera, points, normals = view.crop_camera, view.edges.points, view.edges.normals
    held = np.linalg.inv(turned_covariance(fit.covariance, crop_camera.aim))
    pose, stiffness = crop_camera.from_camera @ fit.pose, held * len(points) / (PULL * trust)
    for reach in REACHES:
        placed, slopes = pose.apply(points), normals * crop_camera.K[0, 0]
        gaps, weights = view.nearest(placed, reach)
        across = (placed[:, :2] * slopes).sum(1) / placed[:, 2] + gaps
        lines = np.c_[slopes, -across] * (2 / reach / view.pixel * weights**0.5)[:, None]
        pose, hessian = fit_to_lines(pose, points, lines[:, None], stiffness)
    covariance = np.linalg.inv(held + (hessian - stiffness) * CERTAINTY * trust / len(points))
    if not np.isfinite(covariance).all():
        return fit
    back = crop_camera.from_camera.inverse
    return replace(fit, pose=back @ pose, covariance=turned_covariance(covariance, back.R))
