import json

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import SHARED, needs_real_data, run_workflow
from PIL import Image

from surepose.cache.store import Store
from surepose.errors import InputError
from surepose.evaluation.retrieval import unseen_objects
from surepose.features.aggregators import SIDE, load_aggregator, save_aggregator
from surepose.features.extractor import Extractor
from surepose.geometry.crops import box_around
from surepose.geometry.poses import project
from surepose.geometry.view_sets import look_from, view_directions
from surepose.io.dataset import object_entry
from surepose.io.meshes.ply_writer import write_ply
from surepose.io.meshes.read import read_mesh
from surepose.mesh.simplify import simplified
from surepose.pose.onboarding.parts import part_of
from surepose.render.synthetic.close_ups import synthetic_photo
from surepose.render.synthetic.shapes import PARTS
from surepose.render.templates import templates_of
from surepose.settings.run import Settings
from surepose.training import aggregator as training
from surepose.training.batches import angles_to_templates, batches, pairs_of
from surepose.training.examples import rendered_examples, template_bank

CONFIG = Settings.checked(
    {
        "templates": {"views": "coarse_sphere", "turns": 1, "renderer": "rasteriser"},
        "features": {"size": 112, "layers": [2, 4], "matching": [4]},
        "aggregator": {"kind": "context", "channels": 16, "epochs": 3},
    }
)


def pictures(folder):
    extractor, banks, examples = Extractor(Store(), CONFIG.features), [], []
    for name in ("carton", "flange"):
        write_ply(folder / f"{name}.ply", PARTS[name]()[0])
        part = part_of(extractor.store, object_entry(1, name, folder / f"{name}.ply", "mm"))
        banks.append(
            template_bank(extractor, part, templates_of(extractor.store, part, CONFIG.templates), "box")
        )
        examples.append(rendered_examples(extractor, part, banks[-1], "box", 60, 0))
    return examples, banks


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return pictures(tmp_path_factory.mktemp("parts"))


@pytest.mark.parametrize("kind", ["vanilla", "nonlinear", "context"])
def test_every_parameter_gets_a_gradient(data, kind):
    aggregator = training.untrained(CONFIG.aggregator.model_copy(update={"kind": kind}), data[1])
    batch = next(batches(pairs_of(*data), 16, np.random.default_rng(0)))
    optimiser = torch.optim.Adam(aggregator.parameters())
    for _ in range(
        2
    ):  # the first step moves the layers that start at zero, and opens the way to those before them
        optimiser.zero_grad()
        training.info_nce(aggregator, batch).backward()
        optimiser.step()
    assert all(parameter.grad.abs().max() > 0 for parameter in aggregator.parameters())
    assert aggregator(batch.crops).shape[1:] == (SIDE * SIDE, 16)


def test_no_negative_shows_the_crops_own_view_or_its_twin(data):
    examples, (_, flanges) = data
    quarter_turn = flanges.part.symmetries.transforms[1, :3, :3]
    pair = pairs_of(examples[1:], [flanges])[0]
    assert angles_to_templates(flanges, pair.rotation @ quarter_turn) == pytest.approx(
        angles_to_templates(flanges, pair.rotation), abs=0.01
    )
    (batch,) = batches(
        [pair, pair._replace(rotation=pair.rotation @ quarter_turn)], 2, np.random.default_rng(0)
    )
    assert batch.usable.tolist() == [[True, False, True, True], [False, True, True, True]]


