"""Stage: fetch a BOP dataset."""

from pathlib import Path

from surepose.io.download import download_dataset
from surepose.io.files import write_json


def download(receipt: Path, folder: str, url: str, archives: list[str]) -> None:
    """The folder is no declared output, because Snakemake would delete it before a rerun."""
    download_dataset(Path(folder), url, archives)
    write_json(receipt, {"folder": folder, "url": url, "archives": archives})
