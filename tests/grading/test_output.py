"""The list that `grade -o` writes, and its ledger."""

import itertools
import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest
from synthetic import ROOT, draw_retina, read_csv, save

import retigrade
from retigrade import RetigradeError
from retigrade.grading.ledger import open_ledger
from retigrade.tables import write_table


@pytest.fixture(scope="module")
def quick(run):
    return retigrade.load(run, gate=False)


@pytest.fixture
def day(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for i, name in enumerate(("Abara_left", "Okafor_left")):
        save(tmp_path / "day" / f"{name}.png", draw_retina(i))
    return tmp_path / "day"


def kept_files(folder):
    return sorted(folder.glob("*.kept-*"))


@pytest.mark.parametrize("name", ["own.csv", "own.xlsx", "own.json"])
def test_somebody_s_own_table_is_refused_as_the_output(quick, day, name):
    own = day.parent / name
    write_table(own, [{"path": "a.jpg", "grade": 2}])
    before = own.read_bytes()
    for _ in range(2):
        with pytest.raises(RetigradeError, match="not a list that retigrade wrote"):
            retigrade.screen("day", quick, output=own)
    assert own.read_bytes() == before


def test_a_table_that_took_a_list_s_place_is_kept(quick, day):
    output = day.parent / "list.csv"
    for text in ("image,grade\na.jpg,2\n", "phoned,yes\n"):
        retigrade.screen("day", quick, output=output)
        output.write_text(text)
        retigrade.screen("day", quick, output=output)
        assert text in [file.read_text() for file in kept_files(day.parent)]
    assert len(kept_files(day.parent)) == 2
    assert len(read_csv(output)) == 2


@pytest.mark.parametrize("name", ["list.csv", "list.xlsx", "list.json"])
def test_an_untouched_list_is_replaced_and_its_ledger_may_be_deleted(quick, day, name):
    for _ in range(2):
        rows = retigrade.screen("day", quick, output=name).rows
    assert kept_files(day.parent) == []
    (day.parent / f".{name}.ledger").unlink()
    assert retigrade.screen("day", quick, output=name).rows == rows


def test_a_second_run_on_one_output_is_refused(quick, day):
    output = day.parent / "list.csv"
    with open_ledger(output), pytest.raises(RetigradeError, match="Another run is writing"):
        retigrade.screen("day", quick, output=output)
    assert not output.exists()


def test_a_list_that_is_open_in_excel_costs_no_work(quick, day, monkeypatch):
    output = day.parent / "list.xlsx"
    retigrade.screen("day", quick, output=output)
    before = output.read_bytes()
    save(day / "new.png", draw_retina(9))

    def as_on_windows(draft, target, replace=Path.replace):
        if target == output:
            raise PermissionError(13, "Access is denied")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(time, "monotonic", itertools.count(0, 100).__next__)  # it writes often
    with pytest.raises(RetigradeError, match=r"open in another program.*list\.new-"):
        retigrade.screen("day", quick, output=output)
    (beside,) = day.parent.glob("list.new-*.xlsx")
    assert openpyxl.load_workbook(beside).active.max_row == 4
    assert output.read_bytes() == before


def test_a_file_that_leaves_the_folder_leaves_the_ledger(quick, day):
    (roster := day.parent / "roster.csv").write_text(
        "file,patient\nAbara_left,A\nOkafor_left,Okafor"
    )
    ledger = day.parent / ".list.csv.ledger"
    retigrade.screen("day", quick, output="list.csv", roster=roster)
    assert b"Okafor" in ledger.read_bytes()
    (day / "Okafor_left.png").unlink()
    retigrade.screen("day", quick, output="list.csv", roster=roster)
    assert b"Okafor" not in ledger.read_bytes()
    with closing(sqlite3.connect(ledger)) as database:
        assert database.execute("SELECT count(*) FROM results").fetchone() == (1,)


def test_a_full_disk_is_not_blamed_on_the_ledger(day):
    def fill():
        with open_ledger(day / "list.csv") as ledger:
            ledger._database.execute("PRAGMA max_page_count = 1")
            ledger.note_patients({str(number): "P" * 99 for number in range(999)})

    with pytest.raises(RetigradeError, match=r"disk is full.*Free some space"):
        fill()


def test_a_ledger_of_version_1_opens_whole(cli, tmp_path, monkeypatch):
    released = ROOT / "tests" / "released" / "ledger"
    monkeypatch.chdir(shutil.copytree(released, tmp_path / "old"))
    with closing(sqlite3.connect(".list.csv.ledger")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        stored = database.execute("SELECT sha256, settings, result FROM results").fetchall()
    with open_ledger(tmp_path / "old" / "list.csv") as ledger:
        for content, settings, text in stored:
            recalled = vars(ledger.recall(content, settings, None))
            assert recalled.items() >= json.loads(text).items()
    assert len(stored) == 2

    answer = cli("grade", "day", "-o", "list.csv")
    assert (answer.status, "another model" in answer.err) == (0, True)
    old, new = read_csv(released / "list.csv"), read_csv(tmp_path / "old" / "list.csv")
    assert [row["decision"] for row in new] == [row["decision"] for row in old]
    assert read_csv(*kept_files(tmp_path / "old")) == old
