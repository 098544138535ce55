"""What a part's head learns from: the features of its templates and of cluttered renders, with labels."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from surepose.cache.store import Record
from surepose.features.extractor import Extractor, read_feature_maps
from surepose.geometry.crops import Box, box_of_mask, crop_camera_on_box
from surepose.geometry.poses import Array, Pose
from surepose.mesh.part import Part
from surepose.pose.coarse.head import MASK_SIDE, canonical, patch_features
from surepose.render.synthetic.close_ups import Scene, synthetic_scene
from surepose.render.synthetic.wear import worn
from surepose.render.templates import Templates

VIEW_JITTER_DEG = 12.0
SPAN = 1.5  # of a render, in diameters, which leaves room for a loose box
LEAST_VISIBLE = 0.15
VISIBLE_BOX_SHARE = 0.3
BOX_JITTERS = (0.02, 0.05, 0.1)


def random_rotations(templates: Templates, count: int, rng: np.random.Generator) -> Array:
    """Near the templates' orientations, since those say how the part may be seen."""
    jitter = Rotation.from_rotvec(rng.normal(0, VIEW_JITTER_DEG, (count, 3)), degrees=True).as_matrix()
    return jitter @ np.array([templates.pose(index).R for index in rng.integers(len(templates), size=count)])


def template_examples(extractor: Extractor, part: Part, templates: Templates) -> Iterator[Record]:
    """In blocks, as `rendered_examples` gives them."""
    views = templates.each(MASK_SIDE)
    for feature_maps in read_feature_maps(extractor.of_templates(templates)):
        features = patch_features(feature_maps).half().numpy()
        labels = (_labels(part, v.pose, v.K, v.depth, v.mask) for _, v in zip(features, views))
        yield _stacked(labels) | {"features": features}


def rendered_examples(
    extractor: Extractor, part: Part, templates: Templates, count: int, seed: int
) -> Record:
    rng = np.random.default_rng(seed)
    crops, labels = zip(
        *(_render(part, R, rng, extractor.size) for R in random_rotations(templates, count, rng))
    )
    # Apart from the rendering, so that the backbone's weights stay in the processor's cache.
    features = torch.cat([patch_features(extractor.feature_maps(crop[None])).half() for crop in crops])
    return _stacked(labels) | {"features": features.numpy()}


def _stacked(records: Iterable[Record]) -> Record:
    listed = list(records)
    return {name: np.array([record[name] for record in listed]) for name in listed[0]}


def _render(part: Part, R: Array, rng: np.random.Generator, size: int) -> tuple[Array, Record]:
    scene = synthetic_scene(part.mesh, R, rng, SPAN * part.mesh.diameter)
    while scene.visible.sum() < LEAST_VISIBLE * np.count_nonzero(scene.depth):
        scene = synthetic_scene(part.mesh, R, rng, SPAN * part.mesh.diameter)
    scene = worn(scene, rng)
    crop_camera = crop_camera_on_box(scene.photo.camera, _random_box(scene, rng), size)
    K = crop_camera.resized(MASK_SIDE).K
    to_labels = K @ crop_camera.aim @ np.linalg.inv(scene.photo.camera.K)
    depth, visible = (
        cv2.warpPerspective(each.astype(np.float32), to_labels, (MASK_SIDE,) * 2, flags=cv2.INTER_NEAREST)
        for each in (scene.depth, scene.visible)
    )
    # The depth is along the photo's axis, so the labels keep the photo's frame.
    return scene.photo.crop(crop_camera), _labels(part, scene.pose, K @ crop_camera.aim, depth, visible > 0)


def _random_box(scene: Scene, rng: np.random.Generator) -> Box:
    """Around the whole part or what is seen of it, and as inexact as a detector's."""
    mask = scene.visible if rng.random() < VISIBLE_BOX_SHARE else scene.depth > 0
    # A thin plate seen edge on may cover no pixel.
    x, y, width, height = box_of_mask(mask if mask.any() else ~mask)
    sides = np.array([width, height]) + 1
    shift, growth = rng.normal(0, rng.choice(BOX_JITTERS), (2, 2))
    grown = sides * np.exp(1.5 * growth + np.abs(growth).mean() / 2)
    left, top = np.array([x, y]) - 0.5 + sides * (0.5 + shift) - grown / 2
    return left, top, grown[0], grown[1]


def _labels(part: Part, pose: Pose, to_pixels: Array, depth: Array, visible: Array) -> Record:
    """`to_pixels` takes points of the frame that `pose` and `depth` are in to the labels' pixels."""
    pose = canonical(pose, part.symmetries)
    rows, columns = np.indices(depth.shape)
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(to_pixels).T
    return {
        "points": pose.inverse.apply(rays * (depth / rays[..., 2])[..., None]).astype(np.float32),
        "whole": depth > 0,
        "visible": visible,
        "rotation": pose.R,
        "projection": to_pixels @ pose.matrix[:3],
    }
