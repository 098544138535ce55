"""The ways in which a part can rest on a plane."""

from functools import lru_cache

import numpy as np
from scipy.spatial import ConvexHull

from surepose.geometry.poses import Array, unit
from surepose.mesh.mesh import Mesh, farthest_points
from surepose.mesh.topology import area_vectors

HULL_POINTS = 500
BUMP_DEG = 12.0  # a part tips over smaller bumps, which are mostly a scan's noise
LEAST_RISE = 0.003  # of the diameter, when it is tilted that far: what rises less rolls
MOST_RESTS = 12


@lru_cache(256)
def resting_ups(mesh: Mesh) -> Array:
    """(n, 3): the model's direction that points up in each firm rest, the lowest first."""
    corners = mesh.vertices[mesh.faces]
    areas = np.linalg.norm(area_vectors(corners), axis=1)
    # An open mesh has no volume, so the centre is that of the surface.
    points = mesh.hull[farthest_points(mesh.hull, HULL_POINTS)] - areas @ corners.mean(1) / areas.sum()
    facets = ConvexHull(points, qhull_options="QJ").equations
    downs, heights = facets[:, :3], -facets[:, 3]
    around = np.where(downs @ downs.T > np.cos(np.radians(BUMP_DEG)), heights, np.inf)
    lowest = np.unique(around.argmin(1)[heights <= around.min(1)])
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = np.c_[np.cos(angles), np.sin(angles)] * np.tan(np.radians(BUMP_DEG))

    def rise(facet: int) -> float:
        sideways = np.linalg.svd(downs[None, facet])[2][1:]
        return (unit(downs[facet] + ring @ sideways) @ points.T).max(1).min() - heights[facet]

    firm = [
        facet for facet in lowest[np.argsort(heights[lowest])] if rise(facet) > LEAST_RISE * mesh.diameter
    ]
    return -downs[firm[:MOST_RESTS]]
