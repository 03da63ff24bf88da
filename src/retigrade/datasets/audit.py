"""The checks that need the photographs themselves. `check` and `train` share them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import cv2

from retigrade.datasets.example import Example
from retigrade.datasets.labels import LabelTable
from retigrade.datasets.problems import Problem
from retigrade.datasets.splits import link_groups
from retigrade.errors import UnreadablePhotoError
from retigrade.models import UNKNOWN
from retigrade.photos import lookalike_key
from retigrade.reporter import Reporter
from retigrade.retina import NoFieldOfViewError, find_copies


class Marks(Protocol):
    """What a photograph is known again by."""

    @property
    def photo_sha256(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...


M = TypeVar("M", bound=Marks)


@dataclass(frozen=True)
class Audit(Generic[M]):
    """The examples that can be used, each with its marks and its group."""

    examples: list[Example]
    marks: list[M]
    groups: list[int]
    problems: list[Problem]


def single_class_tables(tables: Iterable[LabelTable]) -> Iterator[Problem]:
    remedy = "A model cannot learn from that. Give real labels, not a sample submission."
    for table in tables:
        if len({example.label for example in table.examples}) == 1:
            detail = f"{table.source} has a single class: every row has the same label"
            yield Problem("single_class", table.path, None, detail, remedy)


def audit(
    tables: Sequence[LabelTable], look: Callable[[Example], M], reporter: Reporter
) -> Audit[M]:
    """`look` decodes one photograph, on several threads."""
    examples, marks, problems = [], [], []
    pool = ThreadPoolExecutor(cv2.getNumberOfCPUs())
    try:
        jobs = [(e, pool.submit(look, e)) for table in tables for e in table.examples]
        for done, (example, job) in enumerate(jobs, start=1):
            try:
                marks.append(job.result())
                examples.append(example)
            except UnreadablePhotoError as error:
                remedy = "Replace them, or remove their rows."
                problems.append(_about(example, "unreadable", f"{example.path}: {error}", remedy))
            except NoFieldOfViewError as error:
                problems.append(_about(example, "no_field_of_view", f"{example.path}: {error}"))
            reporter.progress("Reading photographs", done, len(jobs))
    finally:
        pool.shutdown(cancel_futures=True)
    fingerprints = [each.fingerprint for each in marks]
    copies = []
    for i, alike in enumerate(find_copies(fingerprints, fingerprints)):
        copies.append(alike[:100].copy())  # which links them all, however many there are
        if others := [j for j in copies[-1].tolist() if j != i]:
            problems += _of_copies(i, others, examples, marks)
    groups = link_groups(examples, copies)
    problems += _divided_groups(examples, groups)
    problems += _shared_ids(examples)
    return Audit(examples, marks, groups, problems)


def _about(
    example: Example, kind: str, detail: str, remedy: str = "", other: Example | None = None
) -> Problem:
    compared = other.path if other else None
    return Problem(kind, example.table, example.row, detail, remedy, example.path, compared)


def _name(example: Example) -> str:
    return f"{example.path.name} ({example.source} row {example.row})"


def _of_copies(
    i: int, others: Sequence[int], examples: Sequence[Example], marks: Sequence[Marks]
) -> Iterator[Problem]:
    own = examples[i]

    def first(kind: str, places: Iterable[int], relation: str, remedy: str) -> Iterator[Problem]:
        if (place := next(iter(places), None)) is not None:
            other = examples[place]
            yield _about(own, kind, f"{own.path.name} {relation} {_name(other)}", remedy, other)

    together = "Copies stay in one split, unless a split column divides them."
    if exact := [j for j in others if marks[j].photo_sha256 == marks[i].photo_sha256]:
        yield from first("exact_copy", exact, "is the same file as", together)
    else:
        yield from first("near_copy", others, "looks like", together)
    disagreeing = (j for j in others if _disagree(own.label, examples[j].label))
    remedy = "Grade them again, or leave their labels blank."
    yield from first("conflicting_labels", disagreeing, "has another label than", remedy)
    elsewhere = (j for j in others if examples[j].source != own.source)
    yield from first("crosses_tables", elsewhere, "is a copy of", "Keep one of each.")


def _disagree(one: int | tuple[int, ...], other: int | tuple[int, ...]) -> bool:
    if isinstance(one, int) or isinstance(other, int):
        return one != other
    return any(a != b and UNKNOWN not in (a, b) for a, b in zip(one, other, strict=True))


def _divided_groups(examples: Sequence[Example], groups: Sequence[int]) -> Iterator[Problem]:
    firsts: dict[int, dict[str, Example]] = defaultdict(dict)
    given = [(e, group) for e, group in zip(examples, groups, strict=True) if e.split]
    for example, group in given:
        firsts[group].setdefault(example.split, example)
    remedy = "Those that are held out count in no figure. Move them into one split."
    for own, group in given:
        if other := next((e for split, e in firsts[group].items() if split != own.split), None):
            patient = f" of patient {own.patient}" if own.patient else ""
            detail = (
                f"{own.path.name}{patient} is in {own.split}, and {_name(other)} in {other.split}"
            )
            yield _about(own, "crosses_splits", detail, remedy, other)


def _shared_ids(examples: Sequence[Example]) -> Iterator[Problem]:
    """One problem for each table that an id turns up in after its first."""
    firsts: dict[str, dict[str, Example]] = defaultdict(dict)
    for example in examples:
        if example.patient:
            firsts[lookalike_key(example.patient)].setdefault(example.source, example)
    remedy = "Ids in different tables count as different people. If they are not, merge the tables."
    for first, *later in (sources.values() for sources in firsts.values()):
        for own in later:
            detail = f"patient {own.patient} of {own.path.name} is also the id of {_name(first)}"
            yield _about(own, "crosses_tables", detail, remedy, first)
