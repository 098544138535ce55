"""Whether the photo shows each edge of the mesh: the outline, and every hole, crease and boss within it."""

import cv2
import numpy as np

from surepose.geometry.poses import Array
from surepose.pose.verification.comparison import Comparison, quantile, sampled, shrunk_mean

ASIDE = 4.0  # in sharp pixels: edges that far from the mesh's are there by chance
ON_OUTLINE = 2.0


def edge_cues(pair: Comparison, misfit: Array) -> dict[str, float]:
    """`misfit` is, for each pixel, how unlike the part's surface it is. What hides an edge is unlike it."""
    edges, shown, pixel = pair.view.edges, pair.shown, pair.view.pixel
    columns, rows = edges.pixels.astype(int).T
    outer = pair.outline_distance[rows, columns] <= ON_OUTLINE
    exact, chance = pair.shown_at(0, 0.5), (pair.shown_at(-ASIDE) + pair.shown_at(ASIDE)) / 2
    beyond = edges.places + 1.5 * edges.normals
    depths = pair.view.surface.depth
    is_step = (
        np.abs(sampled(depths, beyond) - depths[rows, columns])
        > 6 * depths.max() / pair.view.crop_camera.K[0, 0]
    )
    in_view = 1 - sampled(cv2.blur(misfit, (int(5 * pixel),) * 2), edges.places - 2 * pixel * edges.normals)
    length = len(edges.all_pixels) / len(shown) / pixel  # that each sampled edge stands for
    cues = {
        "edge length": np.log(length * len(shown)),
        "inner share": 1 - outer.mean(),
        "thickness": np.log(pair.mask.sum() / pixel**2 / (length * outer.sum() + 1) + 0.1),
        "outline contrast": np.log(1 + quantile(sampled(pair.contrast, edges.places[outer]), 0.5)),
        "faint outline contrast": np.log(1 + quantile(sampled(pair.contrast, edges.places[outer]), 0.15)),
        "inner steps shown": shrunk_mean(shown[~outer & is_step]),
        "creases shown": shrunk_mean(shown[~outer & ~is_step]),
        "weakest motion": _weakest_motion(edges.places, edges.normals, shown),
        "overrun": _overrun(pair, outer),
    }
    for name, chosen in ("outline", outer), ("inner", ~outer):
        cues[f"{name} shown"] = shrunk_mean(shown[chosen])
        cues[f"{name} exact"] = shrunk_mean(exact[chosen])
        cues[f"{name} by chance"] = shrunk_mean(chance[chosen], 0.2)
        cues[f"{name} missing in view"] = shrunk_mean((in_view * (1 - shown) ** 2)[chosen], 0.2)
    for name, chosen, reach in ("outline", outer, 6), ("inner", ~outer, 4), ("step", ~outer & is_step, 4):
        places = edges.places[chosen].astype(np.float32) / (reach * pixel)
        squares = (places**2).sum(1)
        near = np.exp(places @ places.T - (squares + squares[:, None]) / 2) * length
        missing = (1 - shown[chosen]) ** 2
        for suffix, gaps in ("", missing), (" in view", missing * in_view[chosen]):
            cues[f"worst {name} gap{suffix}"] = (near @ gaps / (near.sum(1) + 2 * reach)).max(initial=0)
    return cues | _ends(pair) | _features(pair, in_view, length) | _holes(pair)


def _weakest_motion(places: Array, normals: Array, shown: Array) -> float:
    """The share shown of the edges that pin the worst-held shift or stretch. A line pins none along it."""
    centred = places - places.mean(0)
    centred /= centred.std() + 1e-6
    rows = np.c_[normals, (normals[:, :, None] * centred[:, None]).reshape(-1, 4)]
    whitened = rows @ np.linalg.inv(np.linalg.cholesky(rows.T @ rows + 0.01 * np.eye(6))).T
    return float(np.linalg.eigvalsh(whitened.T * shown @ whitened)[0])


