"""Finding a backbone's files, in a folder or on the Hugging Face hub."""

from pathlib import Path

from surepose.errors import InputError
from surepose.io.digests import digest
from surepose.io.store import Record, Store

DEFAULT_MODELS = {"dinov2": "facebook/dinov2-small"}
FILES = {"dinov2": ("config.json", "model.safetensors")}


def model_files(backbone: str, model: str | None) -> dict[str, Path]:
    """The files by their names in the model's folder. Only missing ones touch the network."""
    model = model or DEFAULT_MODELS[backbone]
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return {name: _from_hub(model, name) for name in FILES[backbone]}
    files = {name: folder / name for name in FILES[backbone]}
    if missing := [name for name, path in files.items() if not path.is_file()]:
        raise InputError(f"{folder}: no {', '.join(missing)}. Set `features.model` to a {backbone} model.")
    return files


def weights_digest(store: Store, settings: Record) -> str:
    files = model_files(settings["backbone"], settings.get("model"))
    return digest([store.large_file_digest(path) for path in files.values()])


def _from_hub(model: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{model}: not a folder, and its {name} could not be fetched from the Hugging Face hub.\n"
            "Check the name and the network, or set `features.model` to a folder that holds the model."
        ) from error
