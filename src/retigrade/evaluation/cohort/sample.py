"""Labelled rows as photographs: whose they are, and which of them belong together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np

from retigrade.datasets import Example, link_groups
from retigrade.errors import RetigradeError, listing
from retigrade.evaluation.cohort.reference import Reference
from retigrade.grading import Findings, Photograph, Result
from retigrade.grading.identity import file_under
from retigrade.grading.lists import By
from retigrade.models import Task
from retigrade.photos import Tags, patient_id
from retigrade.reporter import Reporter
from retigrade.retina import find_copies


@dataclass(frozen=True)
class Labelled:
    """A row of the labels. Once it is graded, the scored model's result comes first."""

    example: Example
    photograph: Photograph
    group: int = 0  # rows of one group are resampled together, and leak together
    fingerprints: Mapping[str, str] = field(default_factory=dict)  # by model, of its own crop
    findings: Findings | None = None  # the scored model's, as are the logits
    logits: np.ndarray | None = None

    @property
    def line(self) -> str:
        return f"row {self.example.row}: '{self.example.name}'"

    @property
    def result(self) -> Result:
        return self.photograph.results[0]

    @property
    def gradable(self) -> bool:
        """A photograph without the macula has a grade, and still settles nothing."""
        return self.photograph.graded and self.photograph.decision.kind != "retake"

    def with_results(self, results: Sequence[Result]) -> "Labelled":
        return replace(self, photograph=replace(self.photograph, results=tuple(results)))


@dataclass(frozen=True)
class Sample:
    task: Task  # of the labels
    model_task: Task  # of the model that is scored
    by: By
    found: list[Labelled]
    missing: list[Labelled] = field(default_factory=list)  # these only count in a visit
    earlier: list[Labelled] = field(default_factory=list)  # of earlier splits, to find leaks


def sample_of(
    reference: Reference, model_task: Task, by: By, tags_of: Callable[[Example], Tags]
) -> Sample:
    """The labels take the place of `grade`'s roster. `tags_of` gives what a file itself says."""
    found, missing = _filed(reference.table.examples, reference.table.missing, tags_of)
    earlier, _ = _filed(reference.earlier, (), tags_of)
    return with_groups(Sample(reference.table.task, model_task, by, found, missing, earlier))


def check_identities(sample: Sample, reporter: Reporter) -> None:
    rows, by = sample.found, sample.by
    disputed = [f"{row.line}: {row.photograph.doubt}" for row in rows if row.photograph.dispute]
    if disputed:
        reporter.warn(
            f"Photographs that clear nobody until their names are mended ({len(disputed)}):"
            f"{listing(disputed, 5)}"
        )
    if by == "photo":
        return
    nameless = [row.example.name for row in rows if not row.photograph.tags.patient]
    if len(nameless) == len(rows) or (by == "eye" and not any(r.photograph.tags.eye for r in rows)):
        needed = "'patient' and 'eye' columns" if by == "eye" else "a 'patient' column"
        raise RetigradeError(
            f"--by {by} needs to know whose each photograph is. Give {rows[0].example.table} "
            f"{needed}."
        )
    if nameless:
        reporter.warn(
            f"Photographs whose patient is not known, each of which counts as one "
            f"({len(nameless)}):{listing(nameless, 5)}"
        )


def _filed(
    found: Sequence[Example], missing: Sequence[Example], tags_of: Callable[[Example], Tags]
) -> tuple[list[Labelled], list[Labelled]]:
    own = {str(example.path): tags_of(example) for example in found}
    told = {str(example.path): _told(example) for example in found}
    filed = file_under(own, told, [(each.name, _told(each)) for each in missing], "the label table")
    photographs = [
        Photograph(path=path, tags=filed.tags[path], dispute=filed.disputes.get(path))
        for path in own
    ]
    lost = [Photograph(path=name, tags=tags) for name, tags in filed.missing]
    return list(map(Labelled, found, photographs)), list(map(Labelled, missing, lost))


def _told(example: Example) -> Tags:
    return Tags(patient_id(example.patient), example.eye or None, example.date)


def with_groups(sample: Sample) -> Sample:
    """Rows share a group if they share a patient or a `group`, or if they are copies."""
    rows, count = [*sample.found, *sample.earlier], len(sample.found)
    places = np.array([i for i, row in enumerate(rows) if row.fingerprints], int)
    prints = [next(iter(rows[i].fingerprints.values())) for i in places]
    copies = {
        i: places[alike[:100]]  # which links them all, however many there are
        for i, alike in zip(places, find_copies(prints, prints), strict=True)
    }
    named = [replace(row.example, patient=row.photograph.tags.patient or "") for row in rows]
    groups = link_groups(named, (copies.get(i, ()) for i in range(len(rows))))
    rows = [replace(row, group=group) for row, group in zip(rows, groups, strict=True)]
    return replace(sample, found=rows[:count], earlier=rows[count:])


def by_source(rows: Sequence[Labelled]) -> list[list[int]]:
    """The positions of each source's rows. Patient 1 of one source is not patient 1 of another."""

    def source(i: int) -> str:
        return rows[i].example.source

    return [list(own) for _, own in groupby(sorted(range(len(rows)), key=source), source)]
