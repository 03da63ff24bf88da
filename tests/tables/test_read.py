import csv

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retigrade.errors import RetigradeError
from retigrade.tables import read_table, workbook


def read(path):
    return read_table(path, lambda row: int("image" in row))


def book(path, **cells):
    content = openpyxl.Workbook()
    for place, value in ({"A1": "image", "B1": "grade", "A2": "1.jpg", "B2": 2} | cells).items():
        content.active[place] = value
    content.create_sheet("empty")
    content.save(path)
    return path


@pytest.mark.parametrize("rows_before", [0, 15_000])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "utf-8") for name in ("白", "é", "João")),
        *(("João", encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
    ],
)
def test_one_unusual_id_comes_through_wherever_it_stands(tmp_path, name, encoding, rows_before):
    lines = ["image,patient", *(f"IMG_{i}.png,P{i}" for i in range(rows_before)), f"a.png,{name}"]
    (tmp_path / "a.csv").write_text("\n".join(lines), encoding=encoding)
    table = read(tmp_path / "a.csv")
    assert table.header == ("image", "patient")
    assert table.rows[-1].cells == ("a.png", name)


CELL = st.text('ab 07,;|\t"\n.é白', max_size=6).map(lambda text: f"x{text}x")


@settings(max_examples=40)
@given(
    rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    above=st.lists(st.sampled_from([(), ("Clinic list",)]), max_size=2),
)
def test_any_dialect_gives_its_cells_and_row_numbers(
    tmp_path_factory, rows, separator, quoting, ending, encoding, above
):
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=ending)
        writer.writerows([*above, ("image", "note"), *rows])
    found = [(row.number, row.cells) for row in read(path).rows]
    assert found == list(enumerate(rows, start=len(above) + 2))


def test_two_files_joined_into_one_read_as_one(tmp_path):
    part = "image,patient\nMüller.jpg,7\n".encode("utf-8-sig")
    (tmp_path / "a.csv").write_bytes(part + part)
    assert [row.cells for row in read(tmp_path / "a.csv").rows] == [("Müller.jpg", "7")] * 2


def test_rows_keep_the_numbers_that_the_spreadsheet_shows(tmp_path):
    corner = dict.fromkeys(("A1", "B1", "A2", "B2"))
    table = read(book(tmp_path / "a.xlsx", **corner, C5="image", D5="grade", C7=417, D7=2.5))
    assert (table.header, table.header_row) == (("image", "grade"), 5)
    assert [(row.number, row.cells) for row in table.rows] == [(7, ("417", "2.5"))]


def test_a_workbook_s_errors_and_rounded_numbers_show_as_such(tmp_path):
    table = read(book(tmp_path / "a.xlsx", A2="#N/A", B2=1234567890123456789, A3='<c t="e">'))
    assert [row.cells for row in table.rows] == [
        ("#N/A", "1.23456789012346E+18"),
        ('<c t="e">', ""),
    ]


@pytest.mark.parametrize("cell", ["XFD5000", "Z1048576", "XFD1048576"])
def test_a_stray_cell_far_out_is_named(tmp_path, cell):
    with pytest.raises(RetigradeError, match=f"stray cell.* {cell}\\."):
        read(book(tmp_path / "a.xlsx", **{cell: " "}))


@pytest.mark.parametrize("cell", ["XFD2", "C20000"])
def test_a_stray_space_nearer_by_changes_nothing(tmp_path, cell):
    assert read(book(tmp_path / "a.xlsx", **{cell: " "})) == read(book(tmp_path / "b.xlsx"))


def test_a_cell_that_is_only_coloured_is_not_stray(tmp_path):
    content = openpyxl.load_workbook(book(tmp_path / "a.xlsx"))
    content.active["XFD1048576"].fill = openpyxl.styles.PatternFill("solid", "FFFF00")
    content.save(tmp_path / "b.xlsx")
    assert read(tmp_path / "b.xlsx") == read(tmp_path / "a.xlsx")


def test_a_workbook_that_is_cut_short_or_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    (tmp_path / "cut.xlsx").write_bytes(book(tmp_path / "a.xlsx").read_bytes()[:2000])
    with pytest.raises(RetigradeError, match=r"cut\.xlsx cannot be read as a workbook"):
        read(tmp_path / "cut.xlsx")
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(RetigradeError, match="limit of 1,000 bytes"):
        read(tmp_path / "a.xlsx")
