"""Runs that are killed, damaged, doubled or extended."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import pandas as pd
import pytest
import yaml
from conftest import SMALL_RUN, run_workflow

pytestmark = pytest.mark.slow
CONFIG = SMALL_RUN | {
    "name": "faults",
    "store": "own store",
    "dataset": {"bop": "scenes", "only": [2]},
    "templates": {"views": "coarse_sphere", "turns": 1},
    "preset": "fast",
}


def poses(folder):
    return pd.read_csv(folder / "results/faults/poses.csv").drop(columns="time")


def start(folder, cores, **options):
    (folder / "started.yaml").write_text(yaml.safe_dump(CONFIG))
    command = [sys.executable, "-m", "surepose", "run", "started.yaml", "--cores", str(cores), "poses"]
    return subprocess.Popen(command, cwd=folder, start_new_session=True, stderr=subprocess.DEVNULL, **options)


def entries(folder, kind):
    return {path: path.stat().st_mtime_ns for path in (folder / "own store" / kind).glob("[!.]*.h5")}


@pytest.fixture(scope="module")
def undisturbed(small_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    shutil.copytree(small_run / "scenes", folder / "scenes")
    run_workflow(folder, CONFIG, "poses")
    return folder


def test_killed_runs_then_two_at_once_on_more_cores_give_the_same_poses(undisturbed, tmp_path):
    shutil.copytree(undisturbed / "scenes", tmp_path / "scenes")
    for half_written in ("templates/.draft*", "fits/*.h5"):
        run = start(tmp_path, 1)
        while not any((tmp_path / "own store").glob(half_written)):
            assert run.poll() is None
            time.sleep(0.005)
        os.killpg(run.pid, signal.SIGKILL)
        run.wait()
    assert not (tmp_path / "results/faults/poses.csv").exists()
    assert [run.wait() for run in [start(tmp_path, 2), start(tmp_path, 2)]] == [0, 0]
    pd.testing.assert_frame_equal(poses(tmp_path), poses(undisturbed), check_exact=True)


def test_a_new_photo_costs_only_its_share_despite_a_full_disk_and_a_truncated_cache(undisturbed, tmp_path):
    folder = shutil.copytree(undisturbed, tmp_path / "copy")
    scene = folder / "scenes/test/000001"
    for path in scene.glob("scene_*.json"):
        document = json.loads(path.read_text())
        path.write_text(json.dumps(document | {"50": document["0"]}))
    targets = folder / "scenes/test_targets_bop19.json"
    targets.write_text(
        json.dumps(
            [*json.loads(targets.read_text()), {"scene_id": 1, "im_id": 50, "obj_id": 2, "inst_count": 1}]
        )
    )
    shutil.copy(scene / "rgb/000001.png", scene / "rgb/000050.png")
    before = {kind: entries(folder, kind) for kind in ("features", "hypotheses", "fits")}
    disk_is_full = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (500_000, 500_000))
    assert start(folder, 1, preexec_fn=disk_is_full).wait() != 0
    assert not list(folder.glob("results/faults/work/photos/*/*crops*"))
    for gallery in entries(folder, "galleries"):
        os.truncate(gallery, gallery.stat().st_size // 2)
    run_workflow(folder, CONFIG, "poses")
    for kind, old in before.items():
        assert len(entries(folder, kind).items() - old.items()) == 1, kind
    pd.testing.assert_frame_equal(poses(folder).query("im_id != 50"), poses(undisturbed), check_exact=True)
