"""How far an experiment is scaled down, and each row's recipe at that scale."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from retigrade.errors import RetigradeError
from retigrade.experiments.definition import NETWORKS, Experiment, Row
from retigrade.nn.design import donor_of
from retigrade.training.recipe import DEFAULT_ARCH, Recipe, load_recipe

_RECIPE_KEYS = ("epochs", "size", "batch_size", "learning_rate")


@dataclass(frozen=True)
class Scale:
    """Every departure from a paper's protocol. Each is the option of its name."""

    epochs: int | None = None
    size: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    photographs: int | None = None  # at most, to train on
    held_out: int | None = None  # at most, in val and in test each
    small: bool = False
    no_pretrained: bool = False
    stand_in: Mapping[str, str] = field(default_factory=dict)  # by the paper's data set

    def __post_init__(self) -> None:
        for option, count in (("--photographs", self.photographs), ("--held-out", self.held_out)):
            if count is not None and count < 10:
                raise RetigradeError(f"{option} {count} is too few. Give 10 or more.")

    def options(self) -> str:
        """As they are typed. Empty at the paper's own scale."""
        words = []
        for key, value in vars(self).items():
            option = f"--{key.replace('_', '-')}"
            if isinstance(value, Mapping):
                words += [f"{option} {theirs}={ours}" for theirs, ours in value.items()]
            elif value:
                words.append(option if value is True else f"{option} {value}")
        return " ".join(words)


def recipe_for(experiment: Experiment, row: Row, task: str, scale: Scale) -> Recipe:
    """The paper's recipe, changed by the experiment, the row's network, the row and the scale."""
    sizes = NETWORKS[row.base] if row.base else {"full": {}}
    network = sizes.get("small" if scale.small else "full", sizes["full"])
    scaled = {key: value for key in _RECIPE_KEYS if (value := getattr(scale, key)) is not None}
    settings = load_recipe(experiment.recipe).model_dump(exclude_unset=True)
    for changes in (experiment.settings, network, row.recipe, scaled, {"task": task}):
        settings = _merged(settings, changes)
    recipe = load_recipe(experiment.recipe, **settings).filled(arch=DEFAULT_ARCH)
    if donor_of(recipe.design) and scale.no_pretrained:
        return recipe.model_copy(update={"pretrained": False})
    return recipe


def _merged(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return {**settings} | {
        key: _merged(settings.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }
