import csv
import errno
import os
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from retigrade.errors import RetigradeError
from retigrade.tables import FileInUseError, check_output, read_table, write_table

KINDS = ["csv", "json", "xlsx"]
ROWS = [{"path": "1.jpg", "patient": "Müller"}]
# Spaces around a cell are not kept.
TEXT = st.one_of(
    st.text("'=+-@,;|\t\r\n\" a0", max_size=5),
    st.text(st.characters(categories=["L", "N", "P", "S"]), max_size=8),
).map(str.strip)


@pytest.mark.parametrize(("kind", "mark"), [("csv", False), ("csv", True), ("xlsx", False)])
@settings(max_examples=60)
@given(texts=st.lists(TEXT, min_size=1, max_size=6))
@example(texts=["-53", "'-53", "''=1", "'t Hart", "'", "007", "Müller", "_x000D_", "#N/A"])
@example(texts=["+AGE-", "~{ab~}"])
def test_text_comes_back_as_it_went_in(tmp_path_factory, kind, mark, texts):
    path = tmp_path_factory.getbasetemp() / f"round_trip.{kind}"
    rows = [{"path": f"{i}.jpg", "-note": text} for i, text in enumerate(texts)]
    write_table(path, rows, byte_order_mark=mark)
    table = read_table(path, lambda row: int("path" in row))
    assert [dict(zip(table.header, row.cells, strict=True)) for row in table.rows] == rows


def test_no_csv_cell_is_a_formula_and_other_text_is_left_alone(tmp_path):
    write_table(tmp_path / "a.csv", [{"id": cell} for cell in ("=1+1", "@a", "'t Hart", -53)])
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        assert [row["id"] for row in csv.DictReader(file)] == ["'=1+1", "'@a", "'t Hart", "-53"]


def test_only_a_csv_file_that_asks_for_it_has_a_byte_order_mark(tmp_path):
    write_table(tmp_path / "plain.csv", ROWS)
    for name in ("marked.csv", "marked.json"):
        write_table(tmp_path / name, ROWS, byte_order_mark=True)
    plain = b"path,patient\r\n1.jpg,M\xc3\xbcller\r\n"
    assert (tmp_path / "plain.csv").read_bytes() == plain
    assert (tmp_path / "marked.csv").read_bytes() == b"\xef\xbb\xbf" + plain
    assert (tmp_path / "marked.json").read_bytes().startswith(b"[")


def test_text_that_excel_would_cut_is_refused(tmp_path):
    with pytest.raises(RetigradeError, match="the note of row 2"):
        write_table(tmp_path / "a.xlsx", [{"note": "a" * 32_768}])


def failing(number):
    def call(*arguments, **options):
        raise OSError(number, os.strerror(number))

    return call


@pytest.mark.parametrize("kind", KINDS)
def test_a_full_disk_is_named_and_the_old_file_stays(tmp_path, monkeypatch, kind):
    (path := tmp_path / f"list.{kind}").write_text("yesterday")
    real_open = Path.open

    def open_on_a_full_disk(self, mode="r", *arguments, **options):
        file = real_open(self, mode, *arguments, **options)
        if "w" in mode:
            file.write = failing(errno.ENOSPC)
        return file

    monkeypatch.setattr(Path, "open", open_on_a_full_disk)
    with pytest.raises(RetigradeError, match=f"list.{kind} cannot be written: No space") as caught:
        write_table(path, ROWS)
    assert not isinstance(caught.value, FileInUseError)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["yesterday"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("step", ["open", "replace"])
def test_a_file_that_is_open_in_excel_on_windows(tmp_path, monkeypatch, kind, step):
    (path := tmp_path / f"list.{kind}").write_text("yesterday")
    with monkeypatch.context() as windows:
        windows.setattr(Path, step, failing(errno.EACCES))
        with pytest.raises(FileInUseError, match="open in another program"):
            write_table(path, ROWS)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["yesterday"]


def test_a_file_without_the_right_to_write_is_not_called_open(tmp_path, monkeypatch):
    (path := tmp_path / "list.csv").touch()
    monkeypatch.setattr(Path, "open", failing(errno.EACCES))
    monkeypatch.setattr(os, "access", lambda file, mode: file != path)
    with pytest.raises(RetigradeError, match="cannot be written: Permission denied"):
        check_output(path)
