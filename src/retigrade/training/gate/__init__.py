"""Training a quality gate: `retigrade train TABLES --recipe gate`."""

from retigrade.training.gate.fit import train_gate
from retigrade.training.gate.recipe import GateRecipe, is_gate_recipe, load_gate_recipe

__all__ = ["GateRecipe", "is_gate_recipe", "load_gate_recipe", "train_gate"]
