"""Train a grader from label tables. Needs the `train` extra."""

from retigrade.reporter import Reporter
from retigrade.training.folds import out_of_fold_figures
from retigrade.training.outlines import OutlineRecipe, load_outline_recipe, train_outlines
from retigrade.training.parallel.place import is_main_process
from retigrade.training.recipe import Recipe, load_recipe
from retigrade.training.run import train

__all__ = [
    "OutlineRecipe",
    "Recipe",
    "Reporter",
    "is_main_process",
    "load_outline_recipe",
    "load_recipe",
    "out_of_fold_figures",
    "train",
    "train_outlines",
]
