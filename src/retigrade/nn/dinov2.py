"""DINOv2's weights as their authors publish them, under the names of timm's ViT."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

_REPOSITORIES = {
    f"vit_{size}_patch14_dinov2": f"facebook/dinov2-{size}" for size in ("small", "base", "large")
}
_RENAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer": "blocks",
    "attention.output.dense": "attn.proj",
    "attention.attention.query": "attn.qkv",
    "layer_scale": "ls",
    "lambda1": "gamma",
    "layernorm": "norm",
}


def repository(timm_name: str) -> str | None:
    return _REPOSITORIES.get(timm_name.removesuffix(".lvd142m"))


def download(repository: str) -> dict[str, Tensor]:
    published = load_file(hf_hub_download(repository, "model.safetensors"))
    weights = {}
    for key, tensor in published.items():
        if key.endswith("mask_token") or ".key." in key or ".value." in key:
            continue
        if ".query." in key:
            parts = [key.replace("query", part) for part in ("query", "key", "value")]
            tensor = torch.cat([published[part] for part in parts])
        for old, new in _RENAMES.items():
            key = key.replace(old, new)
        weights[key] = tensor
    return weights
