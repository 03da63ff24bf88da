"""The reference standard: the labels to measure a model against, with an account of every row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from retigrade.datasets import (
    SPLITS,
    Example,
    Labelling,
    LabelTable,
    Problem,
    by_kind,
    describe,
    parse_split,
    raise_or_warn,
    scan_split,
)
from retigrade.datasets.covariates import INDEPENDENCE
from retigrade.errors import RetigradeError, listing, suggestion
from retigrade.evaluation.predictions import UNITS
from retigrade.evaluation.scales import only_referral
from retigrade.files import sha256
from retigrade.grading.lists import By
from retigrade.models import Kind, Task
from retigrade.photos import PhotoIndex
from retigrade.reporter import Reporter

# Why a row may be left out, by kind of problem. Any other error stops the run.
_LEFT_OUT = {"unlabelled": "unlabelled", "repeated_row": "repeated", "missing": "missing"}


@dataclass(frozen=True)
class Design:
    """What is to be measured."""

    labels: Path
    labelling: Labelling = field(default_factory=Labelling)
    images: Path | None = None
    split: str | None = None
    by: By = "photo"
    keep_leaks: bool = False

    def __post_init__(self) -> None:
        if self.by not in UNITS:
            raise RetigradeError(f"--by cannot be '{self.by}'. Choose photo, eye or patient.")


@dataclass(frozen=True)
class Reference:
    table: LabelTable  # of the split
    sha256: str | None  # None for class folders
    split: str | None
    fitting: list[str]  # the models whose task fits the labels best, by name
    earlier: tuple[Example, ...]  # the other photographs of the splits before `split`
    left_out: dict[str, list[str]]  # a line for each row, by reason


def labelling_of(
    target: Sequence[str],
    task: Kind | None,
    label_map: Mapping[str, int] | None,
    refer_from: int | None,
    urgent_from: int | None,
    subgroups: Sequence[str] = (),
) -> Labelling:
    """From the keywords of `evaluate` and `calibrate`, where one name may stand for a list."""
    targets, columns = ((own,) if isinstance(own, str) else (*own,) for own in (target, subgroups))
    return Labelling(
        targets, task, label_map or {}, refer_from, subgroups=columns, urgent_from=urgent_from
    )


def read_reference(
    design: Design,
    models: Mapping[str, Task],
    reporter: Reporter,
    listed: PhotoIndex | None = None,
    by_default: Callable[[list[str]], str | None] = lambda splits: None,
) -> Reference:
    """The rows whose photographs are on disk, or with `listed`, have a prediction."""
    path, split, by = design.labels, design.split, design.by
    chosen: str | None = None
    splits: list[str] = []

    def choose(given: list[str]) -> str | None:
        nonlocal chosen, splits
        splits = given
        chosen = by_default(splits) if split is None else _known_split(path, split, splits)
        return chosen

    def scan(model: Task, pick: Callable[[list[str]], str | None] = choose) -> LabelTable:
        return scan_split(path, replace(design.labelling, model=model), design.images, pick, listed)

    table, fitting = _best_fit(models, scan)
    kinds = by_kind(table.problems)
    if by != "photo" and (undated := kinds.get("unknown_date")):
        raise RetigradeError(
            f"--by {by} tells visits apart by their dates, and there are "
            + describe("unknown_date", undated)
        )
    raise_or_warn((each for each in table.problems if each.kind not in _LEFT_OUT), reporter)
    if not table.examples:
        missing = kinds["missing"]
        remedy = "Check that both files name the same photographs." if listed else missing[0].remedy
        raise RetigradeError(f"No labelled row can be used. {_missing(missing, listed)}\n{remedy}")
    _refuse_repeats(table.examples)
    reporter.note(f"{path}: {len(table.examples)} labelled photographs; {table.reading}.")
    if led := sum(map(_saw_the_answer, table.examples)):
        reporter.warn(
            f"{led} labels of {path} were given with the model's answer in view. Graders tend to "
            "agree with it, which flatters the model. Keep the rows that are fit_for_validation."
        )
    if not chosen and len(splits) > 1:
        reporter.warn(f"{path} has the splits {', '.join(splits)}. Without --split, all are read.")
    for kind in _LEFT_OUT:
        if kind in kinds:
            own = kinds[kind]
            reporter.warn(_missing(own, listed) if kind == "missing" else describe(kind, own, 5))
    before = set(SPLITS[: SPLITS.index(chosen)]).intersection(splits) if chosen else set()
    whole = scan(models[fitting[0]], lambda _: None).examples if before else ()
    own_files = {example.path for example in table.examples}
    return Reference(
        table=table,
        sha256=sha256(path) if path.is_file() else None,
        split=chosen,
        fitting=fitting,
        earlier=tuple(e for e in whole if e.split in before and e.path not in own_files),
        left_out={
            reason: [f"row {each.row}: {each.detail}" for each in kinds.get(kind, [])]
            for kind, reason in _LEFT_OUT.items()
        },
    )


def _saw_the_answer(example: Example) -> bool:
    return all(example.covariates.get(name, "").lower() == "false" for name in INDEPENDENCE)


def _best_fit(
    models: Mapping[str, Task], scan: Callable[[Task], LabelTable]
) -> tuple[LabelTable, list[str]]:
    """The table as it reads for the models that it fits best, whatever their order.

    Labels on a model's own scale fit better than labels that only say whether to refer. Of a table
    with grades and findings the grades are taken, as they are without --target everywhere.
    """
    tables: dict[str, LabelTable] = {}
    errors: dict[str, str] = {}  # a model for each
    for name in sorted(models):
        try:
            tables[name] = scan(models[name])
        except RetigradeError as error:
            errors.setdefault(str(error), name)
    if not tables and len(errors) == 1:
        raise RetigradeError(*errors)
    if not tables:
        lines = [f"{name}: {error}" for error, name in errors.items()]
        raise RetigradeError(f"The labels fit none of the models:{listing(lines)}")

    def misfit(name: str) -> tuple[bool, bool, bool]:
        table, model = tables[name], models[name]
        unread = sum(problem.kind == "unknown_label" for problem in table.problems)
        return unread > len(table.examples), only_referral(table.task, model), model.multilabel

    best = min(map(misfit, tables))
    fitting = [name for name in tables if misfit(name) == best]
    return tables[fitting[0]], fitting


def _known_split(path: Path, split: str, splits: list[str]) -> str:
    if (name := parse_split(split)) in splits:
        return name
    if not splits:
        raise RetigradeError(f"{path} gives no splits. Add a 'split' column, or leave out --split.")
    raise RetigradeError(
        f"{path} has no split '{split}'. Give --split one of {', '.join(splits)}."
        f"{suggestion(split, splits)}"
    )


def _missing(problems: list[Problem], listed: PhotoIndex | None) -> str:
    lacking = "prediction" if listed else "photograph"
    lines = listing([str(problem) for problem in problems])
    return f"Labels without a {lacking}, which are left out ({len(problems)}):{lines}"


def _refuse_repeats(examples: tuple[Example, ...]) -> None:
    first: dict[Path, Example] = {}
    lines = [
        f"rows {earlier.row} and {example.row}: {example.path}"
        for example in examples
        if (earlier := first.setdefault(example.path, example)) is not example
    ]
    if lines:
        raise RetigradeError(
            f"{examples[0].table} says different things about one photograph:{listing(lines)}\n"
            "Keep one row for each, or give the folder of a name that several files share."
        )
