import errno
import json
import re
import shutil
import signal
import sqlite3
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest
from review.stations import (
    PATIENCE,
    PATTERN,
    command,
    items,
    patient,
    photograph,
    review,
    say,
    settle,
    until,
    upload,
    visits,
)
from synthetic import DEMO

import retigrade
from retigrade import RetigradeError
from retigrade.models import Task
from retigrade.review import Settings
from retigrade.review.folder import Folder
from retigrade.review.record import Record


def place_of(folder):
    return Settings(path=folder).record_folder


def database(folder):
    return closing(sqlite3.connect(place_of(folder) / "record.sqlite", isolation_level=None))


def test_events_cannot_be_undone_and_add_up_to_the_present(open_station, grader, folder):
    patient(folder, "P1")
    station = open_station()
    first = say(station, settle(station)[0])
    say(station, first, "override", "B", label=3, note="new vessels?")
    with database(folder) as record:
        for statement in (
            "UPDATE events SET grader = 'C'",
            "DELETE FROM events",
            "REPLACE INTO events SELECT * FROM events",
        ):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                record.execute(statement)
        replayed = defaultdict(dict)
        for number, new in record.execute("SELECT photograph, new FROM events ORDER BY id"):
            replayed[number] |= json.loads(new)
        states = record.execute("SELECT id, state FROM photographs")
        assert replayed == {number: json.loads(state) for number, state in states}
        *_, (who, model, old, new) = record.execute("SELECT grader, model, old, new FROM events")
    assert (who, model) == ("B", grader.identity)
    assert [json.loads(side)["review"]["label"] for side in (old, new)] == [0, 3]


def test_a_record_that_does_not_fit_is_refused(open_station, grader, folder):
    place, task = Folder(folder, place_of(folder)), grader.folder.description.task
    station = open_station()
    with pytest.raises(RetigradeError, match="Another retigrade serve"):
        Record(place, task)
    station.close()
    with pytest.raises(RetigradeError, match="holds the labels 0, 1, 2, 3, 4"):
        Record(place, Task(kind="binary", classes=("no", "yes"), refer_from=1))
    with database(folder) as record:
        assert record.execute("PRAGMA user_version").fetchone() == (2,)
        record.execute("PRAGMA user_version = 3")
    with pytest.raises(RetigradeError, match="format version 3"):
        Record(place, task)
    (place.record / "record.sqlite").write_text("not a database" * 100)
    with pytest.raises(RetigradeError, match="backup"):
        Record(place, task)


def test_of_eight_graders_at_once_one_is_saved_and_seven_are_told(serve, folder):
    patient(folder, "P1")
    client = serve()
    (visit,) = visits(client, 2)
    seen = items(client, visit)
    with ThreadPoolExecutor(8) as graders:
        answers = graders.map(lambda name: review(client, seen["left"], grader=name), "ABCDEFGH")
        answers = dict(zip("ABCDEFGH", answers, strict=True))
    saved = answers.pop(winner := items(client, visit)["left"]["review"]["grader"])
    assert saved.status_code == 200
    assert {answer.status_code for answer in answers.values()} == {409}
    assert all(f"reviewed by {winner}" in answer.text for answer in answers.values())
    assert review(client, seen["right"]).status_code == 200


def test_a_kill_loses_no_acknowledged_review(open_station, model, folder, tmp_path):
    for i in range(4):
        photograph(folder, f"P{i}_left.png", seed=i)
    saved = []

    def keep_reviewing(client, item):
        with suppress(httpx.TransportError):
            while True:
                note = str(item["revision"])
                (item,) = review(client, item, "override", label=1, note=note).json()["items"]
                saved.append((item["id"], note))

    arguments = (folder, "--model", model, "--no-gate", "--pattern", PATTERN)
    with (
        ThreadPoolExecutor(4) as graders,
        command(tmp_path / "log", *arguments) as (process, client),
    ):
        seen = [items(client, visit)["left"] for visit in visits(client, 4)]
        work = [graders.submit(keep_reviewing, client, item) for item in seen]
        for i in range(4, 20):
            photograph(tmp_path, "whole.png", seed=i).rename(folder / f"P{i}_left.png")
        until(lambda: len(saved) > 40)
        process.kill()
        process.wait()
        assert [each.result() for each in work] == [None] * 4
    assert len(settle(open_station())) == 20
    with database(folder) as record:
        assert record.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        kept = record.execute("SELECT photograph, json_extract(new, '$.review.note') FROM events")
        assert set(saved) <= set(kept)
    assert len(list(place_of(folder).glob("pictures/*/P*"))) >= len(dict(saved))


