"""Everything that is measured of a fit to judge it. None of it depends on the backbone."""

import numpy as np
from scipy.spatial import KDTree

from surepose.geometry.crops import Photo
from surepose.geometry.poses import project
from surepose.mesh.part import Part
from surepose.pose.refinement.fit import Fit
from surepose.pose.verification.comparison import Comparison, compared, quantile, shrunk_mean
from surepose.pose.verification.edge_cues import edge_cues
from surepose.pose.verification.region_cues import region_cues
from surepose.pose.verification.surface_cues import colour_cues, likeness_cues, shading_cues, surplus_cues


def measure_cues(photo: Photo, part: Part, fit: Fit) -> dict[str, float] | None:
    """By name, for an aligned fit; None where the photo and the mesh cannot be compared."""
    if not (pair := compared(photo, part.low_poly, fit.pose)):
        return None
    shading, misfit = shading_cues(pair)
    return {
        "zoom": np.log(pair.view.pixel),
        "size": np.log(pair.size),
        "share in photo": photo.holds(photo.camera.pixels(fit.pose.apply(fit.points))).mean(),
        "agreement": fit.agreement,
        "clutter": np.log(fit.clutter + 0.05),
        **_flow_cues(pair, fit),
        **edge_cues(pair, misfit),
        **shading,
        **likeness_cues(pair),
        **region_cues(pair),
        **surplus_cues(pair),
        **colour_cues(pair, part.mesh.has_colour),
    }


def _flow_cues(pair: Comparison, fit: Fit) -> dict[str, float]:
    """How sure the refiner is of its matches, and whether they agree on one rigid pose."""
    scales = np.log(fit.spread).mean(1)
    placed = project(fit.pose.apply(fit.points), fit.crop_camera.K @ fit.crop_camera.aim)
    misses = np.linalg.norm(placed - fit.seen, axis=1)
    turns = np.sqrt(np.abs(np.linalg.eigvalsh(fit.covariance[:3, :3]))) + 1e-9
    camera, edges = pair.view.crop_camera, pair.view.edges
    places = project(fit.pose.apply(fit.points), camera.K @ camera.aim)
    at_edges = scales[KDTree(places).query(edges.places)[1]]
    sure = at_edges <= quantile(at_edges, 0.4)
    return {
        "shown where sure": shrunk_mean(pair.shown[sure]),
        "shown where unsure": shrunk_mean(pair.shown[~sure]),
        "flow scale where missing": (at_edges * (1.05 - pair.shown)).sum() / (1.05 - pair.shown).sum(),
        "log flow scale": fit.log_flow_scale,
        "low flow scale": quantile(scales, 0.1),
        "middle flow scale": quantile(scales, 0.5),
        "high flow scale": quantile(scales, 0.9),
        "flow miss": np.log(0.05 + quantile(misses, 0.5)),
        "large flow miss": np.log(0.05 + quantile(misses, 0.9)),
        "loosest turn": np.log(turns[2]),
        "tightest turn": np.log(turns[0]),
    }
