"""From the names and options that a user gives to a network that is built and runs."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import timm
import torch
from huggingface_hub.errors import HfHubHTTPError
from torch import nn

from retigrade.errors import RetigradeError, suggestion
from retigrade.models import Network
from retigrade.nn.backbones import create_timm_model
from retigrade.nn.pytsord.model import PytSord
from retigrade.nn.readout import Readout
from retigrade.nn.satformer.model import SatFormer
from retigrade.nn.satformer.plugin import DEFAULT_HOST, satformer_vit
from retigrade.nn.satformer.swin import DEFAULT_SWIN, satformer_swin

PLAIN_STEM = "plain"
PLAIN_SATFORMERS = ("satformer_t", "satformer_s", "satformer_b")  # as the paper has them

# The papers' networks: what takes their arguments, and their default stem.
OWN_NETWORKS: dict[str, tuple[Callable[..., nn.Module], str]] = {
    "pytsord": (PytSord, "resnet18"),
    **dict.fromkeys(PLAIN_SATFORMERS, (SatFormer, PLAIN_STEM)),
    "satformer_vit": (satformer_vit, DEFAULT_HOST),
    "satformer_swin": (satformer_swin, DEFAULT_SWIN),
}
_MAX_PARAMETERS = 500_000_000
# timm's models have no one way to refuse an option or a size.
_TIMM_REFUSALS = (AssertionError, AttributeError, IndexError, RuntimeError, TypeError, ValueError)


class MissingWeightsError(RetigradeError):
    """Pretrained weights that could not be fetched."""


def choose_design(arch: str, stem: str | None, asked: Mapping[str, Any]) -> Network:
    _check_name("--arch", arch)
    options = dict(asked)
    if arch not in OWN_NETWORKS:
        if stem not in (None, PLAIN_STEM):
            raise RetigradeError(
                f"--stem belongs to pytsord and the satformers. Leave it out for {arch}."
            )
        return Network(arch=arch, options=options)
    builder, default_stem = OWN_NETWORKS[arch]
    known = set(inspect.signature(builder).parameters)
    known -= {"num_classes", "in_chans", "img_size", "stem", "pretrained"}
    known -= {"name", "global_pool", "options"}
    for key in options:
        if key not in known:
            raise RetigradeError(
                f"The recipe's [network] cannot set '{key}'.{suggestion(key, known)} "
                f"It takes {', '.join(sorted(known)) or 'nothing'}."
            )
    stem = stem or default_stem
    if stem != PLAIN_STEM or builder in (satformer_vit, satformer_swin):
        _check_name("--stem", stem)
        options["stem"] = stem
    return Network(arch=arch, options=options)


def donor_of(design: Network) -> str | None:
    """The timm model whose pretrained weights the network can start from."""
    return design.options.get("stem") if design.arch in OWN_NETWORKS else design.arch


def _check_name(option: str, name: str) -> None:
    if not timm.is_model(name):
        hint = suggestion(name, timm.list_models()) or " timm.list_models() names them all."
        raise RetigradeError(f"{option} {name} is not a timm model.{hint}")


def build(design: Network, size: int, classes: int, pretrained: bool) -> Any:
    options: dict[str, Any] = design.options | {"num_classes": classes}
    name = design.options.get("stem", design.arch)
    try:
        network = create_timm_model(design.arch, pretrained, size, **options)
        return network if design.arch in OWN_NETWORKS else _with_small_head(network)
    except (OSError, HfHubHTTPError) as error:
        raise MissingWeightsError(
            f"The pretrained weights of {name} could not be fetched from huggingface.co: {error}\n"
            "Connect once, start from the bundled model with --init dr, or put "
            "pretrained = false in a recipe."
        ) from error
    except _TIMM_REFUSALS as error:
        raise RetigradeError(
            f"{name} cannot be built: {error}\nCheck --arch, --stem and the recipe's [network]."
        ) from error


def _with_small_head(network: Any) -> Any:
    """Shrink a classifier that amplifies its input to the scale of PyTorch's own.

    timm scales the classifiers of EfficientNet and its kin by the number of classes, and gives
    Inception's a fixed scale. With few classes, they start out sure of random answers.
    """
    head = network.get_classifier()
    if isinstance(head, nn.Linear) and (gain := head.weight.data.norm(dim=1).mean()) > 1:
        head.weight.data /= gain * math.sqrt(3)
    return network


def dry_run(readout: Readout, design: Network, size: int) -> None:
    name = design.options.get("stem", design.arch)
    if sum(parameter.numel() for parameter in readout.parameters()) > _MAX_PARAMETERS:
        raise RetigradeError(f"{name} is past the 2 GB of an ONNX file. Choose a smaller network.")
    try:
        with torch.no_grad():
            readout.eval()(torch.zeros(2, 3, size, size))
    except _TIMM_REFUSALS as error:
        raise RetigradeError(
            f"{name} does not run at --size {size}: {error}\n"
            "Choose a size that it supports, or another network."
        ) from error
