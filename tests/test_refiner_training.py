import numpy as np
import pandas as pd
import pytest
import torch
from conftest import run_workflow
from safetensors.torch import load_file

from surepose.cache.store import Store
from surepose.pose.refinement.flownet import inference_network, shipped_network
from surepose.settings.run import RefinerTraining
from surepose.training import loop, refiner
from surepose.training.flow_batches import random_batch

TINY = {"steps": [2, 2], "shapes": 1, "batch": 4, "seed": 0}


def test_the_shipped_weights_know_the_flow_of_the_rules_samples_and_its_spread():
    """Fails if the recipe's conventions drift from those that the weights were trained with."""
    torch.manual_seed(0)
    stock, network = refiner.blob_stock(4, (0, 1), workers=2), shipped_network()
    assert torch.equal(stock.cutouts[:8], refiner.blob_stock(1, (0, 1), workers=1).cutouts)
    inputs, flows = map(torch.cat, zip(*(random_batch(stock, 4) for _ in range(6))))
    predicted = network(inputs.to(next(network.parameters()))).cpu()
    on = (inputs[:, 6:7, ::2, ::2] > 0).expand_as(flows)
    errors = (predicted[:, :2] - flows).abs()[on]
    assert errors.median() < 0.25 * flows[on].abs().median()
    assert (errors / predicted[:, 2:][on].exp()).median() == pytest.approx(np.log(2), rel=0.3)


def test_a_killed_run_resumes_and_the_rule_writes_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    whole, curve = refiner.train_from_nothing(
        Store(tmp_path / "undisturbed"), RefinerTraining(**TINY), workers=1
    )
    lives = iter(range(3))
    monkeypatch.setattr(refiner, "random_batch", lambda *given: (next(lives), random_batch(*given))[1])
    with pytest.raises(StopIteration):
        refiner.train_from_nothing(Store(tmp_path / "store"), RefinerTraining(**TINY), workers=1)

    config = {"name": "r", "dataset": {"bop": "absent"}, "store": "store", "refiner_training": TINY}
    run_workflow(tmp_path, config, "refiner")
    results = tmp_path / "results" / "r"
    assert "Resuming after step 1 of 2" in (results / "logs" / "refiner.log").read_text()
    weights = load_file(results / "refiner" / "refiner.safetensors")
    for name, value in whole.named_parameters():
        assert torch.allclose(weights[name].float(), value.cpu(), atol=1e-3)
    inference_network(weights)
    pd.testing.assert_frame_equal(pd.read_csv(results / "refiner" / "training_curve.csv"), curve, rtol=1e-3)
    assert "| Samples | 16, in batches of 4 |" in (results / "refiner" / "refiner.md").read_text()
