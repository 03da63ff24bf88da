"""What `--init` takes from a model folder."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from retigrade.errors import RetigradeError
from retigrade.models import ModelFolder, Network, Task
from retigrade.nn.transfer import design_from, network_from
from retigrade.tables import header_key
from retigrade.training.recipe import Recipe


def inherit(recipe: Recipe, init: ModelFolder) -> Recipe:
    """Take the network from `init`, and its preprocessing where the recipe gives none."""
    design = design_from(init.description, recipe.arch, recipe.network, recipe.size)
    inherited = {"arch": design.arch} | design.options
    for key, value in ({"arch": recipe.arch, "stem": recipe.stem} | recipe.network).items():
        if value is not None and value != inherited.get(key):
            raise RetigradeError(
                f"--init {init.description.name} has {key} = {inherited.get(key, 'its default')}, "
                f"but the options or the recipe ask for {value}. Leave out one of the two."
            )
    loss, same_arch = recipe.loss, design.arch == init.description.network.arch
    share = init.description.provenance.recipe.get("loss", {}).get("lesion_share")
    if share is not None and same_arch and "lesion_share" not in loss.model_fields_set:
        loss = loss.model_copy(update={"lesion_share": share})  # which its groups are used to
    options = dict(design.options)
    inherited = {"arch": design.arch, "stem": options.pop("stem"), "network": options, "loss": loss}
    preprocessing = init.description.preprocessing.model_dump(exclude={"mean", "std"})
    return recipe.model_copy(update=inherited).filled(**preprocessing)


def restore(
    init: ModelFolder, design: Network, size: int, task: Task, targets: Sequence[str]
) -> Any:
    """The network `design`, with all the weights of `init` that still apply."""
    module = network_from(init, design, size, len(task.classes))
    if design.arch == init.description.network.arch:
        _adapt_head(module, init.description.task, task, targets)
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
