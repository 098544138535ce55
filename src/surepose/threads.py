"""Keeping numpy's threads out of torch's way."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController


def serial_numpy() -> AbstractContextManager[object]:
    """OpenBLAS's threads spin after each small product, on the cores that the next network needs."""
    return _openblas().limit(limits=1)


@cache
def _openblas() -> ThreadpoolController:
    loaded = ThreadpoolController().select(internal_api="openblas")
    return loaded.select(
        filepath=[each["filepath"] for each in loaded.info() if "torch" not in each["filepath"]]
    )
