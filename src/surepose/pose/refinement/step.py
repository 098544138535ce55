"""Render and compare: draw a pose, find the flow to the photo, solve for a better pose."""

from collections.abc import Sequence

import numpy as np
import torch

from surepose.features.devices import placement
from surepose.geometry.crops import CropCamera, Photo, aim_at, crop_camera_around, is_in_front
from surepose.geometry.pnp import fit_pose
from surepose.geometry.poses import Array, Pose, turned_covariance
from surepose.mesh.mesh import Mesh
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.flownet import (
    CELLS,
    CROP,
    PADDING,
    STRIDE,
    FlowNet,
    network_input,
    shipped_network,
)
from surepose.render.raster import Surface, draw

MIN_MATCHES = 12


def refine_once(
    photo: Photo, mesh: Mesh, poses: Sequence[Pose], network: FlowNet | None = None
) -> list[Fit | None]:
    """One step from each pose of a mesh that is centred on its origin; None where nothing can be compared."""
    views = {index: view for index, pose in enumerate(poses) if (view := _view(photo, mesh, pose))}
    fits: list[Fit | None] = [None] * len(poses)
    if views:
        pairs = np.stack(
            [network_input(photo.crop(crop_camera), surface) for crop_camera, surface in views.values()]
        )
        inputs = torch.from_numpy(pairs).permute(0, 3, 1, 2).to(*placement())
        flows = (network or shipped_network())(inputs).permute(0, 2, 3, 1).cpu().numpy()
        for (index, view), flow in zip(views.items(), flows):
            fits[index] = _solve(poses[index], *view, flow)
    return fits


def _view(photo: Photo, mesh: Mesh, pose: Pose) -> tuple[CropCamera, Surface] | None:
    if not is_in_front(mesh.hull, pose):
        return None
    crop_camera = crop_camera_around(pose.apply(mesh.hull), aim_at(pose.t), CROP, PADDING)
    surface = draw(mesh, crop_camera.from_camera @ pose, crop_camera.K, (CROP, CROP))
    points = surface.points[::STRIDE, ::STRIDE][surface.mask[::STRIDE, ::STRIDE]]
    if len(points) < MIN_MATCHES:
        return None
    spread_over_object = points[:: len(points) // MIN_MATCHES]
    return (
        (crop_camera, surface)
        if photo.holds(photo.camera.pixels(pose.apply(spread_over_object))).any()
        else None
    )


def _solve(pose: Pose, crop_camera: CropCamera, surface: Surface, flow: Array) -> Fit | None:
    on = surface.mask[::STRIDE, ::STRIDE]
    points = surface.points[::STRIDE, ::STRIDE][on].astype(float)
    seen, log_spread = CELLS[on] + flow[on, :2], flow[on, 2:].astype(float)
    focal, centre, spread = crop_camera.K[0, 0], crop_camera.K[:2, 2], np.exp(log_spread)
    fitted, covariance = fit_pose(
        crop_camera.from_camera @ pose, points, (seen - centre) / focal, spread / focal
    )
    if not np.isfinite(covariance).all() or fitted.t[2] <= 0:
        return None
    back, log_flow_scale = crop_camera.from_camera.inverse, float(log_spread.mean())
    return Fit(
        back @ fitted,
        turned_covariance(covariance, back.R),
        log_flow_scale,
        crop_camera,
        points,
        seen,
        spread,
    )
