import timm
import torch
from safetensors.torch import save_file

from retigrade.nn import dinov2
from retigrade.nn.backbones import create_timm_model

NAME, SMALL = "vit_small_patch14_dinov2", {"depth": 1, "embed_dim": 12}
PUBLISHED_LAYERS = {
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer.0.norm1": "blocks.0.norm1",
    "encoder.layer.0.attention.output.dense": "blocks.0.attn.proj",
    "encoder.layer.0.norm2": "blocks.0.norm2",
    "encoder.layer.0.mlp.fc1": "blocks.0.mlp.fc1",
    "encoder.layer.0.mlp.fc2": "blocks.0.mlp.fc2",
    "layernorm": "norm",
}


def test_a_file_in_the_authors_layout_fills_every_weight(tmp_path, monkeypatch):
    shapes = timm.create_model(NAME, img_size=28, **SMALL).state_dict()
    weights = {key: torch.randn_like(tensor) for key, tensor in shapes.items()}
    published = {
        "embeddings.cls_token": weights["cls_token"],
        "embeddings.mask_token": torch.zeros(1, 12),
        "embeddings.position_embeddings": weights["pos_embed"],
        "encoder.layer.0.layer_scale1.lambda1": weights["blocks.0.ls1.gamma"],
        "encoder.layer.0.layer_scale2.lambda1": weights["blocks.0.ls2.gamma"],
    }
    for kind in ("weight", "bias"):
        for theirs, ours in PUBLISHED_LAYERS.items():
            published[f"{theirs}.{kind}"] = weights[f"{ours}.{kind}"]
        thirds = weights[f"blocks.0.attn.qkv.{kind}"].chunk(3)
        for part, third in zip(("query", "key", "value"), thirds, strict=True):
            published[f"encoder.layer.0.attention.attention.{part}.{kind}"] = third.clone()
    save_file(published, tmp_path / "model.safetensors")
    monkeypatch.setattr(dinov2, "hf_hub_download", lambda _, name: tmp_path / name)

    torch.testing.assert_close(create_timm_model(NAME, True, 28, **SMALL).state_dict(), weights)
