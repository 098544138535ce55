"""What can be checked without a cluster. The scripts in cluster/ run the real thing."""

import json
import re
import subprocess
import sys

import pytest

from surepose.commands.run import with_shipped_profiles
from surepose.io.config import WORKFLOW
from surepose.io.documents import read_yaml


@pytest.mark.parametrize("given", [["--profile", "gpu"], ["--profile=gpu"]])
def test_a_shipped_profile_is_found_by_name(given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shipped = str(WORKFLOW / "profiles" / "gpu")
    assert with_shipped_profiles(["local", *given, "-n"]) == ["local", "--profile", shipped, "-n"]


def test_the_users_own_profile_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slurm").mkdir()
    (tmp_path / "slurm" / "config.yaml").write_text("jobs: 3")
    assert with_shipped_profiles(["--profile", "slurm"]) == ["--profile", "slurm"]


@pytest.mark.parametrize("profile", ["local", "gpu"])
def test_a_network_asks_for_a_gpu_only_where_there_is_one(profile, tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("part.ply", "camera.json", "photos/1.png"):  # planning lists files without parsing them
        (tmp_path / name).touch()
    dataset = {"objects": [{"mesh": "part.ply"}], "units": "mm", "camera": "camera.json", "images": "photos"}
    (tmp_path / "run.json").write_text(json.dumps({"name": "x", "dataset": dataset, "boxes": "detect"}))
    command = [sys.executable, "-m", "snakemake", "--snakefile", WORKFLOW / "Snakefile", "features"]
    command += ["--configfile", "run.json", "--profile", WORKFLOW / "profiles" / profile, "--dry-run"]
    planned = subprocess.check_output(command, cwd=tmp_path, text=True)
    resources = dict(re.findall(r"rule (\w+):.*?resources: (.*?)\n", planned, re.DOTALL))
    assert ("gpu=1" in resources["embed_crops"]) == (profile == "gpu")
    assert "gpu" not in resources["cut_crops"]


def test_conda_installs_the_torch_that_the_figures_were_measured_with():
    *_, through_pip = read_yaml(WORKFLOW / "envs" / "surepose.yaml")["dependencies"]
    pins = [line for line in (WORKFLOW / "constraints.txt").read_text().splitlines() if "==" in line]
    assert pins and set(pins) <= set(through_pip["pip"])
