"""Abnormality-aware attention on 3,136 tokens, a tenth of them lesion, against dense attention.

python benchmarks/satformer_attention.py
"""

import timeit

import torch
from timm.layers import Attention

from retigrade.nn.satformer.attention import AbnormalityAwareAttention

TOKENS, WIDTH, HEADS = 56 * 56, 96, 3  # the first stage of SatFormer-S at 224 px


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    sparse = AbnormalityAwareAttention(WIDTH, HEADS).eval()
    dense = Attention(WIDTH, HEADS, qkv_bias=True).eval()
    for batch in (1, 8):
        tokens = torch.randn(batch, TOKENS, WIDTH)
        sparse.grouping.bias -= sparse.grouping(tokens).quantile(0.9)
        share = (sparse.grouping(tokens) > 0).float().mean()
        ours, theirs = (
            min(timeit.repeat(lambda layer=layer, x=tokens: layer(x), number=3, repeat=7))
            for layer in (sparse, dense)
        )
        print(f"batch of {batch}, lesion share {share:.2f}: {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
