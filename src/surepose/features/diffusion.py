"""Stable Diffusion's UNet as a backbone: one pass at timestep 0, with no noise and an empty prompt."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from torch import Tensor
from transformers import CLIPTextModel, CLIPTokenizer

from surepose.errors import InputError
from surepose.features.devices import placement


class _AllTapped(Exception):
    """The rest of the UNet, which includes its dearest attention layer, would change no feature map."""


class StableDiffusion:
    def __init__(self, folder: Path, blocks: list[int]):
        """`blocks` count the ResNet blocks of the down path and then the up path, from 1."""
        device, dtype = placement()
        vae = AutoencoderKL.from_pretrained(folder / "vae", low_cpu_mem_usage=False)
        del vae.decoder
        unet = UNet2DConditionModel.from_pretrained(folder / "unet", low_cpu_mem_usage=False)
        self.vae, self.unet = (
            torch.nn.Module.to(network.eval(), device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
            for network in (vae, unet)
        )
        self.prompt = empty_prompt(folder).to(device, dtype)
        self.tapped = tapped_layers(unet, blocks)
        self.outputs: dict[torch.nn.Module, Tensor] = {}
        for layer in self.tapped:
            layer.register_forward_hook(self._keep)

    def _keep(self, layer: torch.nn.Module, _: Any, output: Tensor) -> None:
        self.outputs[layer] = output
        if len(self.outputs) == len(self.tapped):
            raise _AllTapped

    def __call__(self, images: Tensor) -> list[Tensor]:
        pixels = (2 * images - 1).to(self.prompt, memory_format=torch.channels_last)
        # The posterior's mean, since a sample of it would make features differ from run to run.
        latents = self.vae.encode(pixels).latent_dist.mean * self.vae.config.scaling_factor
        self.outputs.clear()
        with suppress(_AllTapped):
            self.unet(latents, 0, self.prompt.expand(len(images), -1, -1))
        return [self.outputs[layer] for layer in self.tapped]


def tapped_layers(unet: Any, blocks: list[int]) -> list[torch.nn.Module]:
    """Each block's residual branch: its second convolution, before the skip is added."""
    layers = [resnet.conv2 for stage in (*unet.down_blocks, *unet.up_blocks) for resnet in stage.resnets]
    if max(blocks) > len(layers):
        raise InputError(f"`features.layers` asks for block {max(blocks)}, but the UNet has {len(layers)}.")
    return [layers[block - 1] for block in blocks]


@torch.no_grad()
def empty_prompt(folder: Path) -> Tensor:
    encoder = CLIPTextModel.from_pretrained(folder / "text_encoder").eval()
    length = encoder.config.max_position_embeddings
    tokens = CLIPTokenizer.from_pretrained(folder / "tokenizer")(
        "", padding="max_length", max_length=length, return_tensors="pt"
    )
    return encoder(tokens.input_ids).last_hidden_state
