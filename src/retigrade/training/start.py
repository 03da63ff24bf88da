"""The network that a run starts from, and the settings that follow from it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from retigrade.errors import RetigradeError
from retigrade.models import GRAPH_FILE, ModelFolder, Network, Preprocessing, Task
from retigrade.nn.backbones import weights_origin
from retigrade.nn.design import OWN_NETWORKS, PLAIN_SATFORMERS, PLAIN_STEM, build, donor_of, dry_run
from retigrade.nn.readout import Readout
from retigrade.training.inheritance import inherit, restore
from retigrade.training.recipe import DEFAULT_ARCH, DEFAULT_SIZE, Recipe
from retigrade.training.teacher import Teacher, load_teacher


@dataclass(frozen=True)
class Start:
    readout: Readout
    network: Network
    preprocessing: Preprocessing
    recipe: Recipe  # with nothing left open
    origin: str
    parent: ModelFolder | None
    teacher: Teacher | None = None

    @property
    def ancestors(self) -> list[ModelFolder]:
        """The models through which this one learns from other photographs than its own."""
        return [each for each in (self.parent, self.teacher and self.teacher.folder) if each]

    @property
    def weights(self) -> str:
        """`origin`, whatever has become of the parent's thresholds, which no weight depends on."""
        if self.parent is None:
            return self.origin
        return self.origin.replace(self.parent.identity, _graph_name(self.parent), 1)


def _graph_name(model: ModelFolder) -> str:
    return f"{model.description.name}@{model.description.checksums[GRAPH_FILE][:8]}"


def start_network(
    recipe: Recipe,
    task: Task,
    init: ModelFolder | None,
    resuming: bool,
    teacher: ModelFolder | None = None,
) -> Start:
    """`resuming` skips the download of weights that a checkpoint is about to replace."""
    recipe = inherit(recipe, init) if init else recipe
    recipe = recipe.filled(
        arch=DEFAULT_ARCH, size=DEFAULT_SIZE, even_light=True, mask_softness=0.02
    )
    design = recipe.design
    donor = donor_of(design)
    pretrained = bool(donor) and recipe.pretrained
    assert recipe.size
    taught_by = load_teacher(teacher, task, recipe.size) if teacher else None
    torch.manual_seed(recipe.seed)
    if init:
        module = restore(init, design, recipe.size, task, recipe.targets)
        origin = f"{init.identity}, itself from {init.description.provenance.starting_weights}"
        statistics = init.description.preprocessing.model_dump()
    else:
        module = build(design, recipe.size, len(task.classes), pretrained and not resuming)
        origin = weights_origin(str(donor)) if pretrained else "random"
        statistics = module.pretrained_cfg
    readout = Readout(module)
    dry_run(readout, design, recipe.size)
    _check_fit(recipe, module, design, init, pretrained)
    preprocessing = Preprocessing(
        **recipe.model_dump(include={"size", "even_light", "mask_softness"}),
        mean=statistics["mean"],
        std=statistics["std"],
    )
    recipe = _with_defaults(recipe, task, module, design, init, pretrained)
    if teacher:
        origin += f"; taught by {_graph_name(teacher)}"
    return Start(readout, design, preprocessing, recipe, origin, init, taught_by)


def _check_fit(
    recipe: Recipe, module: Any, design: Network, init: ModelFolder | None, pretrained: bool
) -> None:
    """Refuse settings that this network cannot follow."""
    if design.arch in PLAIN_SATFORMERS:  # a donor fills only some of its layers
        has_backbone = init is not None
    else:
        has_backbone = donor_of(design) is not None and (pretrained or init is not None)
    if recipe.freeze_backbone and not has_backbone:
        raise RetigradeError(
            "freeze_backbone needs a pretrained backbone. Use --init, or --stem under pytsord or "
            "satformer_vit."
        )
    head = module.get_classifier()
    plain = isinstance(head, nn.Linear) and head.bias is not None
    if recipe.standardise_head and (not plain or recipe.batch_size < 4):
        raise RetigradeError(
            "standardise_head needs a network that ends in one linear layer, and a batch_size of "
            "at least 4. Take it out of the recipe."
        )


def _with_defaults(
    recipe: Recipe,
    task: Task,
    module: nn.Module,
    design: Network,
    init: ModelFolder | None,
    pretrained: bool,
) -> Recipe:
    satformer = design.arch in PLAIN_SATFORMERS
    new_head = init is None or init.description.network.arch != design.arch
    # Batch normalisation lets a backbone take the head's rate; without it, it forgets what it knew.
    # On APTOS val, DINOv2 did better at 3e-5 than at 1e-4.
    batch_norm = any(isinstance(layer, nn.BatchNorm2d) for layer in module.modules())
    from_random = not init and not pretrained
    # Without it, a SatFormer from random weights learns only how common each class is.
    standardise = (satformer or design.arch == "satformer_vit") and new_head
    return recipe.filled(
        stem=design.options.get("stem", PLAIN_STEM) if design.arch in OWN_NETWORKS else None,
        keep_best=_criterion(recipe, task),
        standardise_head=standardise and recipe.batch_size >= 4,
        # In batches of 16 from APTOS, satformer_t stalled at 1e-3.
        learning_rate=2.5e-4 if init or satformer else 1e-3,
        backbone_rate_share=1.0 if satformer or batch_norm or from_random else 0.03,
    )


def _criterion(recipe: Recipe, task: Task) -> str:
    """The score on `val` that chooses the epoch. The AUC of a rare class is too noisy a default."""
    offered = ["qwk", "loss"] if task.kind == "ordinal" else ["loss", "auc"]
    if not task.multilabel:
        offered += ["accuracy", "argmax_accuracy"]
    if recipe.keep_best not in (None, "last", *offered):
        raise RetigradeError(
            f"keep_best = '{recipe.keep_best}' does not suit a task of kind {task.kind}. "
            f"Choose one of {', '.join(offered)} in the recipe."
        )
    return recipe.keep_best or offered[0]
