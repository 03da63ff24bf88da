"""A record that the last release wrote. tests/released/record/write.py says what is in it."""

import json
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock
from review.stations import letter, listed, on_record, read_export, say, settle
from synthetic import ROOT

from retigrade import RetigradeError
from retigrade.review import Settings
from retigrade.review.assurance import assurance
from retigrade.review.export import export_labels
from retigrade.review.views import visit_view

RELEASED = ROOT / "tests" / "released" / "record"


class KilledError(BaseException):
    pass


@pytest.fixture
def old(folder):
    shutil.copytree(RELEASED / "exports", folder, dirs_exist_ok=True)
    return shutil.copytree(RELEASED / "record", folder / ".retigrade")


def query(place, statement):
    with closing(sqlite3.connect(place / "record.sqlite")) as database, database:
        return database.execute(statement).fetchall()


def exported(station, tmp_path):
    export_labels(station, tmp_path / "labels.csv")
    return read_export(tmp_path / "labels.csv")


def assert_whole(station, tmp_path):
    events = query(
        shutil.copytree(RELEASED / "record", tmp_path / "pristine"), "SELECT * FROM events"
    )
    assert query(station.folder.record, "SELECT * FROM events")[: len(events)] == events
    before, now = json.loads((RELEASED / "labels.json").read_text()), exported(station, tmp_path)
    changed = {
        "copied_left.png (gone)": {"path": "copied_left.png", "grade": "2", "remark": ""},
        "calibrated_left.png": {"decision": "refer", "urgent": "true"},
    }
    assert len(now) == len(before)
    for was, row in zip(before, now, strict=True):
        row["path"] = Path(row["path"]).name
        assert (was | changed.get(was["path"], {})).items() <= row.items()


def test_an_old_record_is_moved_and_opens_whole(open_station, old, folder, tmp_path):
    pictures = {file.name: file.read_bytes() for file in folder.glob("*.png")}
    station = open_station()
    notes = "\n".join(station.record.notes)
    for words in ("has been moved", "pictures of 1 reviews", "#/visit/10"):
        assert words in notes
    count = len(on_record(station))
    assert len(settle(station)) == count

    before = {visit["id"]: visit for visit in json.loads((RELEASED / "visits.json").read_text())}
    visits = {visit["patient"]: visit for visit in listed(station)}
    mended = {"calibrated": "urgent", "twice": "retake"}
    assert len(visits) == len(before)
    for name, visit in visits.items():
        was = before[visit["id"]]
        for key in ("patient", "date", "camera", "photographs", "reviewed", "graders"):
            assert visit[key] == was[key]
        assert visit["outcome"] == mended.get(name, was["outcome"])
        assert visit["date_guessed"] == (name != "named")
    assert "urgently" in letter(station, visits["calibrated"])
    assert "show changes" not in letter(station, visits["dropped"])
    with station.record.reading() as record:
        total = assurance(record)["total"]
        left = next(i for i in visit_view(record, 1)["items"] if i["eye"] == "left")
    assert (total["read_blind"], total["referred_blind"]) == (1, 1)
    assert [event["kind"] for event in left["history"]] == ["added", "reviewed", "reviewed"]

    shutil.rmtree(folder)
    folder.mkdir()
    settle(station := open_station())
    assert_whole(station, tmp_path)
    rows = {row["arrived_as"]: row for row in exported(station, tmp_path)}
    for name in ("kept_left.png", "twice_left.png", "blind_left.png"):
        assert Path(rows[name]["path"]).read_bytes() == pictures[name]
    assert Path(rows["dropped_left.png"]["path"]).is_file()
    assert rows["blind_left.png"]["blind_label"] == "2"


def test_the_events_still_add_up_to_the_present(open_station, old):
    settle(station := open_station())
    replayed = defaultdict(dict)
    for number, new in query(station.folder.record, "SELECT photograph, new FROM events"):
        replayed[number] |= json.loads(new)
    for number, state in query(station.folder.record, "SELECT id, state FROM photographs"):
        assert json.loads(state).items() <= replayed[number].items()


