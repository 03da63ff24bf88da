"""AdamW, with a share of the learning rate and a weight decay for each parameter."""

from collections import defaultdict
from typing import Any

import torch
from timm.models import group_parameters
from torch import nn

from retigrade.errors import RetigradeError
from retigrade.nn.readout import Readout
from retigrade.training.recipe import Recipe


def parameter_groups(module: nn.Module, readout: Readout, recipe: Recipe) -> list[dict[str, Any]]:
    """Of all that `module` trains, which is the `readout` and perhaps a head."""
    assert recipe.backbone_rate_share
    backbone = {p for layer in readout.backbone_layers() for p in layer.parameters(recurse=False)}
    above = _layers_above(readout.network, backbone) if recipe.layer_decay < 1 else {}
    groups = defaultdict(list)
    for parameter in module.parameters():
        if parameter.requires_grad:
            share = recipe.backbone_rate_share if parameter in backbone else 1.0
            share *= recipe.layer_decay ** above.get(parameter, 0)
            decay = recipe.weight_decay if parameter.ndim > 1 else 0.0
            groups[share, decay].append(parameter)
    return [
        {"params": parameters, "rate_share": share, "weight_decay": decay}
        for (share, decay), parameters in groups.items()
    ]


def set_learning_rate(optimiser: torch.optim.Optimizer, rate: float) -> None:
    for group in optimiser.param_groups:
        group["lr"] = rate * group["rate_share"]


def _layers_above(network: Any, backbone: set[nn.Parameter]) -> dict[nn.Parameter, int]:
    """For each of the backbone's parameters, how many of its layers come later."""
    if not hasattr(network, "group_matcher"):
        raise RetigradeError("This network has no groups of layers. Take layer_decay out.")
    layers = group_parameters(network, network.group_matcher(), reverse=True)
    own = {p: layers[name] for name, p in network.named_parameters() if p in backbone}
    last_first = sorted(set(own.values()), reverse=True)  # without an added layer, such as a SEM
    return {parameter: last_first.index(layer) for parameter, layer in own.items()}
