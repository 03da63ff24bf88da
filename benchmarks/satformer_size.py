"""SatFormer's parameters, and its multiply-adds for one 224 px image at several lesion shares.

python benchmarks/satformer_size.py
"""

import timm
import torch
from torch.utils.flop_counter import FlopCounterMode

import retigrade.nn  # noqa: F401
from retigrade.nn.satformer.attention import AbnormalityAwareAttention

SHARES = (0.1, 0.5, 1.0)


@torch.no_grad()
def multiply_adds(network: torch.nn.Module, share: float) -> float:
    def first_tokens_are_lesion(module, inputs, z):
        return (round(share * z.shape[1]) - torch.arange(z.shape[1])).expand_as(z).to(z)

    hooks = []
    for layer in network.modules():
        if isinstance(layer, AbnormalityAwareAttention):
            layer.fused = False  # PyTorch does not count the CPU's fused attention
            hooks.append(layer.grouping.register_forward_hook(first_tokens_are_lesion))
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, 224, 224))
    for hook in hooks:
        hook.remove()
    return counter.get_total_flops() / 2


def main() -> None:
    print("| Network | `mlp_ratio` | Parameters |", " | ".join(map(str, SHARES)), "|")
    for name in ("satformer_t", "satformer_s", "satformer_b"):
        for ratio in (2, 4):
            network = timm.create_model(name, num_classes=5, mlp_ratio=ratio).eval()
            parameters = sum(parameter.numel() for parameter in network.parameters())
            costs = " | ".join(f"{multiply_adds(network, share) / 1e9:.1f}G" for share in SHARES)
            print(f"| `{name}` | {ratio} | {parameters / 1e6:.1f}M | {costs} |")


if __name__ == "__main__":
    main()
