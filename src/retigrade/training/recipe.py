"""Every setting of a run. The defaults are the `default` recipe; docs/training.md explains each."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from retigrade.datasets import HELD_OUT_SHARE
from retigrade.errors import RetigradeError, listing, suggestion
from retigrade.models import Kind, Network, Record, explain
from retigrade.nn.design import PLAIN_SATFORMERS, choose_design

DEFAULT_ARCH = "pytsord"
DEFAULT_SIZE = 224
RECIPES = Path(__file__).parent / "recipes"

AnyRecipe = TypeVar("AnyRecipe", bound=Record)
Fraction = Annotated[float, Field(ge=0, le=1)]
ProperFraction = Annotated[float, Field(ge=0, lt=1)]


class Augmentation(Record):
    mirror: bool = True
    quarter_turns: bool = True
    warp_share: Fraction = 0.5
    rotation: float = Field(default=45, ge=0, le=180)
    zoom: ProperFraction = 0.12
    cut_share: Fraction = 0.2
    exposure: ProperFraction = 0.3
    contrast: ProperFraction = 0.25
    colour: ProperFraction = 0.12
    saturation: ProperFraction = 0.0
    gamma: ProperFraction = 0.0
    dust_share: Fraction = 0.0
    resample_share: Fraction = 0.25
    blur_share: Fraction = 0.0
    noise_share: Fraction = 0.0
    sharpen_share: Fraction = 0.0
    compress_share: Fraction = 0.0


class Loss(Record):
    balance_beta: ProperFraction = 0.999
    smoothing: ProperFraction = 0.05
    overall_weight: PositiveFloat = 1.0
    source_priors: bool = False
    teacher_share: Fraction = 0.7
    consistency_weight: NonNegativeFloat = 0.0
    contrast_weight: NonNegativeFloat = 0.15
    contrast_kappa: PositiveFloat = 1.0
    contrast_temperature: PositiveFloat = 0.1
    contrast_normalised: bool = True
    fourier_weight: NonNegativeFloat = 0.3
    fourier_share: Fraction = 0.125
    fourier_band: Fraction = 0.02
    fourier_scale: ProperFraction = 0.2
    fourier_noise: NonNegativeFloat = 0.002
    lesion_share: Fraction = 0.4
    lesion_share_weight: NonNegativeFloat = 1.0
    ramp_share: Fraction = 0.1


class Recipe(Record):
    """A setting that is None is filled in from the task or network when the run starts."""

    name: str | None = None
    terms: str | None = None

    task: Kind | None = None
    targets: tuple[str, ...] = ()
    overall: str | None = None
    meanings: dict[str, str] = Field(default_factory=dict)

    arch: str | None = None
    stem: str | None = None
    pretrained: bool = True
    network: dict[str, bool | int | float | str | list[int]] = Field(default_factory=dict)
    freeze_backbone: Fraction = 0.0
    standardise_head: bool | None = None

    size: int | None = Field(default=None, ge=32, le=4096)
    even_light: bool | None = None
    mask_softness: PositiveFloat | None = None

    val_share: float = Field(default=HELD_OUT_SHARE, gt=0, lt=1)
    test_share: ProperFraction = HELD_OUT_SHARE
    folds: int | None = Field(default=None, ge=2, le=100)
    source_passes: dict[str, PositiveFloat] = Field(default_factory=dict)
    draw_balance: Fraction = 0.0

    seed: int = Field(default=0, ge=0, lt=2**32)
    epochs: PositiveInt = 10
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat | None = None
    backbone_rate_share: PositiveFloat | None = None
    layer_decay: float = Field(default=1.0, gt=0, le=1)
    final_learning_rate: NonNegativeFloat = 1e-6
    warmup_share: ProperFraction = 0.1
    weight_decay: NonNegativeFloat = 0.02
    gradient_clip: NonNegativeFloat = 1.0
    mixed_precision: bool = True
    keep_best: Literal["qwk", "auc", "accuracy", "argmax_accuracy", "loss", "last"] | None = None
    half_precision_export: bool = False

    augmentation: Augmentation = Augmentation()
    loss: Loss = Loss()

    @model_validator(mode="after")
    def _something_is_left_to_train_on(self) -> Self:
        if self.val_share + self.test_share >= 1:
            raise ValueError("val_share and test_share must add up to less than 1")
        return self

    def filled(self, **defaults: Any) -> Self:
        """With `defaults` in place of the settings that are None."""
        unset = {key: value for key, value in defaults.items() if getattr(self, key) is None}
        return self.model_copy(update=unset)

    @property
    def design(self) -> Network:
        assert self.arch, "filled in when the run starts"
        return choose_design(self.arch, self.stem, self.network)


def load_recipe(recipe: str | Path = "default", **overrides: Any) -> Recipe:
    """A recipe by name or from a TOML file. Overrides that are not None replace its settings."""
    if recipe == "paper" and overrides.get("arch") in PLAIN_SATFORMERS:
        recipe = "satformer"  # the paper that the network comes from
    settings = read_settings(recipe, RECIPES)
    settings |= {key: value for key, value in overrides.items() if value is not None}
    return checked(Recipe, settings, recipe, parts=(Augmentation, Loss))


def settings_of(recipe: Record) -> dict[str, Any]:
    """As a TOML file can hold them."""
    return recipe.model_dump(mode="json", exclude_none=True)


def read_settings(recipe: str | Path, folder: Path, kind: str = "--recipe") -> dict[str, Any]:
    """From the recipe of that name in `folder`, or else from that file."""
    named = {file.stem: file for file in folder.glob("*.toml")}
    try:
        text = named.get(str(recipe), Path(recipe)).read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise RetigradeError(
            f"{kind} {recipe} is neither a readable file nor one of "
            f"{', '.join(sorted(named))}.{suggestion(str(recipe), named)}"
        ) from error
    except ValueError as error:
        raise RetigradeError(f"{recipe} is not TOML in UTF-8: {error}. Correct it.") from error


def checked(
    form: type[AnyRecipe],
    settings: dict[str, Any],
    recipe: str | Path,
    parts: Sequence[type[Record]],
) -> AnyRecipe:
    """`parts` are the forms of the recipe's tables, whose keys may be misspelt too."""
    try:
        return form.model_validate(settings)
    except ValidationError as error:
        keys = [*form.model_fields, *(key for part in parts for key in part.model_fields)]
        hints = [
            suggestion(str(fault["loc"][-1]), keys) if fault["type"] == "extra_forbidden" else ""
            for fault in error.errors()
        ]
        faults = [f"{line}.{hint}" for line, hint in zip(explain(error), hints, strict=True)]
        raise RetigradeError(
            f"Correct these settings, in the options or in the recipe {recipe}:{listing(faults)}"
        ) from error
