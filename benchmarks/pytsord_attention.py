"""PyT-SORD++'s attention at 1024 px, against the same with its biases as a dense array.

python benchmarks/pytsord_attention.py
"""

import timeit
from collections.abc import Callable

import timm
import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from retigrade.nn.pytsord.attention import Anatomy

MICRO, MACRO, WIDTH, HEADS = 64 * 64, 32 * 32, 192, 6


def cost(attend: Callable[[], Tensor]) -> tuple[float, int]:
    """Seconds, and the bytes that its hungriest operation allocates."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        attend()
    largest = max(event.self_cpu_memory_usage for event in trace.events())
    return min(timeit.repeat(attend, number=1, repeat=5)), largest


@torch.no_grad()
def main() -> None:
    block = timm.create_model("pytsord", width=WIDTH, heads=HEADS).blocks[0]
    layer, bias = block.micro_to_macro, block.bias
    micro, macro = torch.randn(1, MICRO, WIDTH), torch.randn(1, MACRO, WIDTH)
    fine, coarse = (Anatomy(torch.rand(1, n, 2), torch.rand(1, n, 1)) for n in (MICRO, MACRO))

    def low_rank() -> Tensor:
        return layer(micro, macro, bias(fine, coarse))

    def dense() -> Tensor:
        q, k, v = (
            x.unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for x in (layer.query(micro), layer.key(macro), layer.value(macro))
        )
        rho = -torch.cdist(fine.position, coarse.position).square() / (2 * bias.position_sigma**2)
        mask = bias.vessel_weight() * (fine.vessels @ coarse.vessels.mT)
        mask += bias.position_weight() * rho
        heads = torch.nn.functional.scaled_dot_product_attention(q, k, v, attn_mask=mask)
        return layer.norm(micro + layer.merge_heads(heads.transpose(1, 2).flatten(2)))

    torch.testing.assert_close(low_rank(), dense(), atol=1e-4, rtol=1e-4)
    (seconds, memory), (dense_seconds, dense_memory) = cost(low_rank), cost(dense)
    print(f"{dense_seconds / seconds:.1f} times as fast as with a dense bias")
    print(f"largest allocation {dense_memory / memory:.0f} times smaller")


if __name__ == "__main__":
    main()
