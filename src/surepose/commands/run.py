"""surepose run"""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

from surepose.errors import InputError
from surepose.io.config import WORKFLOW, read_settings

SETS_CORES = ("-c", "--cores", "-j", "--jobs", "--profile", "--workflow-profile")


def run(config: Path, arguments: list[str]) -> int:
    read_settings(config)  # Snakemake's own complaints about a file are tracebacks
    arguments = with_shipped_profiles(arguments)
    cores = [] if any(word.startswith(SETS_CORES) for word in arguments) else ["--cores", "all"]
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")]
    command += ["--configfile", str(config), *cores, "--rerun-incomplete", "--nolock", *arguments]
    # Snakemake's lock outlives a killed run. This one is the kernel's, and ends with the process.
    lock = FileLock(Path(".snakemake", "surepose.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print("Waiting for another run in this folder to finish.", file=sys.stderr)
        lock.acquire()
    try:
        return subprocess.call(command)
    finally:
        lock.release()


def with_shipped_profiles(arguments: list[str]) -> list[str]:
    """`--profile NAME` means ours, unless Snakemake finds the user's or the site's own under that name."""
    words: list[str] = []
    for argument in arguments:
        for word in argument.split("=", 1) if argument.startswith("--profile=") else [argument]:
            words.append(_profile(word) if words[-1:] == ["--profile"] else word)
    return words


def _profile(name: str) -> str:
    from snakemake.cli import get_profile_dir

    shipped = {path.name: path for path in (WORKFLOW / "profiles").iterdir()}
    if name not in shipped or get_profile_dir(name):
        return name
    if name == "slurm" and not find_spec("snakemake_executor_plugin_slurm"):
        raise InputError(
            "`--profile slurm` needs Snakemake's SLURM plugin. Install it with\n"
            '  pip install snakemake-executor-plugin-slurm "numpy<2"\n'
            "The limit on numpy is for bpy, so leave it out on Python 3.12 and later."
        )
    return str(shipped[name])
