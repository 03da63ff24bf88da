"""Train a grader from label tables. Needs the `train` extra."""

from retigrade.reporter import Reporter
from retigrade.training.folds import out_of_fold_figures
from retigrade.training.recipe import Recipe, load_recipe
from retigrade.training.run import train

__all__ = ["Recipe", "Reporter", "load_recipe", "out_of_fold_figures", "train"]
