import pytest

from retigrade.tables import Row, Table, without_totals

DATA = "A,1.jpg,2"


def table(*lines):
    rows = (Row(number, tuple(line.split(","))) for number, line in enumerate(lines, start=2))
    return Table(("patient", "image", "grade"), tuple(rows))


@pytest.mark.parametrize(
    "line", ["Total,,37", ",TOTAL:,37", "Grand total,20,1.85", "Mean,,1.85", "Total (n=20),,"]
)
def test_a_total_is_left_out_with_a_note(line):
    assert without_totals(table(DATA, line)) == (table(DATA), ["row 3 was left out as a total"])


@pytest.mark.parametrize("line", [",,-", "id,file name,0-4", "(text),(text),[ICDR]", "---,---,---"])
def test_units_are_left_out_with_a_note(line):
    rest, notes = without_totals(table(line, DATA))
    assert ([row.number for row in rest.rows], notes) == (
        [3],
        ["row 2 was left out as a row of units"],
    )


@pytest.mark.parametrize(
    "lines",
    [
        ("Sum,417,2", "Total,1.jpg,2", "7,total.jpg,2", "7,417,2", ",,2"),
        ("2026/17,1-1,-", "2026/18,1-2,-"),
        (DATA, ",,-"),
    ],
)
def test_a_row_that_may_be_a_photograph_s_stays(lines):
    assert without_totals(table(*lines)) == (table(*lines), [])