def test_an_old_review_is_known_again_in_a_copy(open_station, old, folder):
    settle(station := open_station())
    (folder / "other_left.png").write_bytes((folder / "kept_right.png").read_bytes() + b"anew")
    assert {visit["patient"] for visit in listed(station) if visit["held"]} == {"kept", "other"}


def test_a_named_record_is_upgraded_where_it_lies(open_station, old, tmp_path):
    station = open_station(record=old.rename(tmp_path / "record"))
    assert_whole(station, tmp_path)


def test_pictures_are_kept_once_their_folder_is_served_again(open_station, old, tmp_path):
    record = old.rename(tmp_path / "record")
    open_station(path=None, record=record)
    station = open_station(record=record)
    settle(station)
    reviewed = [each for each in settle(station) if each.review and each.file == "present"]
    assert all(each.kept for each in reviewed)


def test_reviews_that_are_only_in_the_old_log_come_along(open_station, old, tmp_path):
    with closing(sqlite3.connect(old / "record.sqlite")) as killed:
        with killed:
            killed.execute("INSERT INTO events VALUES (999, '', 1, 'found', NULL, '', '{}', '{}')")
        shutil.copytree(old, tmp_path / "at the kill")
    shutil.rmtree(old)
    (tmp_path / "at the kill").rename(old)
    assert query(open_station().folder.record, "SELECT kind FROM events WHERE id = 999")


def test_the_old_place_is_closed_to_every_release(open_station, old, folder, tmp_path):
    place = open_station().folder.record
    assert query(old, "PRAGMA user_version") == [(2,)]  # which the last release refuses
    with pytest.raises(RetigradeError, match=f"was moved to {place}"):
        open_station(record=old)
    with pytest.raises(RetigradeError, match=f"was moved to {place}"):
        open_station(path=folder.rename(tmp_path / "renamed"))


def test_a_record_that_is_in_use_is_not_moved(open_station, old, folder):
    with FileLock(old / "lock"), pytest.raises(RetigradeError, match=f"is using {old}"):
        open_station()
    assert not (Settings(path=folder).record_folder / "record.sqlite").exists()


@pytest.mark.parametrize(
    "step",
    [
        "moving.copy_to_disk",
        "moving._close",
        "upgrade._with_tags",
        "transaction.Transaction.find_visits_again",
    ],
)
def test_a_kill_at_any_step_loses_nothing(open_station, old, tmp_path, monkeypatch, step):
    def kill(*_):
        raise KilledError

    with monkeypatch.context() as patched, pytest.raises(KilledError):  # noqa: PT012
        patched.setattr(f"retigrade.review.{step}", kill)
        open_station()
    assert_whole(open_station(), tmp_path)
    assert query(old, "PRAGMA user_version") == [(2,)]


def test_a_read_only_place_is_copied_once_and_watched(open_station, old, tmp_path, monkeypatch):
    def connect(file, *more, connect=sqlite3.connect, **options):
        if Path(file).parent == old:
            raise sqlite3.OperationalError("unable to open database file")
        return connect(file, *more, **options)

    def lock(file, **options):
        raise PermissionError

    with monkeypatch.context() as read_only:  # permissions would not stop a test run as root
        read_only.setattr(sqlite3, "connect", connect)
        read_only.setattr("retigrade.review.moving.FileLock", lock)
        assert_whole(station := open_station(), tmp_path)
        reviewed = say(station, settle(station)[0], "override", label=1)
        assert open_station().entry(reviewed.id) == reviewed
    query(old, "INSERT INTO events VALUES (NULL, '', 1, 'reviewed', 'C', '', '{}', '{}')")
    with pytest.raises(RetigradeError, match="two records"):
        open_station()
