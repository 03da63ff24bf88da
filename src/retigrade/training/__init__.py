"""Train a grader from label tables. Needs the `train` extra."""

from retigrade.reporter import Reporter
from retigrade.training.cluster import is_main_process
from retigrade.training.folds import out_of_fold_figures
from retigrade.training.gate import GateRecipe, is_gate_recipe, load_gate_recipe, train_gate
from retigrade.training.outlines import (
    OutlineRecipe,
    load_outline_recipe,
    train_outlines,
    worse_than_parent,
)
from retigrade.training.parent import ParentComparison, compare_with_parent
from retigrade.training.recipe import Recipe, load_recipe
from retigrade.training.run import train

__all__ = [
    "GateRecipe",
    "OutlineRecipe",
    "ParentComparison",
    "Recipe",
    "Reporter",
    "compare_with_parent",
    "is_gate_recipe",
    "is_main_process",
    "load_gate_recipe",
    "load_outline_recipe",
    "load_recipe",
    "out_of_fold_figures",
    "train",
    "train_gate",
    "train_outlines",
    "worse_than_parent",
]
