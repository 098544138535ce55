"""Whether the photo's pixels look like the mesh's surface, and show nothing that the mesh lacks."""

import cv2
import numpy as np

from surepose.geometry.poses import Array
from surepose.pose.verification.colours import colour_likeness
from surepose.pose.verification.comparison import Comparison, quantile, sampled, shrunk_mean

SAMPLE = 700  # pixels
COARSE, PATCH = 56, (9, 9)
OVERHEAD = np.array([0, -0.6, -0.8], np.float32)
CLEAR = 2.2  # in sharp pixels: an edge of the photo this far from all of the mesh's is unexplained


def shading_cues(pair: Comparison) -> tuple[dict[str, float], Array]:
    """From the light that explains the photo best. Also each pixel's misfit under it, from 0 to 1."""
    surface = pair.view.surface
    on = np.nonzero(pair.mask)
    normals, albedo = (cv2.blur(each, (3, 3))[on] for each in (surface.normals, surface.albedo))
    covered = cv2.blur(pair.mask.astype(np.float32), (3, 3))[on][:, None]
    normals, albedo, seen = normals / covered, albedo / covered, pair.soft[on]
    places = np.array(on, np.float32).T / pair.size - 0.5
    grey = albedo.mean(1, keepdims=True)
    shape = np.c_[normals * grey, normals[:, :2] * normals[:, 1:] * grey, albedo]
    causes = np.c_[np.ones(len(seen), np.float32), places, shape]
    depth = pair.depth_inside[on]
    chosen = np.flatnonzero(depth >= min(1.6, quantile(depth, 0.6)))
    chosen = chosen[:: len(chosen) // SAMPLE + 1]
    (weights, left), (_, flat_left) = (_robust_fit(causes[chosen, :n], seen[chosen]) for n in (None, 3))
    brightness, usual = float(seen[chosen].mean()) + 10, quantile(left, 0.5)
    misses = np.square(seen - causes @ weights) @ np.full(3, 1 / 3, np.float32)
    misfit = np.zeros(pair.mask.shape, np.float32)
    misfit[on] = misses / (misses + (0.1 * brightness + 6) ** 2)

    inside = pair.depth_inside > 1.6
    details = np.c_[_detail(pair, surface.normals, inside), _detail(pair, surface.albedo.mean(2), inside)]
    return {
        "brightness": np.log(brightness),
        "shading misfit": np.log((usual + 0.5) / brightness),
        "large shading misfit": np.log((quantile(left, 0.85) + 0.5) / brightness),
        "shading explained": np.log((flat_left.mean() + 1) / (left.mean() + 1)),
        "unlike share": misfit[on][chosen].mean(),
        "flat share": (np.square(normals[chosen] - surface.normals[on][chosen]).sum(1) < 1e-6).mean(),
        "relief": np.log(0.02 + normals[chosen].std(0).sum()),
        "detail explained": _explained(
            _detail(pair, pair.soft @ np.full(3, 1 / 3, np.float32), inside), details
        ),
    }, misfit


def _robust_fit(causes: Array, seen: Array) -> tuple[Array, Array]:
    causes, left = causes.astype(float), np.abs(seen - np.median(seen, 0)).mean(1)
    for _ in range(3):
        weighted = causes.T / (1 + (left / (2 * quantile(left, 0.5) + 2)) ** 2)
        weights = np.linalg.solve(
            weighted @ causes + 1e-4 * len(seen) * np.eye(len(weighted)), weighted @ seen
        )
        left = np.abs(seen - causes @ weights).mean(1)
    return weights.astype(np.float32), left


def _detail(pair: Comparison, image: Array, inside: Array) -> Array:
    """Broad shading follows the light, which is unknown; edges and print do not."""
    mask, window = pair.mask.astype(np.float32), (pair.size // 12 * 2 + 1,) * 2
    fine, broad = (
        (cv2.blur(cv2.copyTo(image, pair.mask), size)[inside].T / cv2.blur(mask, size)[inside]).T
        for size in ((3, 3), window)
    )
    return (fine - broad).astype(float)


def _explained(seen: Array, causes: Array) -> float:
    """The correlation with the mesh's look under the light that suits best. A blank surface has none."""
    weights = np.linalg.solve(causes.T @ causes + 0.01 * np.eye(causes.shape[1]), causes.T @ seen)
    return float(np.sqrt(max(seen @ causes @ weights, 0) / (seen @ seen + len(seen) + 1)))


def likeness_cues(pair: Comparison) -> dict[str, float]:
    """Correlations of the photo's brightness with the mesh's, by patches, since some may be hidden."""
    surface, side = pair.view.surface, (COARSE, COARSE)
    inside = cv2.resize((pair.depth_inside > 1).astype(np.float32), side, interpolation=cv2.INTER_AREA) > 0.7
    covered = cv2.resize(pair.mask.astype(np.float32), side, interpolation=cv2.INTER_AREA) + 1e-6
    mean, weight = np.full(3, 1 / 3, np.float32), inside.astype(np.float32)
    seen = np.log(cv2.resize(pair.soft @ mean, side, interpolation=cv2.INTER_AREA).clip(0) + 10)
    albedo, depth, normals = (
        (cv2.resize(each, side, interpolation=cv2.INTER_AREA).T / covered.T).T
        for each in (surface.albedo @ mean, surface.depth, surface.normals)
    )

    def local(image: Array) -> Array:
        return cv2.blur(image * weight, PATCH) / (cv2.blur(weight, PATCH) + 1e-6)

    pixel_mm = surface.depth.max() / pair.view.crop_camera.K[0, 0] * pair.size / COARSE
    looks = {
        "albedo": np.log(albedo + 0.04),
        "lit": np.log((albedo + 0.04) * (0.55 + 0.6 * (normals @ OVERHEAD).clip(0))),
        "hollows": np.tanh((local(depth) - depth) / pixel_mm / 3) / 4,  # little light gets into them
    }
    seen, cues = seen - local(seen), {}
    spread = local(seen**2) + 0.015**2
    for name, look in looks.items():
        look = look - local(look)
        correlations = (local(seen * look) / np.sqrt(spread * (local(look**2) + 0.02**2)))[inside]
        cues[f"like {name}"] = shrunk_mean(correlations, 0, 10)
        cues[f"most like {name}"] = quantile(correlations, 0.8)
        cues[f"least like {name}"] = quantile(correlations, 0.2)
    return cues


def surplus_cues(pair: Comparison) -> dict[str, float]:
    """The photo's edges on the part that the mesh lacks. An occluder's reach the outline; a hole's do not."""
    pixel, squares = pair.view.pixel, pair.contrast**2
    plain = (pair.edge_distance > CLEAR) & (pair.mask > 0)
    around = (pair.distance_outside > CLEAR) & (pair.distance_outside < 4 * CLEAR)
    outline = quantile(sampled(pair.contrast, pair.view.edges.places), 0.6)
    cues = {"grain": np.log(pair.faint), "plain share": plain.sum() / pair.mask.sum()}
    for name, least in ("faint", 2 * pair.faint), ("bold", max(0.5 * outline, 3 * pair.faint)):
        strength = squares**2 / (squares**2 + least**4)
        cues[f"{name} edges around"] = shrunk_mean(strength[around], 0)
        cues[f"{name} surplus"] = np.sqrt(shrunk_mean(strength[plain], 0.1))
        surplus = (plain & (strength > 0.5)).astype(np.uint8)
        count, labels = cv2.connectedComponents(surplus)
        on = np.nonzero(surplus)
        owners, weights = labels[on], strength[on] / pixel**2
        xx, xy, yy = (
            np.bincount(owners, weights * each / squares[on], count) for each in pair.structure[on].T
        )
        # The tensor's lesser eigenvalue: a shadow's straight border has none, and a rim has much.
        curved = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
        rim = np.bincount(owners, weights * (pair.outline_distance[on] < CLEAR + 2), count)
        # A shadow starts at one of the mesh's edges, and a hole stands apart from them all.
        touching = np.bincount(owners, weights * (pair.edge_distance[on] < CLEAR + 1), count)
        apart = np.exp(-12 * touching / (xx + yy + 1e-6)) * 2 * curved / (xx + yy + 1e-6)
        cues[f"{name} lone island"] = (apart * curved / (curved + 6)).max()
        cues[f"{name} surplus curve"] = np.log1p(curved.max())
        cues[f"{name} surplus island"] = np.log1p((curved * (rim == 0)).max())
        cues[f"{name} surplus near island"] = np.log1p((curved * np.exp(-8 * rim / (xx + yy + 1e-6))).max())
        cues[f"{name} surplus pieces"] = np.log1p(np.minimum((xx + yy) / 20, 1).sum())
    return cues


def colour_cues(pair: Comparison, has_colour: bool) -> dict[str, float]:
    """Against the surroundings, and against the mesh's own colour where both it and the photo have one."""
    inside = np.nonzero(pair.depth_inside >= min(1.6, pair.depth_inside.max()))
    on = tuple(each[:: len(each) // SAMPLE + 1] for each in inside)
    seen, around = pair.soft[on], pair.soft[(pair.distance_outside > 1.6) & (pair.distance_outside < 7)]
    own, other = _histogram(seen), _histogram(around)
    cues = {"like surroundings": np.sqrt(own * other).sum(), "colour variety": -own @ np.log(own + 1e-9)}
    is_known = has_colour and bool(np.ptp(seen, axis=1).any() or np.ptp(around, axis=1).any())
    expected = 230 * pair.view.surface.albedo[on]
    likeness, mesh_chroma, photo_chroma = colour_likeness(seen, expected), _chroma(expected), _chroma(seen)
    vividness = np.linalg.norm(mesh_chroma, axis=1)
    hue_misses = np.linalg.norm(photo_chroma - mesh_chroma, axis=1) / (0.05 + 0.5 * vividness)
    matching = np.exp(-(hue_misses**2))
    against_mesh = {
        "has colour": 1.0,
        "vividness": vividness.mean(),
        "colour likeness": likeness.mean() - 0.5,
        "best colour likeness": quantile(likeness, 0.75) - 0.5,
        "hue likeness": matching.mean() - 0.5,
        "vivid hue likeness": (vividness * (matching - 0.5)).mean(),
        "colour beyond outline": shrunk_mean(colour_likeness(around[::4], np.median(expected, 0))) - 0.3,
    }
    return cues | {name: value * is_known for name, value in against_mesh.items()}


def _chroma(colours: Array) -> Array:
    lifted = colours + 20  # dark pixels have no reliable hue
    return lifted / lifted.sum(1, keepdims=True) - 1 / 3


def _histogram(colours: Array) -> Array:
    bins = (np.sqrt(colours.clip(0, 255)) / 2).astype(int) @ [64, 8, 1]
    return np.bincount(bins, minlength=512) / max(len(bins), 1)
