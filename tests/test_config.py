import functools
import http.server
import threading
import zipfile

import pytest
from conftest import ROOT, run_workflow
from snakemake.cli import parse_config

from surepose.errors import InputError
from surepose.io.bop.download import download_dataset
from surepose.settings.run import RunSettings
from surepose.stages.plan import load_config
from surepose.stages.split import draw

MINIMAL = {"name": "run", "dataset": {"bop": "somewhere"}}


@pytest.mark.parametrize(
    "path", [*ROOT.glob("config/*.yaml"), *ROOT.glob("benchmarks/*.yaml")], ids=lambda p: p.name
)
def test_shipped_configs_are_valid(path):
    assert load_config([path], {}).preset == "default"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"epsilon": [0.1, 1.5]}, r"`epsilon\[1\]`"),
        ({"epsilon": float("nan")}, "`epsilon"),
        ({"preset": "quick"}, "`preset`"),
        ({"name": "../elsewhere"}, "`name`"),
        ({"templates": {"turn": 4}}, "`templates.turn` is unknown. Did you mean `turns`"),
        ({"templates": {"turns": 4.5}}, "`templates.turns`"),
        ({"templates": {"turns": True}}, "`templates.turns`"),
        ({"tolerance": {}}, "`tolerance`"),
        ({"features": {"size": 200}}, "`features.size`"),
        ({"dataset": {"bopp": "x"}}, "`dataset.bopp` is unknown. Did you mean `bop`"),
        ({"dataset": {"bop": "x", "camera": "y"}}, "`dataset.camera` is unknown"),
        ({"keypoints": {"detections": "x"}}, "`keypoints`"),
    ],
)
def test_bad_settings_are_refused_by_name(change, named):
    with pytest.raises(InputError, match=named):
        RunSettings.checked(MINIMAL | change)


def test_the_demo_does_not_leak_into_a_run(tmp_path):
    (tmp_path / "mine.yaml").write_text("name: mine\ndataset: {bop: data}\n")
    mine, demo = load_config([tmp_path / "mine.yaml"], {}), load_config([], {"epsilon": ["0.2"]})
    assert (mine.templates.views, mine.aggregator.kind) == ("sphere", "none")
    assert (demo.name, demo.epsilon) == ("demo", [0.2])


def test_text_from_the_command_line_takes_each_keys_own_type():
    words = [
        "together=false",
        "name=true",
        "confidence=none",
        "epsilon=[0.2, 1e-2]",
        "features={megabytes: 1}",
    ]
    settings = load_config([], parse_config(words))
    assert (settings.together, settings.name, settings.confidence) == (False, "true", None)
    assert settings.epsilon == [0.2, 0.01] and repr(settings.features.megabytes) == "1"
    assert load_config([], parse_config(["name=2024"])).name == "2024"
    assert load_config([], {}).confidence == 0.9


def test_paths_may_start_beside_the_config_file(tmp_path):
    (tmp_path / "photos of mine").mkdir()
    config = RunSettings.checked(
        {"name": "a", "dataset": {"bop": "photos of mine"}, "boxes": "GT"}, folder=tmp_path
    )
    assert (config.dataset.bop, config.boxes) == (str(tmp_path / "photos of mine"), "gt")


def test_the_split_is_even_and_follows_its_seed():
    first, second = ([draw(seed, 2, im_id) < 0.5 for im_id in range(2000)] for seed in (0, 1))
    assert 900 < sum(first) < 1100 and 900 < sum(a != b for a, b in zip(first, second)) < 1100


@pytest.fixture
def server(tmp_path):
    served = tmp_path / "served"
    served.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield served, f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_a_rule_downloads_bop_archives(server, small_run, tmp_path):
    (served, url), scenes = server, small_run / "scenes"
    contents = {
        "toy_base.zip": ("*.json", "toy/"),
        "toy_models.zip": ("models/*", ""),
        "toy_test.zip": ("test/**/*", ""),
    }
    for name, (pattern, prefix) in contents.items():
        with zipfile.ZipFile(served / name, "w") as archive:
            for path in scenes.glob(pattern):
                archive.write(path, prefix + str(path.relative_to(scenes)))
    config = {
        "name": "toy",
        "dataset": {"bop": "data/toy", "download": {"url": url, "archives": list(contents)}},
    }
    run_workflow(tmp_path / "run", config, "split")
    assert (tmp_path / "run/data/toy/test_targets_bop19.json").is_file()
    assert len((tmp_path / "run/results/toy/split.csv").read_text().splitlines()) == 13
    assert "Nothing to be done" in run_workflow(tmp_path / "run", config, "split")


def test_a_failed_download_leaves_no_dataset(server, tmp_path):
    served, url = server
    (served / "broken.zip").write_bytes(b"PK, and then the line went dead")
    for name, cause in (("absent.zip", "could not be downloaded"), ("broken.zip", "not a whole ZIP")):
        with pytest.raises(InputError, match=cause):
            download_dataset(tmp_path / "toy", url, [name])
    assert not (tmp_path / "toy").exists()
