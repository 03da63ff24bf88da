"""The daily run."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from unittest.mock import Mock

import numpy as np
import openpyxl
import pytest
from synthetic import dicom_of, draw_retina, read_csv, save, write_csv

import retigrade
from retigrade.grading import Pipeline, Runtime


@pytest.fixture
def day(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for i in range(3):
        save(tmp_path / "day" / f"{i}.png", draw_retina(i, i))
    return tmp_path / "day"


@pytest.fixture(scope="module")
def quick(run):
    return retigrade.load(run, gate=False)


@pytest.fixture
def network_runs(monkeypatch):
    counter = Mock(side_effect=Runtime.run)
    monkeypatch.setattr(Runtime, "run", lambda *given, **named: counter(*given, **named))
    return counter


def test_only_what_is_new_or_changed_is_graded_again(quick, day, network_runs):
    output = day / "rows.csv"  # among the photographs, where it must not get a row
    first = retigrade.screen("day", quick, output=output).rows
    for_one = network_runs.call_count // 3
    os.utime(day / "0.png")
    assert retigrade.screen("day", quick, output=output).rows == first
    assert network_runs.call_count == 3 * for_one

    stamp = (day / "1.png").stat()
    save(day / "1.png", draw_retina(7, 4))
    os.utime(day / "1.png", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    save(day / "3.png", draw_retina(8))
    (day / "2.png").unlink()
    second = retigrade.screen("day", quick, output=output).rows
    assert network_runs.call_count == 5 * for_one
    assert second == [result.as_row() for result in quick.grade(f"day/{i}.png" for i in (0, 1, 3))]
    assert len(read_csv(output)) == 3


def test_the_evidence_is_computed_only_for_maps(quick, day, network_runs):
    def explained(**options):
        network_runs.reset_mock()
        retigrade.screen("day", quick, **options)
        return sum(call.kwargs["evidence"] for call in network_runs.call_args_list)

    assert explained() == 0
    assert explained(maps=day.parent / "maps") == 3


def test_rows_of_another_model_or_threshold_are_replaced_with_a_warning(cli, quick, day):
    copy = shutil.copytree(quick.folder.path, day.parent / "copy")
    described = json.loads((copy / "model.json").read_text())
    described["thresholds"]["refer"] = 0
    (copy / "model.json").write_text(json.dumps(described))
    assert (
        "another model"
        not in cli("grade", day, "--no-gate", "--model", quick.folder.path, "-o", "rows.csv").err
    )
    assert "another model" in cli("grade", day, "--no-gate", "--model", copy, "-o", "rows.csv").err
    assert {row["decision"] for row in read_csv(day.parent / "rows.csv")} == {"refer"}


def test_a_killed_run_keeps_its_finished_rows(day, monkeypatch):
    for i in range(3, 300):
        save(day / f"{i}.png", draw_retina(i))
    command = [sys.executable, "-m", "retigrade", "grade", "day", "--no-gate", "-o", "rows.csv"]
    output = day.parent / "rows.csv"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not output.exists():
            time.sleep(0.02)
        process.kill()
    finished = read_csv(output)
    assert finished
    for file in day.iterdir():
        if f"day/{file.name}" not in {row["path"] for row in finished}:
            file.unlink()
    monkeypatch.setattr(Pipeline, "read", Mock(side_effect=AssertionError))
    retigrade.screen("day", retigrade.load(gate=False), output=output)
    assert read_csv(output) == finished


def test_a_ledger_that_is_newer_or_damaged_is_named(cli, day):
    ledger = day.parent / ".rows.csv.ledger"
    sqlite3.connect(ledger).execute("PRAGMA user_version = 99").connection.close()
    assert "Upgrade retigrade" in cli("grade", day, "-o", "rows.csv").err
    ledger.write_bytes(b"not a database" * 99)
    assert ".rows.csv.ledger cannot be used" in cli("grade", day, "-o", "rows.csv").err


def test_dicom_patients_reach_excel_as_text_with_referrals_first(cli, demo, tmp_path):
    small = demo[::3, ::3]
    for name, patient, eye, pixels in [
        ("a", "00417", "L", small),
        ("b", "00417", "R", small[:, ::-1]),
        ("c", "=1+1", "L", small * 0),
        ("d", "x", "R", np.rot90(small, 2)),
    ]:
        dataset = dicom_of(pixels, PatientID=patient, ImageLaterality=eye)
        dataset.save_as(tmp_path / f"{name}.dcm", enforce_file_format=True)
    for name in ("list.xlsx", "list.csv"):
        files = sorted(tmp_path.glob("*.dcm"))
        assert cli("grade", *files, "--by", "patient", "-o", tmp_path / name).status == 0
    header, *rows = openpyxl.load_workbook(tmp_path / "list.xlsx").active.rows
    table = [dict(zip([cell.value for cell in header], row, strict=True)) for row in rows]
    assert [(r["patient"].value, r["decision"].value, r["right"].value) for r in table] == [
        *(("=1+1", "retake", None), ("x", "incomplete", 0), ("00417", "no_refer", 0))
    ]
    assert {row["patient"].data_type for row in table} == {"s"}
    assert read_csv(tmp_path / "list.csv")[0]["patient"] == "'=1+1"


def test_a_list_of_patients_needs_their_names(cli, day):
    result = cli("grade", day, "--by", "patient")
    assert result.status == 2
    assert "--roster" in result.err


def test_the_roster_is_not_overwritten_and_yesterday_s_list_does_not_stay(cli, day):
    (roster := day.parent / "roster.csv").write_text("file,patient\n0.png,A\n")
    assert "overwritten" in cli("grade", day, "--roster", roster, "-o", roster).err
    (day.parent / "empty").mkdir()
    assert cli("grade", day, "-o", "rows.csv").status == 0
    for output, rows in ((roster, 1), (day.parent / "rows.csv", 0)):
        assert cli("grade", "empty", "-o", output).status == 2
        assert len(read_csv(output)) == rows


@pytest.mark.parametrize("by", ["photo", "patient"])
def test_shards_together_give_the_whole_list_with_no_patient_divided(quick, day, by):
    rows = [("image", "patient", "eye"), ("lost.png", "P9", "L")]
    for i in range(3, 15):
        save(day / f"{i}.png", draw_retina(i, i % 5))
        rows.append((f"{i}.png", f"P{i // 2}", "LR"[i % 2]))
    options = {"by": by, "roster": write_csv(day.parent / "roster.csv", rows)}
    whole = retigrade.screen("day", quick, **options).rows
    parts = [retigrade.screen("day", quick, shard=f"{i}/3", **options).rows for i in (1, 2, 3)]
    assert all(parts)
    assert sorted(map(str, sum(parts, []))) == sorted(map(str, whole))  # noqa: RUF017


def test_a_file_keeps_its_shard_when_the_archive_grows_or_moves(quick, day):
    def names(folder):
        results = retigrade.screen(folder, quick, shard="1/2").results
        return {os.path.relpath(result.path, folder) for result in results}

    before = names(day)
    moved = day.rename(day.with_name("mounted elsewhere"))
    save(moved / "00.png", draw_retina(9))
    assert before
    assert names(moved) - {"00.png"} == before


def test_an_empty_shard_is_no_failure_but_a_wrong_one_is(cli, day):
    assert cli("grade", day, "--shard", "7/1000", "-o", "rows.csv").status == 0
    assert read_csv(day.parent / "rows.csv") == []
    for wrong in ("0/4", "5/4", "2", "a/b"):
        assert "counting from 1" in cli("grade", day, "--shard", wrong).err
