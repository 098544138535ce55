"""Our Stable Diffusion extraction against a plain fp32 diffusers loop, and how well the features agree.

usage: python benchmarks/diffusion_speed.py [MODEL] [IMAGES]
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from diffusers import AutoencoderKL, UNet2DConditionModel

from surepose.cache.store import Store
from surepose.features.devices import placement
from surepose.features.diffusion import empty_prompt, tapped_layers
from surepose.features.extractor import GPU_BATCH, Extractor
from surepose.features.weights import model_folder
from surepose.render.synthetic.close_ups import sample_pictures
from surepose.settings.estimation import FeatureSettings


def plain_loop(settings: FeatureSettings) -> Callable[[np.ndarray], list[torch.Tensor]]:
    folder, device = model_folder(settings), placement()[0]
    vae = AutoencoderKL.from_pretrained(folder / "vae").to(device)
    unet = UNet2DConditionModel.from_pretrained(folder / "unet").to(device)
    prompt, feature_maps = empty_prompt(folder).to(device), []
    for layer in tapped_layers(unet, settings.layers):
        layer.register_forward_hook(lambda _layer, _inputs, output: feature_maps.append(output))

    @torch.no_grad()
    def extract(images: np.ndarray) -> list[torch.Tensor]:
        feature_maps.clear()
        pixels = torch.from_numpy(images).to(device).permute(0, 3, 1, 2) / 127.5 - 1
        unet(vae.encode(pixels).latent_dist.mean * vae.config.scaling_factor, 0, prompt)
        return list(feature_maps)

    return extract


def timed(
    extract: Callable[[np.ndarray], list[torch.Tensor]], images: np.ndarray, batch: int
) -> tuple[float, list]:
    first = [feature_map[:1].float().cpu() for feature_map in extract(images[:batch])]
    started = time.perf_counter()
    for start in range(0, len(images), batch):
        extract(images[start : start + batch])[-1].sum().item()  # waits for a GPU
    return (time.perf_counter() - started) / len(images), first


def main(model: str | None = None, count: str = "64") -> None:
    settings = FeatureSettings.checked({"backbone": "stable_diffusion"} | ({"model": model} if model else {}))
    images = np.array(sample_pictures(int(count), settings.size))
    plain, expected = timed(plain_loop(settings), images, 1)
    ours, feature_maps = timed(
        Extractor(Store(), settings).raw_feature_maps,
        images,
        GPU_BATCH if placement()[0].type == "cuda" else 1,
    )
    cosine = min(torch.cosine_similarity(a, b).mean().item() for a, b in zip(feature_maps, expected))
    print(f"{placement()[0]}: plain {plain * 1e3:.1f} ms, ours {ours * 1e3:.1f} ms, ratio {plain / ours:.1f}")
    print(f"The mean cosine between patches is {cosine:.4f} in the feature map that agrees least.")


if __name__ == "__main__":
    main(*sys.argv[1:])