def test_training_learns_resumes_and_keeps_the_best_epoch(data, tmp_path, monkeypatch):
    whole, curve = training.train(Store(tmp_path / "whole"), CONFIG.aggregator, *data)
    assert curve.training_loss.iloc[-1] < 0.9 * curve.training_loss.iloc[0]
    validation = pairs_of(training.split_for_validation(data[0], 0)[1], data[1])
    assert training._loss(whole, validation, CONFIG.aggregator) == pytest.approx(curve.validation_loss.min())

    epochs, train_epoch = [], training._train_epoch

    def interrupted_once(*arguments):
        epochs.append(arguments[-1])
        if epochs == [0, 1]:
            raise KeyboardInterrupt
        return train_epoch(*arguments)

    monkeypatch.setattr(training, "_train_epoch", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        training.train(Store(tmp_path / "parts"), CONFIG.aggregator, *data)
    _, resumed = training.train(Store(tmp_path / "parts"), CONFIG.aggregator, *data)
    assert epochs == [0, 1, 1, 2] and resumed.equals(curve)


def test_a_second_training_run_calls_no_backbone(data, tmp_path, monkeypatch):
    monkeypatch.setattr(Extractor, "backbone", property(lambda _: pytest.fail("the backbone was loaded")))
    _, curve = training.train(
        Store(), CONFIG.aggregator.model_copy(update={"kind": "vanilla", "epochs": 1}), *pictures(tmp_path)
    )
    assert len(curve) == 1


def test_saved_weights_load_only_onto_their_own_features(data, tmp_path):
    aggregator, path = training.untrained(CONFIG.aggregator, data[1]), tmp_path / "aggregator.safetensors"
    save_aggregator(path, aggregator, "these")
    feature_maps = next(batches(pairs_of(*data), 4, np.random.default_rng(0))).crops
    assert torch.equal(load_aggregator(path, "these")(feature_maps), aggregator(feature_maps))
    with pytest.raises(InputError, match="trained on other features"):
        load_aggregator(path, "those")


def test_splits_are_linemods_where_the_ids_allow():
    assert [unseen_objects([1, 5, 6, 8, 9, 10, 11, 12], n) for n in (1, 2, 3)] == [
        {1, 5},
        {6, 8, 9, 10},
        {11, 12},
    ]
    assert [unseen_objects([1, 2, 3, 4], n) for n in (1, 2, 3)] == [{1, 2}, {3}, {4}]


def write_renders(folder, meshes, info, count, seed):
    """A BOP dataset laid out as LINEMOD is: a scene for each object, seen upright from above."""
    rng = np.random.default_rng(seed)
    (folder / "models").mkdir(parents=True)
    (folder / "models" / "models_info.json").write_text(json.dumps(info))
    for obj_id, mesh in meshes.items():
        write_ply(folder / "models" / f"obj_{obj_id:06d}.ply", mesh)
        scene, files = folder / "test" / f"{obj_id:06d}", {"camera": {}, "gt": {}, "gt_info": {}}
        (scene / "rgb").mkdir(parents=True)
        for im_id, R in enumerate(look_from(rng.choice(view_directions("hemisphere"), count))):
            photo, pose = synthetic_photo(mesh, R, rng, 200)
            Image.fromarray(photo.image).save(scene / "rgb" / f"{im_id:06d}.png")
            box = box_around(project(pose.apply(mesh.hull), photo.camera.K))
            files["camera"][im_id] = {"cam_K": photo.camera.K.ravel().tolist()}
            files["gt"][im_id] = [
                {"obj_id": obj_id, "cam_R_m2c": R.ravel().tolist(), "cam_t_m2c": pose.t.tolist()}
            ]
            files["gt_info"][im_id] = [{"bbox_obj": box, "bbox_visib": box, "visib_fract": 0.8}]
        for name, content in files.items():
            (scene / f"scene_{name}.json").write_text(json.dumps(content))


@needs_real_data
@pytest.mark.parametrize(
    ("obj_ids", "unseen", "occluded"),
    [
        ({1, 6, 11}, [10, 10, 10], [3, 3, 3]),
        pytest.param(set(range(1, 16)), [40, 40, 50], [6, 12, 6], marks=pytest.mark.slow),
    ],
)
def test_the_protocol_on_renders_of_linemods_objects(tmp_path, obj_ids, unseen, occluded):
    paths = {
        int(path.stem[4:]): path
        for path in [*SHARED.glob("lmo/models/*.ply"), *SHARED.glob("lm_meshes/*.ply")]
    }
    meshes = {n: simplified(read_mesh(path, "mm"), 3000) for n, path in paths.items() if n in obj_ids}
    info = json.loads((SHARED / "lm_meshes" / "models_info.json").read_text())
    write_renders(tmp_path / "lm", meshes, info, 10, seed=0)
    in_lmo = sorted(obj_ids & {1, 5, 6, 8, 9, 10, 11, 12})
    write_renders(tmp_path / "lmo", {n: meshes[n] for n in in_lmo}, info, 3, seed=1)
    config = {
        "name": "lm",
        "dataset": {"bop": "lm"},
        "templates": {"renderer": "rasteriser"},
        "aggregator": {"channels": 16, "epochs": 1},
        "retrieval_benchmark": {
            "backbones": {"shallow": {"size": 112, "layers": [1], "matching": [1]}},
            "aggregators": ["none"],
            "data": "photos",
            "test_fraction": 0.3,
            "occluded": {"bop": "lmo"},
        },
    }
    run_workflow(tmp_path, config, "retrieval_benchmark")
    table = pd.read_csv(tmp_path / "results/lm/tables/retrieval.csv").set_index("split")
    assert list(table.index) == ["1", "2", "3", "mean"] and (table.unoccluded == "all frames").all()
    assert list(table.unseen_crops[:3]) == unseen and list(table.unseen_occ_crops[:3]) == occluded
    assert table.seen_crops[:3].between(len(meshes) * 0.7, len(meshes) * 4).all()
    assert table.unseen_acc["mean"] == pytest.approx(table.unseen_acc[:3].mean())
    assert table.unseen_acc["mean"] > 0.2  # by chance it would be under 0.01
    assert table.unseen_acc_all_objects["mean"] <= table.unseen_acc_discounted["mean"]
