"""Stage: fetch a BOP dataset."""

from pathlib import Path
from typing import Any

from surepose.io.bop.download import download_dataset
from surepose.io.files import write_json


def download(receipt: Path, source: dict[str, Any]) -> None:
    """The folder is no declared output, because Snakemake would delete it before a rerun."""
    download_dataset(Path(source["folder"]), source["url"], source["archives"])
    write_json(receipt, source)
