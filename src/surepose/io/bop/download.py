"""Fetching BOP's archives."""

import shutil
import tempfile
import zipfile
from pathlib import Path

import requests
from tqdm import tqdm

from surepose.errors import InputError


def download_dataset(folder: Path, url: str, archives: list[str]) -> None:
    """Unpack `archives` into `folder`, which appears only when it is whole. One that exists is left alone."""
    if folder.exists():
        return
    downloads = folder.with_name(f"{folder.name}.downloads")  # kept, so that a second try goes on from here
    downloads.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=downloads) as scratch:
        unpacked = Path(scratch, "dataset")
        for name in archives:
            if not (downloads / name).exists():
                _fetch(f"{url.rstrip('/')}/{name}", Path(scratch, name))
                Path(scratch, name).replace(downloads / name)
            _unpack(downloads / name, unpacked)
        unpacked.rename(folder)
    shutil.rmtree(downloads)


def _fetch(url: str, path: Path) -> None:
    try:
        with requests.get(url, stream=True, timeout=60) as response, path.open("wb") as file:
            response.raise_for_status()
            size = int(response.headers.get("content-length", 0))
            with tqdm(desc=path.name, total=size, unit="B", unit_scale=True, mininterval=2) as progress:
                for block in response.iter_content(1 << 20):
                    progress.update(file.write(block))
    except requests.RequestException as error:
        raise InputError(
            f"{url}: could not be downloaded ({type(error).__name__}).\n"
            "Check the network and `dataset.download`, or set `dataset.bop` to a folder that has the data."
        ) from error


def _unpack(path: Path, folder: Path) -> None:
    """The base archive wraps its files in a folder named for the dataset; the others do not."""
    wrapper = path.stem.removesuffix("_base") + "/"
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                member.filename = member.filename.removeprefix(wrapper)
                if member.filename:
                    archive.extract(member, folder)
    except zipfile.BadZipFile as error:
        path.unlink()
        raise InputError(f"{path.name}: the download is not a whole ZIP archive. Run again.") from error
