"""Who took part in a study, as far as the labels and the files tell."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retigrade.datasets.covariates import OF_PARTICIPANTS
from retigrade.evaluation.cohort.sample import Labelled
from retigrade.evaluation.cohort.subgroups import BLANK, MIXED, as_number
from retigrade.photos import patients_of

_MOST_VALUES = 12
_OLDEST = 120  # years; above that is a code for an unknown age, such as 999


@dataclass(frozen=True)
class Participants:
    """A photograph of an unknown patient counts as a participant of its own."""

    count: int
    unidentified: int
    dates: list[str]  # the first and the last, or none
    age: dict[str, float] | None  # in years: the number `known`, `min`, `q1`, `median`, `q3`, `max`
    categories: dict[str, dict[str, int]]  # participants by column, then by value

    def in_words(self) -> dict[str, str]:
        lines = {"participants": str(self.count)}
        if self.unidentified:
            lines["participants"] += f", of which {self.unidentified} photographs name no patient"
        if self.dates:
            lines["examined"] = " to ".join(dict.fromkeys(self.dates))
        if self.age:
            lines["age"] = (
                "median {median:g}, quartiles {q1:g} and {q3:g}, range {min:g} to {max:g}, "
                "known for {known}"
            ).format_map(self.age)
        for column, counts in self.categories.items():
            parts = (f"{value} {n} ({n / self.count:.0%})" for value, n in counts.items())
            lines[column] = ", ".join(parts)
        return lines


def describe_participants(rows: Sequence[Labelled]) -> Participants:
    tags = [row.photograph.tags for row in rows]
    people: dict[object, list[Labelled]] = defaultdict(list)
    for i, (row, patient) in enumerate(zip(rows, patients_of(tags), strict=True)):
        people[row.example.source, patient or i].append(row)
    values = {
        column: [{_cell(row, column) for row in own} - {""} for own in people.values()]
        for column in OF_PARTICIPANTS
    }
    age = _age(values["age"])
    if age:  # otherwise any ages are bands, which are counted like the other columns
        del values["age"]
    dates = sorted(each.date for each in tags if each.date)
    return Participants(
        count=len(people),
        unidentified=sum(each.patient is None for each in tags),
        dates=[dates[0], dates[-1]] if dates else [],
        age=age,
        categories={column: _counted(own) for column, own in values.items() if any(own)},
    )


def _cell(row: Labelled, column: str) -> str:
    in_file = row.photograph.tags.camera if column == "camera" else None
    return row.example.covariates.get(column) or in_file or ""


def _age(cells: Sequence[set[str]]) -> dict[str, float] | None:
    """Of each participant's first visit."""
    numbers = ([as_number(cell.replace(",", ".")) for cell in own] for own in cells)
    years = ([number for number in own if 0 <= number <= _OLDEST] for own in numbers)
    if not (ages := [min(own) for own in years if own]):
        return None
    quartiles = np.percentile(ages, [0, 25, 50, 75, 100]).round(1).tolist()
    names = ("min", "q1", "median", "q3", "max")
    return {"known": len(ages), **dict(zip(names, quartiles, strict=True))}


def _counted(cells: Sequence[set[str]]) -> dict[str, int]:
    counts = Counter(MIXED if len(own) > 1 else next(iter(own), BLANK) for own in cells)
    shown = dict(counts.most_common(_MOST_VALUES))
    if others := counts.total() - sum(shown.values()):
        shown["(other)"] = others
    return shown
