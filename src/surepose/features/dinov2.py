"""DINOv2's patch tokens, straight from its weights: importing transformers would take longer than a pose."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from surepose.errors import InputError
from surepose.features.devices import Layer, frozen_linear, placement
from surepose.features.imagenet import normalised


class Dinov2:
    def __init__(self, folder: Path, blocks: list[int]):
        """`blocks` are the tapped blocks, counted from 1."""
        self.config = json.loads((folder / "config.json").read_bytes())
        if self.config.get("model_type") != "dinov2" or self.config.get("use_swiglu_ffn"):
            raise InputError(f"{folder}: is not DINOv2 small, base or large. Check `features.model`.")
        if max(blocks) > (depth := self.config["num_hidden_layers"]):
            raise InputError(f"`features.layers` asks for block {max(blocks)}, but the model has {depth}.")
        self.blocks = blocks
        self.device, self.dtype = placement()
        weights = load_file(folder / "model.safetensors")
        self.class_token = weights["embeddings.cls_token"].to(self.device)
        self.positions = weights["embeddings.position_embeddings"].to(self.device)
        self.patches = [
            each.to(self.device, self.dtype)
            for each in _pair(weights, "embeddings.patch_embeddings.projection")
        ]
        self.layers = [self._layer(weights, f"encoder.layer.{index}") for index in range(max(blocks))]
        self._resized_positions: dict[tuple[int, int], Tensor] = {}

    def _layer(self, weights: dict[str, Tensor], prefix: str) -> dict[str, Layer]:
        def after_norm(norm: str, *linears: str, gelu: bool = False) -> Layer:
            gain, shift = _pair(weights, f"{prefix}.{norm}")
            weight, bias = map(torch.cat, zip(*(_pair(weights, f"{prefix}.{name}") for name in linears)))
            return frozen_linear(weight * gain, bias + weight @ shift, gelu)

        def scaled(linear: str, layer_scale: str) -> Layer:
            weight, bias = _pair(weights, f"{prefix}.{linear}")
            gain = weights[f"{prefix}.{layer_scale}.lambda1"]
            return frozen_linear(weight * gain[:, None], bias * gain)

        return {
            "attend": after_norm("norm1", *(f"attention.attention.{n}" for n in ("query", "key", "value"))),
            "merge": scaled("attention.output.dense", "layer_scale1"),
            "widen": after_norm("norm2", "mlp.fc1", gelu=True),
            "narrow": scaled("mlp.fc2", "layer_scale2"),
        }

    def _positions(self, grid: tuple[int, int]) -> Tensor:
        if grid not in self._resized_positions:
            side = round((self.positions.shape[1] - 1) ** 0.5)
            square = self.positions[:, 1:].mT.unflatten(2, (side, side))
            self._resized_positions[grid] = F.interpolate(square, grid, mode="bicubic").flatten(2).mT
        return self._resized_positions[grid]

    def __call__(self, images: Tensor) -> list[Tensor]:
        """RGB (B, 3, H, W) in [0, 1] to one (B, C, H / 14, W / 14) map per tapped block."""
        patches = F.conv2d(normalised(images), self.patches[0], self.patches[1], self.config["patch_size"])
        grid = patches.shape[2], patches.shape[3]
        first = (self.class_token + self.positions[:, :1]).expand(len(images), -1, -1)
        # The residual stream stays in float32, where small updates are not rounded away.
        tokens = torch.cat([first, patches.flatten(2).mT + self._positions(grid)], 1)
        feature_maps = {}
        for block, layer in enumerate(self.layers, 1):
            heads = layer["attend"](self._norm(tokens))
            query, key, value = heads.unflatten(2, (3, self.config["num_attention_heads"], -1)).permute(
                2, 0, 3, 1, 4
            )
            attended = _attention(query, key, value).transpose(1, 2).flatten(2)
            tokens = tokens + layer["merge"](attended)
            tokens += layer["narrow"](layer["widen"](self._norm(tokens)))
            if block in self.blocks:
                feature_maps[block] = tokens[:, 1:].mT.unflatten(2, grid)
        return [feature_maps[block] for block in self.blocks]

    def _norm(self, tokens: Tensor) -> Tensor:
        return F.layer_norm(tokens, tokens.shape[-1:], eps=self.config["layer_norm_eps"]).to(self.dtype)


def _attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    if query.dtype == torch.bfloat16:  # the CPU's fused kernel is less than half as fast in bfloat16
        return (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1) @ value
    return F.scaled_dot_product_attention(query, key, value)


def _pair(weights: dict[str, Tensor], name: str) -> tuple[Tensor, Tensor]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]
