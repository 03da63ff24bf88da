"""The labels that a model is measured against, with an account of every row."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from retigrade.datasets import Example, Labelling, Problem, raise_or_warn, scan_split
from retigrade.datasets.problems import by_kind, describe
from retigrade.datasets.splits import parse_split
from retigrade.errors import RetigradeError, listing, suggestion
from retigrade.files import sha256
from retigrade.models import Task
from retigrade.photos import PhotoIndex
from retigrade.reporter import Reporter

# Why a row may be left out, by kind of problem. Any other error stops the run.
_LEFT_OUT = {"unlabelled": "unlabelled", "repeated_row": "repeated", "missing": "missing"}


@dataclass(frozen=True)
class Reference:
    path: Path
    source: str
    sha256: str | None  # None for class folders
    split: str | None
    task: Task
    examples: tuple[Example, ...]
    other_splits: int
    left_out: dict[str, list[str]]  # a line for each row, by reason


def read_reference(
    path: Path,
    labelling: Labelling,
    images: Path | None,
    split: str | None,
    reporter: Reporter,
    *,
    listed: PhotoIndex | None = None,
    by_default: Callable[[list[str]], str | None] = lambda splits: None,
) -> Reference:
    """The rows whose photographs are on disk, or with `listed`, have a prediction."""
    chosen = None

    def choose(splits: list[str]) -> str | None:
        nonlocal chosen
        chosen = by_default(splits) if split is None else _known_split(path, split, splits)
        if not chosen and len(splits) > 1:
            reporter.warn(f"{path} has the splits {', '.join(splits)}. Without --split, all count.")
        return chosen

    table = scan_split(path, labelling, images, choose, listed)
    kinds = by_kind(table.problems)
    raise_or_warn((each for each in table.problems if each.kind not in _LEFT_OUT), reporter)
    missing = kinds.get("missing", [])
    if not table.examples:
        remedy = "Check that both files name the same photographs." if listed else missing[0].remedy
        raise RetigradeError(f"No labelled row can be used. {_missing(missing, listed)}\n{remedy}")
    _refuse_repeats(table.examples)
    reporter.note(f"{path}: {len(table.examples)} labelled photographs; {table.reading}.")
    for kind in _LEFT_OUT:
        if kind in kinds:
            own = kinds[kind]
            reporter.warn(_missing(own, listed) if kind == "missing" else describe(kind, own, 5))
    return Reference(
        path=path,
        source=table.source,
        sha256=sha256(path) if path.is_file() else None,
        split=chosen,
        task=table.task,
        examples=table.examples,
        other_splits=table.other_splits,
        left_out={
            reason: [f"row {each.row}: {each.detail}" for each in kinds.get(kind, [])]
            for kind, reason in _LEFT_OUT.items()
        },
    )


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
