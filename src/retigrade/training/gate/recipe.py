"""Every setting of a run that makes a quality gate. docs/model-gate.md explains each."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from retigrade.models import Record
from retigrade.training.provenance import TERMS
from retigrade.training.recipe import RECIPES, Fraction, checked, read_settings


class GateRecipe(Record):
    name: str = "gate"
    terms: str = TERMS
    arch: Literal["quality_gate"] = "quality_gate"
    pretrained: bool = True
    wide_field: tuple[str, ...] = ()  # the names of the tables whose pictures are to be refused
    per_table: PositiveInt = 1100  # so that no camera outweighs the others

    seed: int = Field(default=0, ge=0, lt=2**32)
    epochs: PositiveInt = 30
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.05

    # Chosen on val splits, with outer eyes for the last two. No weight is fitted to those.
    strictness: float = 1.7  # added to the logit of `ungradable`: real faults are subtler
    foreign_from: Fraction = 0.2
    unfamiliar_from: PositiveFloat = 2.4  # the farthest fundus photograph lay at a distance of 2.24


def is_gate_recipe(recipe: str | Path) -> bool:
    return read_settings(recipe, RECIPES).get("arch") == "quality_gate"


def load_gate_recipe(recipe: str | Path = "gate", **overrides: Any) -> GateRecipe:
    """A recipe by name or from a TOML file. Overrides that are not None replace its settings."""
    given = {key: value for key, value in overrides.items() if value is not None}
    return checked(GateRecipe, read_settings(recipe, RECIPES) | given, recipe, parts=())
