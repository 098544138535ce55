"""surepose run"""

import subprocess
import sys
from pathlib import Path

from filelock import FileLock, Timeout

from surepose.io.config import WORKFLOW, read_settings

SETS_CORES = ("-c", "--cores", "-j", "--jobs", "--profile", "--workflow-profile")


def run(config: Path, arguments: list[str]) -> int:
    read_settings(config)  # Snakemake's own complaints about a file are tracebacks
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
