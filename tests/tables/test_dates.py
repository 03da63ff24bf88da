from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retigrade.tables import read_dates

DAYS = st.lists(st.dates(date(1990, 1, 1), date(2060, 1, 1)), min_size=1, max_size=4)


def read(*cells, patient="A"):
    return read_dates(cells, [patient] * len(cells), [f"row {i + 2}" for i in range(len(cells))])


@given(
    DAYS,
    st.sampled_from(
        [
            *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y%m%d%H%M%S", "%Y:%m:%d 09:30:00"),
            *("%Y-%m-%dT09:30:00+01:00", "%d-%b-%y", "%A, %B %d, %Y", "%d %B %Y 9:30 PM"),
        ]
    ),
)
def test_a_form_that_is_certain(days, form):
    assert read(*(day.strftime(form) for day in days)).days == [str(day) for day in days]


@given(DAYS, st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%Y 10:03", "%d%m%Y"]))
def test_day_and_month_are_read_rightly_or_not_at_all(days, form):
    found = read(*(day.strftime(form) for day in days))
    if any(day.day > 12 for day in days) or all(day.day == day.month for day in days):
        assert (found.days, found.doubt) == ([str(day) for day in days], "")
    else:
        assert found.days == [None] * len(days)
        assert "day and month cannot be told apart" in found.doubt
        assert found.matters == (len(set(days)) > 1)


@pytest.mark.parametrize("cell", ["45658", "45658.75", "1st Jan 2025", "2025年1月1日", "1/1/25"])
def test_other_spellings_and_blanks(cell):
    assert read(cell, "", "N/A").days == ["2025-01-01", None, None]


@pytest.mark.parametrize(
    ("cells", "doubt"),
    [
        (["2026-02-01", "2026-02-30"], "row 3: '2026-02-30' cannot be read"),
        (["2026-02-01", "0026-02-01"], "row 3: '0026-02-01' cannot be read"),
        (["2026-02-01", "March 2026"], "row 3: 'March 2026' cannot be read"),
        (["13/02/2026", "02/14/2026"], "row 2: '13/02/2026' has the day first, but row 3"),
        (["2026-02-13", "1/2/2026"], "It could be 2026-02-01 or 2026-01-02"),
    ],
)
def test_a_doubt_names_its_cell_and_matters_only_within_a_patient(cells, doubt):
    found = read(*cells)
    assert (found.days, found.matters) == ([None, None], True)
    assert doubt in found.doubt
    assert not read(*cells, patient=None).matters


def test_two_times_of_one_day_are_one_date():
    assert not read("01/02/2026 10:03", "1/2/2026 10:04", "").matters


@given(st.text("0123456789²/-.: aTmar", max_size=20))
def test_any_text_gives_a_real_day_or_none(cell):
    (day,) = read(cell).days
    assert day is None or date.fromisoformat(day).isoformat() == day
