import logging
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import run_workflow
from diffusers import AutoencoderKL, UNet2DConditionModel
from safetensors.torch import load_file
from tiny_diffusion import save_tiny_checkpoint
from transformers import Dinov2Model

from surepose.cache.store import Store
from surepose.errors import InputError
from surepose.features import extractor as extractor_module
from surepose.features.devices import placement
from surepose.features.diffusion import empty_prompt, tapped_layers
from surepose.features.extractor import Extractor, read_feature_maps
from surepose.features.imagenet import MEAN, STD
from surepose.features.reduction import channels_within
from surepose.features.similarity import TemplateMaps
from surepose.features.weights import model_folder
from surepose.pose.detection.voting import feature_pyramid
from surepose.pose.onboarding.objectness import ObjectnessHead
from surepose.pose.refinement.flownet import FlowNet, shipped_network
from surepose.pose.shipped import REFINER_WEIGHTS
from surepose.render.synthetic.close_ups import sample_pictures
from surepose.settings.estimation import FeatureSettings
from surepose.threads import serial_numpy

DOWN = [(320, 64)] * 2 + [(640, 32)] * 2 + [(1280, 16)] * 2 + [(1280, 8)] * 2
UP = [(1280, 8)] * 3 + [(1280, 16)] * 3 + [(640, 32)] * 3 + [(320, 64)] * 3
DIFFUSION_SHAPES = [(channels, side, side) for channels, side in DOWN + UP]


def extractor_of(store=None, **features):
    return Extractor(Store(store), FeatureSettings.checked(features))


def agreement(ours, theirs):
    return torch.cosine_similarity(ours.float(), theirs, dim=1).mean()


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save_tiny_checkpoint(tmp_path_factory.mktemp("tiny diffusion"))


@torch.no_grad()
def test_dinov2_agrees_with_transformers():
    extractor, images = extractor_of(layers=[3, 10]), np.array(sample_pictures(2, 224))
    pixels = (torch.from_numpy(images).permute(0, 3, 1, 2) / 255 - MEAN) / STD
    states = Dinov2Model.from_pretrained(model_folder(extractor.settings))(
        pixels, output_hidden_states=True
    ).hidden_states
    least = 0.99999 if placement()[1] == torch.float32 else 0.995
    for feature_map, block in zip(extractor.feature_maps(images), (3, 10), strict=True):
        assert agreement(feature_map.flatten(2), states[block][:, 1:].mT) > least


def test_the_frozen_refiner_agrees_with_the_one_that_trains():
    plain, pairs = FlowNet().eval(), torch.rand(3, 9, 128, 128, generator=torch.manual_seed(0)) - 0.5
    plain.load_state_dict(load_file(REFINER_WEIGHTS))
    frozen = shipped_network()(pairs.to(*placement(), memory_format=torch.channels_last)).cpu()
    expected = plain(pairs).detach()
    assert (frozen - expected).abs().mean() < 0.1 * expected.std()


@pytest.mark.skipif(placement()[1] != torch.float32, reason="this is about the float32 kernels")
def test_the_refiner_and_the_search_round_alike_at_any_thread_count():
    extractor, (image,), objectness = extractor_of(), sample_pictures(1, 224), ObjectnessHead(384)
    pairs = (torch.rand(2, 128, 128, 9, generator=torch.manual_seed(0)) - 0.5).permute(0, 3, 1, 2)

    def outputs(threads):
        torch.set_num_threads(threads)
        with serial_numpy():
            level, _ = feature_pyramid(extractor, image[:56])
        return shipped_network()(pairs), level.descriptors, objectness.predicted(level.grid).chance

    usual = torch.get_num_threads()
    try:
        torch.testing.assert_close(outputs(2), outputs(1), rtol=0, atol=0)
    finally:
        torch.set_num_threads(usual)


def test_resnet_gives_its_stages():
    feature_maps = extractor_of(backbone="resnet").feature_maps(np.array(sample_pictures(1, 256)))
    assert [tuple(feature_map.shape[1:]) for feature_map in feature_maps] == [(512, 32, 32), (1024, 16, 16)]


def test_the_cache_follows_the_weights_content_and_the_settings(tmp_path):
    original = extractor_of()
    folder = shutil.copytree(model_folder(original.settings), tmp_path / "moved")
    assert extractor_of(model=str(folder)).key == original.key != extractor_of(size=238).key
    with (folder / "model.safetensors").open("r+b") as file:
        file.seek(-1, 2)
        file.write(b"?")
    assert extractor_of(model=str(folder)).key != original.key


def test_the_cache_follows_the_number_format(monkeypatch):
    original = extractor_of()
    monkeypatch.setattr(extractor_module, "number_format", lambda: "another")
    assert extractor_of().key != original.key and extractor_of().identity == original.identity


