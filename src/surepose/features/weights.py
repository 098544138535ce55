"""Finding a backbone's files, in a folder or on the Hugging Face hub."""

from pathlib import Path

from surepose.cache.store import Store
from surepose.errors import InputError
from surepose.io.digests import digest
from surepose.settings.estimation import FeatureSettings

TRANSFORMERS_FILES = ("config.json", "model.safetensors")
DIFFUSERS_FILES = ("config.json", "diffusion_pytorch_model.safetensors")
MODEL_FILES = {
    "dinov2": TRANSFORMERS_FILES,
    "resnet": TRANSFORMERS_FILES,
    "stable_diffusion": (
        *(f"{network}/{name}" for network in ("unet", "vae") for name in DIFFUSERS_FILES),
        *(f"text_encoder/{name}" for name in TRANSFORMERS_FILES),
    ),
}
TOKENIZER_FILES = ("vocab.json", "merges.txt", "tokenizer_config.json", "special_tokens_map.json")


def model_folder(settings: FeatureSettings) -> Path:
    """Only files that the hub's cache lacks touch the network."""
    model, names = settings.model, MODEL_FILES[settings.backbone]
    folder = Path(model).expanduser()
    if not folder.is_dir():
        if settings.backbone == "stable_diffusion":
            names += tuple(f"tokenizer/{name}" for name in TOKENIZER_FILES)
        first, *_ = (_from_hub(model, name) for name in names)
        return first.parents[names[0].count("/")]
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise InputError(
            f"{folder}: has no {missing[0]}. Set `features.model` to a {settings.backbone} model."
        )
    return folder


def weights_digest(store: Store, settings: FeatureSettings) -> str:
    folder = model_folder(settings)
    return digest([store.large_file_digest(folder / name) for name in MODEL_FILES[settings.backbone]])


def _from_hub(model: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{model}: is no folder, and its {name} could not be fetched from the Hugging Face hub.\n"
            "Check the name and the network, or set `features.model` to a folder that holds the model."
        ) from error