def _overrun(pair: Comparison, outer: Array) -> float:
    """How far the photo's edges run on past the outline's corners, as a pattern's or a larger thing's do."""
    chosen = outer & (pair.shown > 0.3)
    places, normals = pair.view.edges.places[chosen], np.tile(pair.view.edges.normals[chosen], (2, 1))
    along = 8 * pair.view.pixel * normals[: len(places), ::-1] * [1, -1]
    ahead = np.r_[places + along, places - along]
    if not len(ahead) or not (past := sampled(pair.distance_outside, ahead) > 3).any():
        return 0.2
    here = np.tile(sampled(pair.contrast, places), 2)[past]
    kept = np.minimum(sampled(pair.contrast, ahead[past]) / (here + 1), 1)
    return shrunk_mean(kept * pair.crossing(ahead[past], normals[past]), 0.2)


def _ends(pair: Comparison) -> dict[str, float]:
    """A thin part has few edges at its ends, yet only those tell it from a line."""
    edges = pair.view.edges
    axis = np.linalg.eigh(np.cov(edges.places.T))[1][:, 1]
    along, facing = edges.places @ axis, edges.normals @ axis
    margin = 0.06 * np.ptp(along)
    ends = (along < along.min() + margin) & (facing < -0.5), (along > along.max() - margin) & (facing > 0.5)
    worse, better = sorted(shrunk_mean(pair.shown[end], weight=1) for end in ends)
    return {"worse end": worse, "better end": better}


def _features(pair: Comparison, in_view: Array, length: float) -> dict[str, float]:
    """A feature is a connected set of edges apart from the outline: a hole, a pocket or a boss."""
    inner = (pair.edge_distance * pair.view.pixel < 1.5) & (pair.outline_distance > ON_OUTLINE + 1)
    count, labels = cv2.connectedComponents(inner.astype(np.uint8))
    columns, rows = pair.view.edges.pixels.astype(int).T
    owners, normals = labels[rows, columns], pair.view.edges.normals

    def total(values: Array) -> Array:
        return length * np.bincount(owners, values, count)[1:]

    sizes, missing = total(np.ones(len(owners))), (1 - pair.shown) ** 2
    # A straight crease may vanish under some light; a closed feature's edges, which face all ways, hardly do.
    closed = 1 - np.hypot(total(normals[:, 0] ** 2 - normals[:, 1] ** 2), total(2 * normals.prod(1))) / (
        sizes + 1e-6
    )
    closed = np.minimum(2 * closed, 1)
    return {
        "features": np.log1p((closed * sizes / (sizes + 10)).sum()),
        "worst feature": (closed * total(missing) / (sizes + 6)).max(initial=0),
        "worst feature in view": (closed * total(missing * in_view) / (sizes + 6)).max(initial=0),
        "best feature": (closed * total(pair.shown) / (sizes + 6)).max(initial=0),
    }


def _holes(pair: Comparison) -> dict[str, float]:
    """Where the mesh is seen through, the photo should differ from the surface around."""
    through = ((pair.outline_distance > 0) & (pair.mask == 0)).astype(np.uint8)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(through)
    filled, reach = [0.0], int(3 * pair.view.pixel)
    for label in np.argsort(-boxes[1:, 4])[:12] + 1:
        x, y, width, height, area = boxes[label]
        around = np.s_[max(y - reach, 0) : y + height + reach, max(x - reach, 0) : x + width + reach]
        rim = pair.soft[around][pair.depth_inside[around] > 1]
        if len(rim):
            differences = np.abs(pair.soft[around][labels[around] == label] - np.median(rim, 0)).mean(1)
            alike = 1 / (1 + (quantile(differences, 0.7) / (2 * pair.faint)) ** 2)
            filled.append(alike * area / (area + 6 * pair.view.pixel**2))
    return {"has holes": float(count > 1), "most filled hole": max(filled)}