def test_the_full_unet_has_the_papers_twenty_feature_maps():
    with torch.device("meta"):
        unet, shapes = UNet2DConditionModel(cross_attention_dim=768), []
        for layer in tapped_layers(unet, list(range(1, 21))):
            layer.register_forward_hook(
                lambda _layer, _inputs, output: shapes.append(tuple(output.shape[1:]))
            )
        unet(torch.zeros(1, 4, 64, 64), 0, torch.zeros(1, 77, 768))
    assert shapes == DIFFUSION_SHAPES
    kept = channels_within(shapes, 2.5)
    assert 2.4e6 < sum(2 * count * side * side for count, (_, side, _) in zip(kept, shapes)) <= 2.5e6


@torch.no_grad()
def test_diffusion_feature_maps_are_repeatable_residual_branches(checkpoint):
    extractor = extractor_of(backbone="stable_diffusion", model=checkpoint, size=128, megabytes="unreduced")
    images, folder, expected = np.array(sample_pictures(1, 128)), model_folder(extractor.settings), []
    vae, unet = (
        AutoencoderKL.from_pretrained(folder / "vae"),
        UNet2DConditionModel.from_pretrained(folder / "unet"),
    )
    for block in (resnet for stage in (*unet.down_blocks, *unet.up_blocks) for resnet in stage.resnets):
        block.register_forward_hook(
            lambda block, inputs, output: expected.append(
                output - (block.conv_shortcut or torch.nn.Identity())(inputs[0])
            )
        )
    latents = vae.encode(torch.from_numpy(images).permute(0, 3, 1, 2) / 127.5 - 1).latent_dist.mean
    unet(latents * 0.18215, 0, empty_prompt(folder))
    for feature_map, again, theirs in zip(
        extractor.feature_maps(images), extractor.feature_maps(images), expected, strict=True
    ):
        assert torch.equal(feature_map, again) and agreement(feature_map, theirs) > 0.99


def test_a_reduction_meets_its_budget_and_keeps_most_of_the_variance():
    images = np.array(sample_pictures(3, 224))
    whole, reduced = (
        next(read_feature_maps(extractor_of(megabytes=size).cached("three", 3, images)))[0]
        for size in (2.5, 0.05)
    )
    assert whole.shape[1] == 384 and 45_000 < reduced[0].nbytes <= 50_000
    assert reduced.float().var((0, 2, 3)).sum() > 0.6 * whole.float().var((0, 2, 3)).sum()


def test_a_job_that_is_too_large_or_long_says_so_first(tmp_path, monkeypatch, caplog):
    extractor, images = extractor_of(tmp_path), sample_pictures(2, 224)
    monkeypatch.setattr(extractor_module, "LONG_JOB_SECONDS", 1e-4)
    with caplog.at_level(logging.WARNING):
        extractor.cached("long", 2, images)
    assert "hours on the" in caplog.text
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=300_000))
    with pytest.raises(InputError, match="GB are free"):
        extractor.cached("large", 2, images)


def test_discounting_keeps_a_template_from_winning_on_the_occluder():
    def unit_map(cosines):
        """Against a crop whose every patch is (1, 0)."""
        return torch.stack([cosines, (1 - cosines**2).sqrt()], -1)

    hidden = torch.arange(256) >= 96
    true, like_the_occluder = torch.where(hidden, 0.0, 0.9), torch.where(hidden, 0.4, 0.4)
    templates = TemplateMaps(unit_map(torch.stack([true, like_the_occluder])), torch.ones(2, 256))
    similarities = templates.similarities(unit_map(torch.ones(1, 256)))
    assert (similarities["thresholded"].argmax(), similarities["discounted"].argmax()) == (1, 0)


@pytest.mark.slow
def test_stable_diffusion_runs_from_templates_to_tables(checkpoint, small_run, tmp_path):
    config = {
        "name": "diffusion",
        "dataset": {"bop": str(small_run / "scenes"), "only": [2]},
        "boxes": "gt",
        "epsilon": 0.4,
        "decline_below": 0,
        "templates": {"views": "coarse_sphere", "turns": 2},
        "features": {"backbone": "stable_diffusion", "model": checkpoint, "size": 128, "megabytes": 0.03},
        "aggregator": {"kind": "context", "channels": 8, "renders": 32, "epochs": 2},
    }
    run_workflow(tmp_path, config)
    results = tmp_path / "results" / "diffusion"
    assert pd.read_csv(results / "tables/accuracy.csv").estimated.iloc[-1] == 12
    assert (pd.read_csv(results / "bounds.csv").query("method == 'pose'").status == "ok").all()
    assert len(pd.read_csv(results / "tables/training_curve.csv")) == 2
