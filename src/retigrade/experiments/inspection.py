"""What only the eager network can tell of a trained model: its Grad-CAM and its cost."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from retigrade.experiments.definition import Cost
from retigrade.models import ModelFolder
from retigrade.nn import grad_cam, load
from retigrade.nn.readout import Readout
from retigrade.retina import Crop
from retigrade.training.export import input_tensors


def inspect(model: ModelFolder, crops: Sequence[Crop]) -> tuple[np.ndarray, Cost]:
    """(N, h, w) maps for each crop's likeliest class, and the mean cost of a crop.

    SatFormer's cost depends on the photograph, through the size of its lesion groups.
    """
    preprocessing, network = model.description.preprocessing, load(model.path.absolute())
    inputs = [input_tensors(Readout(network), preprocessing, [crop]) for crop in crops]
    # PyTorch does not count the CPU's fused attention.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        for each in inputs:
            network(*each)
    cost = Cost(
        million_parameters=sum(parameter.numel() for parameter in network.parameters()) / 1e6,
        giga_flops=counter.get_total_flops() / 2 / len(crops) / 1e9,
    )
    return torch.cat([grad_cam(network, *each) for each in inputs]).numpy(), cost
