import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from filelock import FileLock

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="LM-O is not beside the checkout")

# Two test workers share two cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # a thread that spins on a busy core stalls its team
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of some 200 jobs compiles the package again


@pytest.fixture(scope="session", autouse=True)
def session_folder(tmp_path_factory):
    """One for all workers. It holds the store, so that tests neither use nor fill the user's."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ["SUREPOSE_STORE"] = str(folder / "store")
    return folder


def run_workflow(folder, config, *arguments, check=True, environment=None):
    """`surepose run` in `folder`; gives what it printed."""
    folder.mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "surepose", "run", "config.yaml", "--cores", "1", *arguments]
    done = subprocess.run(
        command,
        cwd=folder,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | (environment or {}),
    )
    assert (done.returncode == 0) == check, done.stdout[-6000:]
    return done.stdout


FEW_TEMPLATES = {"templates": {"views": "coarse_sphere", "turns": 4}}
SMALL_RUN = FEW_TEMPLATES | {
    "name": "small",
    "dataset": {"bop": "scenes"},
    "boxes": "gt",
    "epsilon": [0.05, 0.4],
    "tolerance": {"rotation_deg": 5, "translation_mm": 15},
}


@pytest.fixture(scope="session")
def small_run(session_folder):
    """Where SMALL_RUN has finished, on Blender scenes with two cartons and a pulley. Read only."""
    folder = session_folder / "small_run"
    with FileLock(session_folder / "small_run.lock"):
        if not (folder / "finished").exists():
            made_up = {"parts": ["carton", "pulley", "carton"], "photos": 12}
            run_workflow(folder, {"name": "made", "dataset": {"made_up": made_up}}, "scenes")
            shutil.copytree(folder / "results" / "made" / "scenes", folder / "scenes", dirs_exist_ok=True)
            run_workflow(folder, SMALL_RUN, "--cores", "2")  # the other worker is soon waiting for it
            (folder / "finished").touch()
    return folder


@pytest.fixture
def run_copy(small_run, tmp_path):
    return Path(shutil.copytree(small_run, tmp_path / "a copy"))
