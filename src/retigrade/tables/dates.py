"""A column of dates, however they were typed, as YYYY-MM-DD.

The column as a whole says whether the day or the month comes first. Where it does not, nothing is
guessed.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

_BLANKS = {"", "-", "--", "?", "n/a", "na", "nan", "nat", "none", "null", "unknown"}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TIME = re.compile(r"(?<=\d)(?:[t\s,_]+\d\d?:\d\d.*|[t_ -]\d{6}(?:\.\d+)?z?)$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_WITHOUT_SEPARATORS = (
    re.compile(r"((?:19|20)\d\d)(0\d|1[0-2])(\d\d)(?:\d{4}|\d{6})?"),
    re.compile(r"(\d\d)(\d\d)(\d{4})"),
)
# A spreadsheet counts days from here, and shows the count when a cell loses its format.
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_SPREADSHEET_DAY = re.compile(r"([3-6]\d{4})(?:[.,]\d+)?")


@dataclass(frozen=True)
class Dates:
    days: list[str | None]  # one for each cell; all None if there is a doubt
    doubt: str = ""  # the cell that cannot be read or the ambiguity, and the remedy
    matters: bool = False  # whether leaving the dates out would join two visits of a patient


@dataclass(frozen=True)
class _Readings:
    day_first: str | None
    month_first: str | None


def read_dates(
    cells: Sequence[str], patients: Sequence[str | None], places: Sequence[str]
) -> Dates:
    """`patients` has each cell's patient, and `places` its name in a message, such as `row 2`."""
    first_place = dict(zip(reversed(cells), reversed(places), strict=True))
    readings = {
        cell: _readings(cell) for cell in dict.fromkeys(cells) if cell.casefold() not in _BLANKS
    }
    day_first = {cell: each.day_first for cell, each in readings.items()}
    month_first = {cell: each.month_first for cell, each in readings.items()}
    possible = [order for order in (day_first, month_first) if all(order.values())]
    if possible and possible[0] == possible[-1]:
        return Dates([possible[0].get(cell) for cell in cells])
    doubt = f"{_doubt(readings, first_place)}. Write the dates as YYYY-MM-DD."
    visits: dict[str, set[object]] = defaultdict(set)
    for cell, patient in zip(cells, patients, strict=True):
        if patient and cell in readings:
            is_read = day_first[cell] or month_first[cell]
            visits[patient].add(readings[cell] if is_read else _without_time(cell))
    return Dates([None] * len(cells), doubt, any(len(own) > 1 for own in visits.values()))


def _doubt(readings: dict[str, _Readings], places: dict[str, str]) -> str:
    for cell, each in readings.items():
        if not each.day_first and not each.month_first:
            return f"{places[cell]}: '{cell}' cannot be read as a date"
    by_day = next((cell for cell, each in readings.items() if not each.month_first), None)
    by_month = next((cell for cell, each in readings.items() if not each.day_first), None)
    if by_day and by_month:
        return (
            f"{places[by_day]}: '{by_day}' has the day first, but {places[by_month]}: "
            f"'{by_month}' has the month first"
        )
    cell, each = next(item for item in readings.items() if item[1].day_first != item[1].month_first)
    return (
        f"{places[cell]}: '{cell}' is ambiguous, since day and month cannot be told apart. "
        f"It could be {each.day_first} or {each.month_first}"
    )


def _readings(cell: str) -> _Readings:
    text = _without_time(cell)
    if count := _SPREADSHEET_DAY.fullmatch(text):
        day = (_SPREADSHEET_EPOCH + timedelta(days=int(count[1]))).isoformat()
        return _Readings(day, day)
    parts = _parts(text)
    if len(parts) != 3:
        return _Readings(None, None)
    first, second, third = parts
    if len(first) == 4 and first.isdecimal():
        day_first = month_first = _day(first, second, third)
    elif not first.isdecimal():
        day_first = month_first = _day(third, first, second)
    elif not second.isdecimal():
        day_first = month_first = _day(third, second, first)
    else:
        day_first, month_first = _day(third, second, first), _day(third, first, second)
    return _Readings(day_first, month_first)


def _without_time(cell: str) -> str:
    return _TIME.sub("", cell.strip().casefold())


def _parts(text: str) -> list[str]:
    """The year, month and day in the order typed."""
    for form in _WITHOUT_SEPARATORS:
        if digits := form.fullmatch(text):
            return list(digits.groups())
    plain = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", _WEEKDAY.sub("", text))
    return re.findall(r"\d+|[a-z]+", plain)


def _day(year: str, month: str, day: str) -> str | None:
    named = [n for n, name in enumerate(_MONTHS, 1) if len(month) > 2 and name.startswith(month)]
    if not re.fullmatch(r"(?:19|20)?\d\d", year):
        return None
    try:
        full_year = int(year)
        if full_year < 100:
            full_year += 1900 if full_year > 68 else 2000  # as POSIX reads two digits
        return date(full_year, named[0] if named else int(month), int(day)).isoformat()
    except (ValueError, OverflowError):
        return None
