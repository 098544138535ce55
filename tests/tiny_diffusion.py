"""A checkpoint in diffusers' format with Stable Diffusion's layout, few channels and random weights."""

import json

import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel


def save_tiny_checkpoint(folder):
    torch.manual_seed(0)
    UNet2DConditionModel(
        block_out_channels=(16, 32, 32, 32), norm_num_groups=4, cross_attention_dim=16, attention_head_dim=2
    ).save_pretrained(folder / "unet")
    AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(8,) * 4,
        norm_num_groups=2,
    ).save_pretrained(folder / "vae")
    text = CLIPTextConfig(
        vocab_size=2, hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2,
        bos_token_id=0, eos_token_id=1,
    )  # fmt: skip
    CLIPTextModel(text).save_pretrained(folder / "text_encoder")
    (folder / "tokenizer").mkdir()
    (folder / "tokenizer" / "vocab.json").write_text(json.dumps({"<|startoftext|>": 0, "<|endoftext|>": 1}))
    (folder / "tokenizer" / "merges.txt").write_text("#version: 0.2\n")
    return str(folder)
