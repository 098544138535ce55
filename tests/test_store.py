import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from surepose.io.digests import modules_used
from surepose.io.store import Store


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
from surepose.io.store import Store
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
