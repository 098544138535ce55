import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trimesh
from drawn import made_up_observation, made_up_part

from surepose.cache import keys
from surepose.cache.records import load_records, save_records
from surepose.cache.store import Store
from surepose.geometry.crops import intrinsics
from surepose.geometry.poses import Pose
from surepose.io.dataset import object_entry
from surepose.pose.onboarding.parts import part_of
from surepose.pose.records import Outcome, Scene
from surepose.render import templates
from surepose.render.raster import draw
from surepose.settings.estimation import TemplateSettings
from surepose.status import Status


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
    used = {module for module, _ in keys.reached(f"surepose.stages.{stage}")}
    assert "surepose.pose.records" in used and "surepose.io.bop.truth" not in used


SOURCE = {
    "step": "from surepose.tools import used\n\ndef step(x):\n    return used(x)\n",
    "tools": "LIMIT = 3\nOTHER = 1\ndef used(x):\n    return x + LIMIT\ndef unused():\n    return OTHER\n",
}


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("def used(x):\n", 'def used(x):  # why\n    """What."""\n\n', False),
        ("OTHER = 1", "OTHER = 2", False),
        ("LIMIT = 3", "LIMIT = 4", True),
        ("x + LIMIT", "x - LIMIT", True),
        ("OTHER = 1", "OTHER = 1\nprint(OTHER)", True),
    ],
)
def test_a_key_follows_only_the_code_that_its_step_reaches(tmp_path, old, new, changes):
    (tmp_path / "surepose").mkdir()
    script = "import sys; from surepose.cache import keys; keys.SOURCES = keys.Path(sys.argv[1]); "
    digests = []
    for tools in (SOURCE["tools"], SOURCE["tools"].replace(old, new)):
        for name, text in (SOURCE | {"tools": tools}).items():
            (tmp_path / "surepose" / f"{name}.py").write_text(text)
        command = [sys.executable, "-c", script + "print(keys.code_digest('surepose.step'))", tmp_path]
        digests.append(subprocess.check_output(command))
    assert (digests[0] != digests[1]) == changes


def test_a_typed_record_comes_back_whole(tmp_path):
    seen = made_up_observation(Pose(np.eye(3)[::-1].T, np.array([1.0, 2, np.inf])))
    scene = Scene([Outcome(5, Status.DECLINED, "é", (1.0, 2.0, 3.0, 4.5), seen, {"distance": 0.1})])
    save_records(tmp_path / "records.h5", [scene, Scene([])])
    first, second = load_records([tmp_path / "records.h5"], Scene[Outcome])
    (read,) = first.final
    assert (read.status, read.message, read.box, second.final) == (Status.DECLINED, "é", (1, 2, 3, 4.5), [])
    assert isinstance(read.status, Status) and np.array_equal(read.observation.pose.matrix, seen.pose.matrix)


def test_templates_that_stood_in_for_blenders_are_not_kept_once_it_works(tmp_path, monkeypatch):
    pytest.importorskip("bpy")
    part, settings = made_up_part("plate"), TemplateSettings(views="coarse_sphere")
    with monkeypatch.context() as broken:
        broken.setattr(templates, "blender_fault", lambda: "libSM.so.6 is missing")
        assert templates.templates_of(Store(tmp_path), part, settings).renderer == "rasteriser"
    assert templates.templates_of(Store(tmp_path), part, settings).renderer == "blender"


def test_a_dense_mesh_gets_a_low_poly_that_looks_like_it(tmp_path):
    ball = trimesh.creation.icosphere(5, 50).apply_scale([1, 0.7, 0.5])
    ball.export(path := tmp_path / "ball.ply")
    part = part_of(Store(tmp_path), object_entry(1, "ball", path, "mm"))
    ahead, K = Pose.shift(np.array([0, 0, 500.0])), intrinsics(500, 128)
    whole, low_poly = (draw(mesh, ahead, K, (128, 128)).mask for mesh in (part.mesh, part.low_poly))
    assert (
        len(part.low_poly.faces) < len(part.mesh.faces) / 2 and (whole ^ low_poly).sum() < 0.01 * whole.sum()
    )
