"""Every setting of a run with `--masks`. docs/lesions.md explains each."""

from pathlib import Path

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from retigrade.models import Record
from retigrade.nn.lesions import STRIDE
from retigrade.training.recipe import Fraction, checked, read_settings

_RECIPES = Path(__file__).parent / "recipes"


class Schedule(Record):
    epochs: NonNegativeInt
    steps: PositiveInt  # in an epoch
    batch_size: int = Field(ge=2)
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.02
    survey: NonNegativeInt  # photographs without marks that are looked through after an epoch


class LesionSettings(Schedule):
    epochs: NonNegativeInt = 24
    steps: PositiveInt = 250
    batch_size: int = Field(default=16, ge=2)
    survey: NonNegativeInt = 60
    patch: int = Field(default=128, ge=2 * STRIDE, multiple_of=STRIDE)
    healthy_share: Fraction = 0.42
    diseased_share: Fraction = 0.08
    false_alarm_share: Fraction = 0.65
    graft_share: Fraction = 0.5
    degrade_share: Fraction = 0.5


class LandmarkSettings(Schedule):
    epochs: NonNegativeInt = 12
    steps: PositiveInt = 125
    batch_size: int = Field(default=16, ge=2)
    survey: NonNegativeInt = 800
    size: int = Field(default=192, ge=64, le=1024, multiple_of=32)


class OutlineRecipe(Record):
    name: str | None = None
    terms: str | None = None
    size: int = Field(default=1024, ge=128, le=2048, multiple_of=STRIDE)
    seed: int = Field(default=0, ge=0, lt=2**32)
    pretrained: bool = True
    val_share: float = Field(default=0.15, gt=0, lt=1)
    most_scored: PositiveInt = 300
    false_lesions: Fraction = 0.04
    false_oedema: Fraction = 0.03
    int8: bool = False
    coarse: tuple[str, ...] = ()
    lesions: LesionSettings = LesionSettings()
    landmarks: LandmarkSettings = LandmarkSettings()


def load_outline_recipe(
    recipe: str | Path = "default",
    *,
    size: int | None = None,
    epochs: int | None = None,
    seed: int | None = None,
) -> OutlineRecipe:
    """A recipe by name or from a TOML file. `epochs` is for both networks."""
    given = {key: value for key, value in (("size", size), ("seed", seed)) if value is not None}
    parts = (LesionSettings, LandmarkSettings)
    settings = checked(OutlineRecipe, read_settings(recipe, _RECIPES) | given, recipe, parts)
    if epochs is None:
        return settings
    changed = settings.model_dump()
    changed["lesions"]["epochs"] = changed["landmarks"]["epochs"] = epochs
    return checked(OutlineRecipe, changed, recipe, parts)
