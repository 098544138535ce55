from dataclasses import replace

import numpy as np
import pytest
from safetensors.torch import load_file
from scipy.spatial.transform import Rotation

from surepose.cache.store import Store
from surepose.errors import InputError
from surepose.features.extractor import Extractor
from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Photo, box_of_mask, crop_camera_on_box, intrinsics
from surepose.geometry.poses import Pose, angle_between, project
from surepose.io.dataset import object_entry
from surepose.io.meshes.ply_writer import write_ply
from surepose.mesh.symmetries import Symmetries
from surepose.pose.coarse.head import MASK_SIDE, canonical
from surepose.pose.onboarding.parts import part_of
from surepose.pose.refinement.heatmaps import spread_keypoints
from surepose.pose.shipped import REFINER_WEIGHTS
from surepose.pose.trained import read_trained
from surepose.render.raster import draw
from surepose.render.synthetic.shapes import PARTS
from surepose.render.templates import templates_of
from surepose.settings.run import Settings
from surepose.training import head, loop
from surepose.training import part as training

CONFIG = Settings.checked(
    {
        "templates": {"views": "coarse_sphere", "turns": 1, "renderer": "rasteriser"},
        "features": {"size": 112, "layers": [2, 4], "matching": [4]},
    }
)
LITTLE = training.Effort(renders=40, head_steps=60, pairs=4, refiner_steps=2)
LEAST = training.Effort(renders=2, head_steps=3, pairs=1, refiner_steps=1)


@pytest.fixture(scope="module")
def flange(tmp_path_factory):
    """Colourless, and the same after a quarter turn."""
    path, extractor = tmp_path_factory.mktemp("part") / "flange.ply", Extractor(Store(), CONFIG.features)
    write_ply(path, PARTS["flange"]()[0])
    part = part_of(extractor.store, object_entry(1, "flange", path, "mm"))
    return (
        extractor,
        part,
        templates_of(extractor.store, part, CONFIG.templates),
        spread_keypoints(part, 6),
    )


@pytest.fixture(scope="module")
def trained_file(flange):
    return training.PartTraining(Store(), *flange, LITTLE).finished()


def test_a_head_finds_its_part_far_from_the_optical_axis(flange, trained_file):
    extractor, part, templates, model_keypoints = flange
    trained, camera = read_trained(trained_file), Camera(intrinsics(500, 480))
    turns, shifts, overlaps, misses = [], [], [], []
    for index in range(2, len(templates), 5):
        aside = Pose(Rotation.from_rotvec([0.2, -0.25, 0]).as_matrix(), np.zeros(3))
        pose = aside @ templates.pose(index)
        surface = draw(part.mesh, pose, camera.K, (480, 480))
        image = np.where(surface.mask[..., None], surface.shaded(), 0.5) * 255
        crop_camera = crop_camera_on_box(camera, box_of_mask(surface.mask), extractor.size)
        feature_maps = extractor.feature_maps(Photo(image.astype(np.uint8), camera).crop(crop_camera)[None])

        rotations, translations = part.symmetries.twins(pose)
        hypotheses = trained.hypotheses(feature_maps, crop_camera)
        turns.append(min(angle_between(rotations, each.R).min() for each in hypotheses))
        shifts.append(np.linalg.norm(hypotheses[0].t - pose.t) / pose.t[2])
        true = draw(
            part.mesh, crop_camera.from_camera @ pose, crop_camera.resized(MASK_SIDE).K, (MASK_SIDE,) * 2
        ).mask
        mask = trained.mask(feature_maps) > 0.5
        overlaps.append((mask & true).sum() / (mask | true).sum())
        twins = project(model_keypoints @ rotations.swapaxes(1, 2) + translations[:, None], camera.K)
        errors = np.linalg.norm(trained.keypoints(feature_maps, crop_camera, camera.K).means - twins, axis=2)
        misses.append(errors.mean(1).min() / max(box_of_mask(surface.mask)[2:]))
    assert np.median(turns) < 25 and np.median(shifts) < 0.12
    assert np.mean(overlaps) > 0.6 and np.median(misses) < 0.3
    points, errors = trained.coordinates(feature_maps)
    assert (np.abs(points) <= np.abs(part.hull).max(0) + 5).all() and 0 < errors.min() < errors.max()


def test_the_refiner_moves_a_little_and_its_batch_norm_not_at_all(trained_file):
    tuned, shipped = load_file(trained_file), load_file(REFINER_WEIGHTS)
    moved = {name: (tuned[f"refiner.{name}"] - value).abs().max() for name, value in shipped.items()}
    assert 0 < max(moved.values()) < 0.01
    assert not any(change for name, change in moved.items() if "running" in name)


@pytest.mark.parametrize("name", ["flange", "pulley"])
def test_all_twins_have_one_canonical_pose(name):
    symmetries = PARTS[name]()[1]
    pose = Pose(Rotation.from_rotvec([0.9, 0.4, 2]).as_matrix(), np.array([30.0, 0, 600]))
    chosen = np.array([canonical(Pose(*twin), symmetries).R for twin in zip(*symmetries.twins(pose))])
    assert angle_between(chosen, chosen[0]).max() < 1e-3


def test_a_killed_training_resumes_to_the_same_file(flange, tmp_path, monkeypatch):
    undisturbed = training.PartTraining(Store(tmp_path / "undisturbed"), *flange, LEAST).finished()
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    loss, lives = head.head_loss, iter(range(2))
    monkeypatch.setattr(head, "head_loss", lambda *given: (next(lives), loss(*given))[1])
    with pytest.raises(StopIteration):
        training.PartTraining(Store(tmp_path), *flange, LEAST).finished()
    lives = iter(range(1))
    monkeypatch.setattr(training, "rendered_examples", lambda *_: pytest.fail("rendered again"))
    resumed = training.PartTraining(Store(tmp_path), *flange, LEAST).finished()
    assert read_trained(resumed).key == read_trained(undisturbed).key
    assert training.PartTraining(Store(tmp_path), *flange, LEAST).finished() == resumed
    assert not resumed.with_suffix(".work").exists()


def test_the_key_follows_what_was_learnt(flange):
    extractor, part, templates, keypoints = flange
    variants = [
        (part, templates, keypoints, LITTLE),
        (part, templates, keypoints, LEAST),
        (part, templates, keypoints + 1, LITTLE),
        (replace(part, symmetries=Symmetries()), templates, keypoints, LITTLE),
    ]
    assert len({training.PartTraining(Store(), extractor, *each).path for each in variants}) == len(variants)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-100], "cut short"),
        (lambda data: data[:-100] + bytes(byte ^ 1 for byte in data[-100:]), "is damaged"),
        (lambda data: data.replace(b'version\\": 1', b'version\\": 7'), "has format 7"),
        (lambda data: REFINER_WEIGHTS.read_bytes(), "not a part that surepose trained"),
    ],
)
def test_a_wrong_file_is_refused(trained_file, tmp_path, spoil, message):
    (tmp_path / "part").write_bytes(spoil(trained_file.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_trained(tmp_path / "part")
