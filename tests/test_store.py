import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trimesh

from surepose.cache.store import Store
from surepose.geometry.crops import intrinsics
from surepose.geometry.poses import Pose
from surepose.io.dataset import object_entry
from surepose.io.digests import modules_used
from surepose.pose.onboarding.parts import part_of
from surepose.render.raster import draw


class Maker:
    calls = 0

    def __call__(self):
        self.calls += 1
        return {"values": np.arange(50_000), "nested": {"name": "é", "number": 2.5}}


def test_an_entry_is_made_once_for_its_ingredients(tmp_path):
    store, make = Store(tmp_path), Maker()
    with ThreadPoolExecutor(4) as pool:
        records = list(pool.map(lambda _: store.record("kind", [np.ones(3), "a"], make), range(4)))
    assert make.calls == 1 and records[3]["nested"] == {"name": "é", "number": 2.5}
    store.record("kind", [np.zeros(3), "a"], make)
    assert make.calls == 2


@pytest.mark.parametrize("kept", [0, 100, 0.5, 0.999])
def test_a_truncated_entry_is_made_again(tmp_path, kept):
    store, make = Store(tmp_path), Maker()
    store.record("kind", 1, make)
    path = store.path("kind", 1)
    os.truncate(path, kept if kept >= 1 else int(kept * path.stat().st_size))
    assert store.record("kind", 1, make)["values"][-1] == 49_999 and make.calls == 2


def test_an_entry_under_the_wrong_name_is_not_trusted(tmp_path):
    store = Store(tmp_path)
    store.record("kind", 1, lambda: {"value": 1})
    store.path("kind", 1).rename(store.path("kind", 2))
    assert store.record("kind", 2, lambda: {"value": 2})["value"] == 2


@pytest.mark.parametrize(
    ("fault", "codes"),
    [
        ("file.flush(); os.kill(os.getpid(), signal.SIGKILL)", {-signal.SIGKILL}),
        (
            "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); file['more'] = list(range(99_999))",
            {1, -signal.SIGSEGV},
        ),
    ],
    ids=["killed", "no room"],
)
def test_an_interrupted_write_leaves_no_entry(tmp_path, fault, codes):
    script = f"""
import os, resource, signal, sys
from surepose.cache.store import Store
def write(file):
    file['values'] = [7]
    {fault}
Store(sys.argv[1]).file('kind', 1, write)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True).returncode in codes
    assert Store(tmp_path).record("kind", 1, Maker())["values"][0] == 0
    assert [path.suffix for path in (tmp_path / "kind").iterdir() if path.suffix != ".lock"] == [".h5"]


@pytest.mark.parametrize("stage", ["detect", "retrieve", "refine", "keypoints", "bounds"])
def test_estimation_cannot_reach_the_ground_truth(stage):
    used = modules_used(f"surepose.stages.{stage}")
    assert "surepose.io.store" in used and "surepose.io.truth" not in used


def test_a_dense_mesh_gets_a_low_poly_that_looks_like_it(tmp_path):
    ball = trimesh.creation.icosphere(5, 50).apply_scale([1, 0.7, 0.5])
    ball.export(path := tmp_path / "ball.ply")
    part = part_of(Store(tmp_path), object_entry(1, "ball", path, "mm"))
    ahead, K = Pose.shift(np.array([0, 0, 500.0])), intrinsics(500, 128)
    whole, low_poly = (draw(mesh, ahead, K, (128, 128)).mask for mesh in (part.mesh, part.low_poly))
    assert (
        len(part.low_poly.faces) < len(part.mesh.faces) / 2 and (whole ^ low_poly).sum() < 0.01 * whole.sum()
    )
