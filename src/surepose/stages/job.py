"""Running a stage as a Snakemake job."""

import gc
import logging
import os
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

from pydantic import validate_call

from surepose.errors import InputError
from surepose.threads import serial_numpy

log = logging.getLogger("surepose")


def run_job(snakemake: Any, stage: Callable[..., None]) -> None:
    """Call `stage` with the rule's named inputs, outputs and parameters, as the types that it declares.

    Unnamed ones only order jobs.
    """
    gc.freeze()  # or the job's exit searches all of torch's objects for garbage
    os.environ["OPENCV_FOR_THREADS_NUM"] = str(snakemake.threads)
    to_file, to_terminal = logging.FileHandler(snakemake.log[0], "w", "utf-8"), logging.StreamHandler()
    to_file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    to_terminal.setLevel(logging.WARNING)
    log.handlers, log.propagate = [to_file, to_terminal], False
    log.setLevel(logging.INFO)

    files = {
        name: str(value) if isinstance(value, str) else list(map(str, value))
        for name, value in [*snakemake.input.items(), *snakemake.output.items()]
        if value
    }
    settings = {name: value for name, value in snakemake.params.items() if name != "rerun_on"}
    started = time.perf_counter()
    try:
        with serial_numpy():
            validate_call(stage)(**files, **settings)
    except (InputError, OSError) as error:
        log.error("%s", error)
        sys.exit(1)
    except Exception:
        log.exception("%s failed", snakemake.rule)
        sys.exit(1)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    log.info(
        "%s finished in %.1f s, with at most %.0f MB", snakemake.rule, time.perf_counter() - started, peak_mb
    )
