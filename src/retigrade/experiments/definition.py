"""An experiment as data: its rows, the paper's figures for them, and the claims that they test."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from retigrade.errors import RetigradeError, listing, suggestion
from retigrade.evaluation.scoring.definitions import TITLES, Key
from retigrade.evaluation.shifts import SHIFTS
from retigrade.models import Record, explain
from retigrade.training.recipe import read_settings

CLEAN = "clean"  # the condition of the unchanged photographs
METRICS: dict[str, Key] = {name: (name, None) for name in TITLES} | {"f1_abnormal": ("f1", 1)}
NETWORKS: dict[str, dict[str, dict[str, Any]]] = tomllib.loads(
    Path(__file__).with_name("networks.toml").read_text(encoding="utf-8")
)
_PAPERS = Path(__file__).parent / "papers"

Protocol = Literal["balanced", "whole", "published"]


class Dataset(Record):
    task: Literal["ordinal", "binary"]
    metrics: tuple[str, ...] = Field(min_length=1)


class Cost(Record):
    million_parameters: float
    giga_flops: float  # multiply-adds for one photograph


class Row(Record):
    name: str
    title: str
    base: str | None = None  # in networks.toml
    recipe: dict[str, Any] = Field(default_factory=dict)
    paper: dict[str, dict[str, float]] = Field(default_factory=dict)  # by data set and metric
    paper_cost: Cost | None = None

    @property
    def quoted(self) -> bool:
        """Whether it has nothing to train, and shows the paper's figures alone."""
        return not (self.base or self.recipe)


class Claim(Record):
    """`row` is better than each of `beats`, by each of `metrics` that a data set has."""

    text: str
    row: str
    beats: tuple[str, ...]
    metrics: tuple[str, ...]
    conditions: tuple[str, ...] = (CLEAN,)


class Experiment(Record):
    format_version: Literal[1]
    name: str
    title: str
    recipe: str
    settings: dict[str, Any] = Field(default_factory=dict)  # for every row
    protocols: tuple[Protocol, ...] = Field(min_length=1)  # the first is the paper's
    conditions: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # the shifts of each
    datasets: dict[str, Dataset] = Field(min_length=1)
    rows: tuple[Row, ...] = Field(min_length=1)
    claims: tuple[Claim, ...] = ()

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if len({row.name for row in self.rows}) < len(self.rows):
            raise ValueError("each row needs a name of its own")
        if CLEAN in self.conditions or not all(self.conditions.values()):
            raise ValueError(f"each condition needs a shift, and another name than {CLEAN}")
        shown = [metric for each in self.datasets.values() for metric in each.metrics]
        trained = [row.name for row in self.rows if not row.quoted]
        checks: list[tuple[str, Any, Any]] = [("metric", shown, METRICS)]
        checks += [("shift", shifts, SHIFTS) for shifts in self.conditions.values()]
        for row in self.rows:
            checks += [("base", filter(None, [row.base]), NETWORKS)]
            checks += [("data set", row.paper, self.datasets)]
            checks += [("metric", figures, shown) for figures in row.paper.values()]
        for claim in self.claims:
            checks += [("trained row", (claim.row, *claim.beats), trained)]
            checks += [("metric", claim.metrics, shown)]
            checks += [("condition", claim.conditions, (CLEAN, *self.conditions))]
        for kind, names, known in checks:
            for name in names:
                if name not in known:
                    raise ValueError(f"there is no {kind} '{name}'.{suggestion(name, known)}")
        return self


def load_experiment(name: str | Path) -> Experiment:
    """One of the papers' experiments by name, or a TOML file of the same form."""
    content = read_settings(name, _PAPERS, "The experiment")
    try:
        return Experiment.model_validate(content | {"name": Path(name).stem})
    except ValidationError as error:
        raise RetigradeError(f"Correct the experiment {name}:{listing(explain(error))}") from error