def test_the_bare_command_serves_logs_no_patient_and_stops_on_ctrl_c(tmp_path):
    def hear_ctrl_c():  # a test run in the background inherits that it is ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    log = tmp_path / "log"
    with command(log, cwd=tmp_path, preexec_fn=hear_ctrl_c) as (process, client):
        row = upload(client, "MRN4711.jpg", DEMO.read_bytes()).json()
        assert row == pytest.approx(
            retigrade.load().grade(DEMO)[0].as_row() | {"path": row["path"]}
        )
        assert list(tmp_path.iterdir()) == [log]
        upload(client, "MRN4711.jpg", DEMO.read_bytes(), "/review/photographs")
        assert len(visits(client, text="mrn4711")) == 1
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0
    assert log.read_text().endswith(f"kept in {tmp_path / 'retigrade-review'}\nStopped.\n")
    assert not re.search("MRN4711|Traceback|Unexpected", log.read_text(), re.IGNORECASE)
    assert not (tmp_path / "retigrade-review" / "record.sqlite-wal").exists()


def test_a_second_ctrl_c_still_closes_the_record(grader, folder, monkeypatch):
    def interrupt(server, sockets):
        raise KeyboardInterrupt

    monkeypatch.setattr("uvicorn.Server.run", interrupt)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("sys.setswitchinterval", lambda _: None)
    retigrade.review.serve(grader, Settings(path=folder, port=0))
    Record(Folder(folder, place_of(folder)), grader.folder.description.task).close()


def test_each_served_folder_has_a_record_of_its_own_outside_it(
    open_station, data_folder, folder, tmp_path, monkeypatch
):
    content = photograph(folder, "P1_left.png").read_bytes()
    station = open_station()
    say(station, *settle(station), "override", label=2)
    assert [file.name for file in folder.iterdir()] == ["P1_left.png"]
    assert station.record.file.is_relative_to(data_folder)
    shutil.rmtree(folder)
    folder.mkdir()
    monkeypatch.chdir(folder)
    (kept,) = settle(station := open_station(path=Path()))
    assert (kept.review.label, station.locate(kept).read_bytes()) == (2, content)
    (namesake := tmp_path / "other" / folder.name).mkdir(parents=True)
    assert settle(open_station(path=namesake)) == []


def test_no_review_is_acknowledged_without_its_picture(open_station, folder, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    photograph(folder, "P1_left.png")
    (seen,) = settle(station := open_station())
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(RetigradeError, match=r"Not saved.*No space left"):
        say(station, seen)
    assert settle(station) == [seen]


def test_the_command_takes_several_models_and_prints_its_record(model, second, folder, tmp_path):
    models = ("--model", model, "--model", second.folder.path)
    with command(tmp_path / "log", folder, *models, "--no-gate") as (_, client):
        assert len(client.get("/v1/model").json()["models"]) == 2
        until(lambda: f"kept in {place_of(folder)}\n" in (tmp_path / "log").read_text())


def test_a_wrong_call_names_its_remedy(cli, model, serve, folder, monkeypatch):
    (folder / "letter.html").write_text("{% if outcome == 'urgent' %}{{ surname }}{% endif %}")
    taken = serve(path=None, pattern=None).base_url.port
    for arguments, remedy in {
        (folder / "missing",): "is not a folder",
        ("--sample", 10): "give 0.1",
        (folder, "--record", folder): "Name another folder",
        (folder, "--pattern", "{name}"): "needs {patient}",
        (folder, "--letter", folder / "letter.html"): "'surname' is undefined",
        ("--port", taken): "another --port",
    }.items():
        refused = cli("serve", "--model", model, "--no-gate", "--port", 0, *arguments)
        assert (refused.status, remedy in refused.err) == (2, True), refused.err
    monkeypatch.delattr(retigrade, "review")
    for name in ("retigrade.review", "retigrade.review.server"):
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "pip install '.[serve]'" in cli("serve").err
