"""The network that a run starts from, and the settings that follow from it."""

import inspect
from dataclasses import dataclass
from typing import Any

import timm
import torch
from huggingface_hub.errors import HfHubHTTPError
from torch import nn

from retigrade.errors import RetigradeError, suggestion
from retigrade.models import ModelFolder, Network, Preprocessing, Task
from retigrade.nn import PytSord
from retigrade.nn.backbones import create_timm_model, weights_origin
from retigrade.nn.readout import Readout
from retigrade.training.recipe import PLAIN_STEM, Recipe
from retigrade.training.weights import load_weights

_PYTSORD = "pytsord"
_MAX_PARAMETERS = 500_000_000
# timm's models have no one way to refuse an option or a size.
_TIMM_REFUSALS = (AssertionError, AttributeError, IndexError, RuntimeError, TypeError, ValueError)


@dataclass(frozen=True)
class Start:
    readout: Readout
    network: Network
    preprocessing: Preprocessing
    recipe: Recipe  # with nothing left open
    origin: str


def start_network(recipe: Recipe, task: Task, init: ModelFolder | None, resuming: bool) -> Start:
    """`resuming` skips the download of weights that a checkpoint is about to replace."""
    recipe = _inherit(recipe, init) if init else recipe
    recipe = _fill(recipe, arch=_PYTSORD, size=224, even_light=True, mask_softness=0.02)
    design = _design(recipe)
    donor = design.options.get("stem") if design.arch == _PYTSORD else design.arch
    pretrained = bool(donor) and recipe.pretrained
    assert recipe.size
    torch.manual_seed(recipe.seed)
    if init:
        module = _restore(init, recipe.size, len(task.classes))
        origin = f"{init.identity}, itself from {init.description.provenance.starting_weights}"
        statistics = init.description.preprocessing.model_dump()
    else:
        module = _build(design, recipe.size, len(task.classes), pretrained and not resuming)
        origin = weights_origin(str(donor)) if pretrained else "random"
        statistics = module.pretrained_cfg
    readout = Readout(module)
    _try_out(readout, design, recipe.size)
    if recipe.freeze_backbone and not (donor and (pretrained or init)):
        raise RetigradeError("freeze_backbone needs a pretrained backbone. Name one with --stem.")

    # Batch normalisation lets a backbone take the head's rate; without it, it forgets what it knew.
    # On APTOS val, DINOv2 did better at 3e-5 than at 1e-4.
    tolerant = any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules())
    recipe = _fill(
        recipe,
        stem=design.options.get("stem", PLAIN_STEM) if design.arch == _PYTSORD else None,
        learning_rate=2.5e-4 if init else 1e-3,
        backbone_rate_share=1.0 if tolerant or origin == "random" else 0.03,
    )
    preprocessing = Preprocessing(
        **recipe.model_dump(include={"size", "even_light", "mask_softness"}),
        mean=statistics["mean"],
        std=statistics["std"],
    )
    return Start(readout, design, preprocessing, recipe, origin)


def _fill(recipe: Recipe, **defaults: Any) -> Recipe:
    unset = {key: value for key, value in defaults.items() if getattr(recipe, key) is None}
    return recipe.model_copy(update=unset)


def _design(recipe: Recipe) -> Network:
    assert recipe.arch
    _check_name("--arch", recipe.arch)
    options = dict(recipe.network)
    if recipe.arch != _PYTSORD:
        if recipe.stem not in (None, PLAIN_STEM):
            raise RetigradeError(f"--stem belongs to pytsord. Leave it out for {recipe.arch}.")
        return Network(arch=recipe.arch, options=options)
    known = set(inspect.signature(PytSord).parameters)
    known -= {"num_classes", "in_chans", "img_size", "stem", "pretrained"}
    for key in options:
        if key not in known:
            raise RetigradeError(
                f"The recipe's [network] cannot set '{key}'.{suggestion(key, known)} "
                f"It takes {', '.join(sorted(known))}."
            )
    if recipe.stem != PLAIN_STEM:
        options["stem"] = stem = recipe.stem or "resnet18"
        _check_name("--stem", stem)
    return Network(arch=_PYTSORD, options=options)


def _check_name(option: str, name: str) -> None:
    if not timm.is_model(name):
        hint = suggestion(name, timm.list_models()) or " timm.list_models() names them all."
        raise RetigradeError(f"{option} {name} is not a timm model.{hint}")


def _inherit(recipe: Recipe, init: ModelFolder) -> Recipe:
    """Take the network from `init`, and its preprocessing where the recipe gives none."""
    stored = init.description.network
    options = dict(stored.options)
    stem = options.pop("stem", PLAIN_STEM)
    inherited = {"arch": stored.arch, "stem": stem, "network": options}
    for key, value in inherited.items():
        if getattr(recipe, key) and getattr(recipe, key) != value:
            raise RetigradeError(
                f"--init {init.description.name} has {key} = {value}, but the options or the "
                f"recipe ask for {getattr(recipe, key)}. Leave out one of the two."
            )
    preprocessing = init.description.preprocessing.model_dump(exclude={"mean", "std"})
    return _fill(recipe.model_copy(update=inherited), **preprocessing)


def _build(design: Network, size: int, classes: int, pretrained: bool) -> Any:
    options: dict[str, Any] = design.options | {"num_classes": classes}
    name = design.options.get("stem", design.arch)
    try:
        if design.arch == _PYTSORD:
            return timm.create_model(_PYTSORD, pretrained, img_size=size, **options)
        return create_timm_model(design.arch, pretrained, size, **options)
    except (OSError, HfHubHTTPError) as error:
        raise RetigradeError(
            f"The pretrained weights of {name} could not be fetched from huggingface.co: {error}\n"
            "Connect once, start from the bundled model with --init dr, or put "
            "pretrained = false in a recipe."
        ) from error
    except _TIMM_REFUSALS as error:
        raise RetigradeError(
            f"{name} cannot be built: {error}\nCheck --arch, --stem and the recipe's [network]."
        ) from error


def _restore(init: ModelFolder, size: int, classes: int) -> Any:
    described = init.description
    stored_size, stored_classes = described.preprocessing.size, len(described.task.classes)
    module = _build(described.network, stored_size, stored_classes, pretrained=False)
    load_weights(module, init)
    if size != stored_size:
        # A transformer resamples its position embedding; the outermost such module does it all.
        sized = next((part for part in module.modules() if hasattr(part, "set_input_size")), None)
        if sized is not None:
            # Swin would scale its windows too, and could then not be built again from its name.
            windows = (part.window_size for part in sized.modules() if hasattr(part, "window_size"))
            kept = {"window_size": window} if (window := next(windows, None)) else {}
            sized.set_input_size(img_size=(size, size), **kept)
    if classes != stored_classes:
        module.reset_classifier(classes)
    return module


def _try_out(readout: Readout, design: Network, size: int) -> None:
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
