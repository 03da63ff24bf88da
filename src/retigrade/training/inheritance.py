"""What `--init` takes from a model folder."""

from typing import Any

import torch
from torch import nn

from retigrade.errors import RetigradeError
from retigrade.models import ModelFolder, Network, Task
from retigrade.nn.satformer.plugin import load_host
from retigrade.training.design import build
from retigrade.training.recipe import PLAIN_STEM, Recipe
from retigrade.training.weights import load_weights


def inherit(recipe: Recipe, init: ModelFolder) -> Recipe:
    """Take the network from `init`, and its preprocessing where the recipe gives none."""
    stored = init.description.network
    options = dict(stored.options)
    stem = options.pop("stem", PLAIN_STEM)
    inherited = {"arch": stored.arch, "stem": stem, "network": options}
    if (stored.arch, recipe.arch) == ("pytsord", "satformer_vit"):  # only the stem carries over
        depth = {key: value for key, value in options.items() if key == "stem_depth"}
        recipe = recipe.model_copy(update={"network": depth | recipe.network})
        inherited = {"stem": stem, "network": recipe.network | depth}
    for key, value in inherited.items():
        if getattr(recipe, key) and getattr(recipe, key) != value:
            raise RetigradeError(
                f"--init {init.description.name} has {key} = {value}, but the options or the "
                f"recipe ask for {getattr(recipe, key)}. Leave out one of the two."
            )
    preprocessing = init.description.preprocessing.model_dump(exclude={"mean", "std"})
    return recipe.model_copy(update=inherited).filled(**preprocessing)


def restore(init: ModelFolder, design: Network, size: int, task: Task) -> Any:
    """The network `design`, with all the weights of `init` that still apply."""
    described = init.description
    stored_size, stored_classes = described.preprocessing.size, len(described.task.classes)
    module = build(described.network, stored_size, stored_classes, pretrained=False)
    load_weights(module, init)
    if design.arch == described.network.arch:
        _adapt_head(module, described.task, task)
    else:
        stem, module = module.stem, build(design, stored_size, len(task.classes), pretrained=False)
        load_host(module, stem.backbone.features.model, stem.norm)
    if size != stored_size:
        # A transformer resamples its position embedding; the outermost such module does it all.
        sized = next((part for part in module.modules() if hasattr(part, "set_input_size")), None)
        if sized is not None:
            # Swin would scale its windows too, and could then not be built again from its name.
            windows = (part.window_size for part in sized.modules() if hasattr(part, "window_size"))
            kept = {"window_size": window} if (window := next(windows, None)) else {}
            sized.set_input_size(img_size=(size, size), **kept)
    return module


def _adapt_head(module: Any, before: Task, now: Task) -> None:
    """Keep the outputs that the new task has too, wherever they now stand. Start the rest anew."""
    alike = before.multilabel == now.multilabel
    if alike and before.keys == now.keys:
        return
    old = module.get_classifier()
    module.reset_classifier(len(now.classes))
    new = module.get_classifier()
    if alike and before.names and isinstance(old, nn.Linear):
        with torch.no_grad():
            for i, key in enumerate(now.keys):
                if key in before.names:
                    row = before.names.index(key)
                    for ours, theirs in zip(new.parameters(), old.parameters(), strict=True):
                        ours[i] = theirs[row]
