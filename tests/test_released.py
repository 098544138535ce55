"""What users stored with a release opens whole."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import SHARED

from surepose import Calibration, Estimator, InputError
from surepose.cache.store import Store
from surepose.features.aggregators import SIDE, load_aggregator
from surepose.features.extractor import Extractor
from surepose.io.bop.labels import precision_in
from surepose.io.bop.truth import read_truth
from surepose.io.config import read_settings
from surepose.io.listing import list_dataset
from surepose.pose.onboarding.parts import part_of
from surepose.pose.trained import read_trained
from surepose.render.synthetic.close_ups import sample_pictures
from surepose.settings.estimation import FeatureSettings
from surepose.settings.run import RunSettings

RELEASED = SHARED.parent / "released" / "d269ca6"
needs_samples = pytest.mark.skipif(not RELEASED.is_dir(), reason="the samples are not beside the checkout")


@pytest.mark.parametrize(
    "path",
    [
        Path(__file__).parent / "stored" / "calibration_2.json",
        pytest.param(RELEASED / "calibration.json", marks=needs_samples),
    ],
)
def test_a_calibration_opens_whole_and_says_how_to_renew_it(path, tmp_path):
    Calibration.load(path).save(tmp_path / "again.json")
    stored, again = (json.loads(each.read_text()) for each in (path, tmp_path / "again.json"))
    stored["objects"] = {obj_id: entry | {"details": {}} for obj_id, entry in stored["objects"].items()}
    assert again == {"object_set": stored.pop("company"), "cameras": []} | stored | {"version": 3}
    with pytest.raises(InputError, match=r"scoring version 3.*\n.*surepose calibrate"):
        Estimator("any.stl", "mm", calibration=path)


@needs_samples
def test_labels_open_and_are_of_the_calibrations_mesh(tmp_path, monkeypatch):
    monkeypatch.chdir(RELEASED / "labelled")
    dataset = list_dataset(RunSettings.checked(read_settings(Path("config.yaml"))).dataset)
    assert len(dataset.photos) == len(read_truth(dataset.labelled_scenes)) == 24
    made_with = Calibration.load(RELEASED / "calibration.json").objects["1"]
    assert precision_in(Path())[1] == made_with.labels
    assert part_of(Store(), dataset.objects[0]).source_digest == made_with.mesh


@needs_samples
def test_trained_weights_open_and_run():
    picture = np.array(sample_pictures(1, 224))
    extractor = Extractor(Store(), FeatureSettings.checked({"layers": [7, 10]}))
    aggregator = load_aggregator(RELEASED / "aggregator.safetensors", extractor.identity)
    maps = extractor.feature_maps(picture)
    assert aggregator(maps).norm(dim=2).numpy() == pytest.approx(np.ones((1, SIDE * SIDE)), abs=1e-3)
    mask = read_trained(RELEASED / "trained_1.safetensors").mask(taps=maps[1:], whole=True)
    assert mask.shape == (32, 32) and 0 <= mask.min() < mask.max() <= 1
