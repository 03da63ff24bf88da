"""Train a lesion model from outlines, landmarks and grades."""

from retigrade.training.outlines.parent import worse_than_parent
from retigrade.training.outlines.recipe import OutlineRecipe, load_outline_recipe
from retigrade.training.outlines.run import train_outlines

__all__ = ["OutlineRecipe", "load_outline_recipe", "train_outlines", "worse_than_parent"]
