"""What `--init` takes from a model folder."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from retigrade.errors import RetigradeError
from retigrade.models import ModelFolder, Network, Task
from retigrade.nn.satformer.plugin import load_host
from retigrade.nn.weights import load_weights
from retigrade.tables import header_key
from retigrade.training.design import build
from retigrade.training.recipe import PLAIN_STEM, Recipe


def inherit(recipe: Recipe, init: ModelFolder) -> Recipe:
    """Take the network from `init`, and its preprocessing where the recipe gives none."""
    stored = init.description.network
    options = dict(stored.options)
    stem = options.pop("stem", PLAIN_STEM)
    arch = stored.arch
    if (arch, recipe.arch) == ("pytsord", "satformer_vit"):  # only the stem carries over
        arch = "satformer_vit"
        options = recipe.network | {k: v for k, v in options.items() if k == "stem_depth"}
    elif arch == "pytsord":  # no weight depends on the share
        if "patch_share" in recipe.network:
            options["patch_share"] = recipe.network["patch_share"]
        elif "patch_share" in options and recipe.size:  # read no fewer patches than it is used to
            shrinkage = max(1, init.description.preprocessing.size / recipe.size)
            options["patch_share"] = min(1.0, float(options["patch_share"]) * shrinkage**2)
    inherited = {"arch": arch, "stem": stem} | options
    for key, value in ({"arch": recipe.arch, "stem": recipe.stem} | recipe.network).items():
        if value is not None and value != inherited.get(key):
            raise RetigradeError(
                f"--init {init.description.name} has {key} = {inherited.get(key, 'its default')}, "
                f"but the options or the recipe ask for {value}. Leave out one of the two."
            )
    loss = recipe.loss
    share = init.description.provenance.recipe.get("loss", {}).get("lesion_share")
    if share is not None and arch == stored.arch and "lesion_share" not in loss.model_fields_set:
        loss = loss.model_copy(update={"lesion_share": share})  # which its groups are used to
    inherited = {"arch": arch, "stem": stem, "network": options, "loss": loss}
    preprocessing = init.description.preprocessing.model_dump(exclude={"mean", "std"})
    return recipe.model_copy(update=inherited).filled(**preprocessing)


def restore(
    init: ModelFolder, design: Network, size: int, task: Task, targets: Sequence[str]
) -> Any:
    """The network `design`, with all the weights of `init` that still apply."""
    described = init.description
    stored_size, stored_classes = described.preprocessing.size, len(described.task.classes)
    same = design.arch == described.network.arch
    module = build(
        design if same else described.network, stored_size, stored_classes, pretrained=False
    )
    load_weights(module, init)
    if same:
        _adapt_head(module, described.task, task, targets)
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


@torch.no_grad()
def _adapt_head(module: Any, before: Task, now: Task, targets: Sequence[str]) -> None:
    """Keep the outputs that the new task has too, wherever they now stand. Start the rest anew."""
    if before.multilabel == now.multilabel and before.keys == now.keys:
        return
    old = module.get_classifier()
    module.reset_classifier(len(now.classes))
    # Class 1 of a column of 0 and 1 is what the column is called.
    names = now.names or (("", *targets) if now.kind == "binary" else ())
    known = {header_key(name): row for row, name in enumerate(before.names or ())}
    rows = {i: known[key] for i, key in enumerate(map(header_key, names)) if key in known}
    if rows and isinstance(old, nn.Linear) and (before.multilabel or not now.multilabel):
        for ours, theirs in zip(
            module.get_classifier().parameters(), old.parameters(), strict=True
        ):
            if before.multilabel and not now.multilabel:
                ours.zero_()  # a finding's logit is one against a logit of 0
            ours[list(rows)] = theirs[list(rows.values())]
