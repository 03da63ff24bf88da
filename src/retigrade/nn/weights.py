"""A model folder's weights, back in an eager network. Never a partial load."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from retigrade.errors import RetigradeError, listing
from retigrade.models import GRAPH_FILE, WEIGHTS_FILE, ModelFolder

# What the exported wrapper puts before the network's own names.
GRAPH_PREFIX = "network."
# What the exporter calls a tensor that a layer makes during its forward pass.
_CONSTANT = "lifted_tensor_"


def load_weights(network: nn.Module, folder: ModelFolder) -> None:
    """From `weights.safetensors`, or from the graph where the folder holds its weights once."""
    if (folder.path / WEIGHTS_FILE).exists():
        file = folder.verified(WEIGHTS_FILE)
        try:
            stored = load_file(file)
        except SafetensorError as error:
            raise RetigradeError(f"{file} is damaged: {error}. Copy it again.") from error
        _load(network, stored, file)
    else:
        load_graph_weights(network, folder.verified(GRAPH_FILE))


def load_graph_weights(network: nn.Module, file: Path) -> None:
    counters = {k: v for k, v in network.state_dict().items() if k.endswith("num_batches_tracked")}
    _load(network, counters | _graph_weights(file, network), file)


def _load(network: nn.Module, stored: dict[str, Tensor], file: Path) -> None:
    expected = network.state_dict()
    faults = [f"{key} is missing" for key in expected if key not in stored]
    for key, tensor in stored.items():
        if key not in expected:
            faults.append(f"{key} is unknown")
        elif tensor.shape != expected[key].shape:
            faults.append(f"{key} has shape {list(tensor.shape)}, not {list(expected[key].shape)}")
    if faults:
        raise RetigradeError(
            f"{file} does not fit the network that its folder describes:{listing(faults)}\n"
            "Copy the whole model folder again."
        )
    network.load_state_dict(stored)


def _graph_weights(file: Path, network: nn.Module) -> dict[str, Tensor]:
    # The graph also holds buffers that a network computes for itself and does not save.
    computed = {name for name, _ in network.named_buffers()} - set(network.state_dict())
    return {
        name: torch.tensor(numpy_helper.to_array(tensor))
        for tensor in onnx.load(file).graph.initializer
        if (name := tensor.name.removeprefix(GRAPH_PREFIX)) != tensor.name
        and name not in computed
        and _CONSTANT not in name
    }
