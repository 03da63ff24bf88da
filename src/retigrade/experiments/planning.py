"""From an experiment and its options to the runs that it needs. Nothing is trained or written."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from retigrade.errors import RetigradeError, suggestion
from retigrade.experiments.definition import Experiment, Protocol, Row, load_experiment
from retigrade.experiments.protocols import Draw, draw
from retigrade.experiments.runs import Run
from retigrade.experiments.scale import Scale, recipe_for
from retigrade.experiments.sources import read_source
from retigrade.reporter import LogReporter, Reporter
from retigrade.training.recipe import load_recipe


@dataclass(frozen=True)
class Entry:
    """One row on one of the paper's data sets."""

    dataset: str
    row: Row
    runs: tuple[Run, ...]  # by seed: those asked for, and any further ones that are trained
    asked: int  # how many seeds to train


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    protocol: Protocol
    scale: Scale
    output: Path
    draws: dict[str, Draw]  # by the paper's data set
    entries: tuple[Entry, ...]

    @property
    def as_in_paper(self) -> bool:
        """Whether the paper's figures are of this protocol."""
        return self.protocol == self.experiment.protocols[0]

    @property
    def folder(self) -> Path:
        """Of the tables."""
        name = self.experiment.name
        return self.output / (name if self.as_in_paper else f"{name}-{self.protocol}")

    @property
    def to_train(self) -> list[Run]:
        asked = {run.path: run for entry in self.entries for run in entry.runs[: entry.asked]}
        return [run for run in asked.values() if not run.trained]


def plan(
    name: str | Path,
    data: str | Path,
    output: str | Path,
    *,
    protocol: str | None = None,
    datasets: Sequence[str] = (),
    rows: Sequence[str] = (),
    seeds: int = 1,
    scale: Scale | None = None,
    reporter: Reporter | None = None,
) -> Plan:
    """Of the experiment `name`, for `reproduce`. `datasets` and `rows` choose some of its own."""
    experiment, scale, folder = load_experiment(name), scale or Scale(), Path(output)
    _check_among("--protocol", filter(None, [protocol]), experiment.protocols)
    _check_among("--dataset", datasets, experiment.datasets)
    _check_among("--stand-in", scale.stand_in, experiment.datasets)
    _check_among("--row", rows, [row.name for row in experiment.rows if not row.quoted])
    if seeds < 1:
        raise RetigradeError(f"--seeds {seeds} would train nothing. Give 1 or more.")
    chosen = next(each for each in experiment.protocols if protocol in (None, "", each))
    wanted = {k: v for k, v in experiment.datasets.items() if not datasets or k in datasets}
    shares = load_recipe(experiment.recipe, **experiment.settings)
    draws, entries = {}, []
    for dataset, about in wanted.items():
        source = scale.stand_in.get(dataset, dataset)
        alone = len(wanted) == 1
        table = read_source(Path(data), source, about.task, alone, reporter or LogReporter())
        draws[dataset] = drawn = draw(table, chosen, shares, scale)
        for row in experiment.rows:
            asked = seeds if not row.quoted and (not rows or row.name in rows) else 0
            runs: list[Run] = []
            if not row.quoted:
                recipe = recipe_for(experiment, row, about.task, scale)
                runs = [Run.of(recipe, seed, drawn, folder) for seed in range(max(asked, 1))]
                further = (Run.of(recipe, seed, drawn, folder) for seed in count(len(runs)))
                runs += takewhile(lambda run: run.trained, further)
            entries.append(Entry(dataset, row, tuple(runs), asked))
    return Plan(experiment, chosen, scale, folder, draws, tuple(entries))


def _check_among(option: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise RetigradeError(
                f"{option} cannot be '{name}' in this experiment. Choose from "
                f"{', '.join(known)}.{suggestion(name, known)}"
            )
