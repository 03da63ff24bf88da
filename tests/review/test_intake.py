import os
import stat
import threading
from copy import copy
from types import SimpleNamespace

import pytest
from PIL import ExifTags, Image
from review.stations import PATIENCE, listed, on_record, patient, photograph, say, settle
from synthetic import dicom_of, draw_retina, save

from retigrade import RetigradeError
from retigrade.grading import Pipeline


def kinds(station, number):
    with station.record.reading() as record:
        return [event.kind for event in record.history(number)]


def test_a_file_waits_until_it_stops_growing(open_station, folder, tmp_path):
    station, content = open_station(), photograph(tmp_path, "whole.png").read_bytes()
    for size in (100, 500, len(content)):
        (folder / "P1_left.png").write_bytes(content[:size])
        station.intake.look()
        assert (on_record(station), station.intake.waiting) == ([], 1)
    station.intake.look()
    assert [each.result.status for each in on_record(station)] == ["graded"]
    assert station.intake.waiting == 0


def test_a_copy_that_stalled_leaves_no_retake_behind(open_station, folder, tmp_path):
    station, content = open_station(), photograph(tmp_path, "whole.png").read_bytes()
    (folder / "P1_left.png").write_bytes(content[:500])
    settle(station)
    assert listed(station)[0]["outcome"] == "retake"
    (folder / "P1_left.png").write_bytes(content)
    settle(station)
    assert [(v["outcome"], v["photographs"]) for v in listed(station)] == [("incomplete", 1)]


def test_a_file_that_changes_while_it_is_graded_gets_the_new_contents_grade(open_station, folder):
    def overwritten_meanwhile(file):
        results = Pipeline.grade(station.pipeline, file)
        photograph(folder, "P1_left.png", grade=4)
        del station.pipeline.grade
        return results

    photograph(folder, "P1_left.png")
    station = open_station()
    station.pipeline.grade = overwritten_meanwhile
    assert settle(station) == []
    assert [each.result.decision for each in settle(station)] == ["refer"]


def test_a_review_stays_with_its_picture(open_station, folder):
    file, station = photograph(folder, "P1_left.png", grade=4), open_station()
    first, content = say(station, *settle(station)), file.read_bytes()
    os.utime(file, (1e9, 1e9))
    assert [each.revision for each in settle(station)] == [first.revision]
    (folder / "archive").mkdir()
    file.rename(folder / "archive" / file.name)
    (moved,) = settle(station)
    assert (moved.review, moved.path) == (first.review, "archive/P1_left.png")
    photograph(folder, "archive/P1_left.png")
    old, new = settle(station)
    assert (old.file, old.review, new.review) == ("replaced", first.review, None)
    assert station.locate(old).read_bytes() == content
    assert kinds(station, old.id) == ["added", "reviewed", "removed", "found", "replaced"]
    assert [(v["outcome"], v["reviewed"]) for v in listed(station)] == [("urgent", 1)]
    assert say(station, old, "override", label=2).review.label == 2


def test_a_listing_that_lags_the_file_as_on_windows_holds_nothing_up(
    open_station, folder, monkeypatch
):
    def lagging(path, scandir=os.scandir):
        stale = os.stat_result((stat.S_IFREG, *[0] * 9), {"st_mtime_ns": 0, "st_ctime_ns": 0})
        return [
            SimpleNamespace(name=entry.name, path=entry.path, stat=lambda **_: stale)
            for entry in scandir(path)
        ]

    patient(folder, "P1")
    station = open_station()
    with monkeypatch.context() as windows:
        windows.setattr(os, "scandir", lagging)
        assert len(settle(station)) == 2


def test_an_unreviewed_photograph_that_is_gone_can_only_be_retaken(open_station, folder):
    file, station = photograph(folder, "P1_left.png"), open_station()
    settle(station)
    file.unlink()
    (gone,) = settle(station)
    with pytest.raises(RetigradeError, match="cannot be shown"):
        say(station, gone)
    assert say(station, gone, "retake").review.decision == "retake"


def test_a_folder_that_is_offline_has_lost_nothing(open_station, folder, tmp_path):
    patient(folder, "P1")
    station = open_station(record=tmp_path / "record")
    before = settle(station)
    folder.rename(tmp_path / "away")
    with pytest.raises(FileNotFoundError):
        station.intake.look()
    assert on_record(station) == before


def test_a_restart_grades_again_only_what_is_unreviewed_and_outdated(open_station, grader, folder):
    patient(folder, "P1")
    station = open_station()
    reviewed = say(station, settle(station)[0])
    before = on_record(station)
    assert settle(open_station()) == before
    other = copy(grader)
    other.settings = "other thresholds"
    kept, again = settle(station := open_station(other))
    assert (kept, kinds(station, again.id)) == (reviewed, ["added", "regraded"])


def test_another_records_photographs_are_not_taken_in(open_station, folder):
    photograph(folder, "site/.retigrade/dropped/0123/P1_left.png")
    photograph(folder, "site/P2_left.png")
    assert [each.patient for each in settle(open_station())] == ["P2"]


def test_stopping_does_not_wait_for_a_folder_that_hangs(open_station, monkeypatch):
    station, entered, answered = open_station(), threading.Event(), threading.Event()
    go_on = threading.Event()

    def scan():
        entered.set()
        go_on.wait(PATIENCE)
        answered.set()
        raise TimeoutError

    monkeypatch.setattr(station.folder, "scan", scan)
    monkeypatch.setattr("retigrade.review.intake._GRACE", 0)
    station.intake.start()
    assert entered.wait(PATIENCE)
    station.close()
    assert not answered.is_set()
    go_on.set()


def test_tags_give_the_visit_and_odd_files_hold_nothing_up(open_station, folder, set_day):
    set_day("2025-06-01")
    tags = {"PatientID": "007", "ImageLaterality": "R", "StudyDate": "20240229"}
    dicom_of(draw_retina(), **tags).save_as(folder / "IM1", enforce_file_format=True)
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "Maker", ExifTags.Base.Model: "X1"})
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2023:01:31 10:00:00"
    save(folder / "007_left.jpg", draw_retina(1), exif=exif)
    os.utime(photograph(folder, os.fsdecode(b"\xe9_left.png")), (1.6e9, 1.6e9))
    (folder / "Thumbs.db").write_bytes(b"junk")
    settle(station := open_station())
    assert {(v["patient"], v["date"][:7], v["camera"]) for v in listed(station)} == {
        ("007", "2024-02", None),
        ("007", "2023-01", "Maker X1"),
        ("\\udce9", "2025-06", None),
    }
    assert station.intake.notices[-1].name == "Thumbs.db"
