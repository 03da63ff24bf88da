import codecs
import json
from pathlib import Path

import pytest
from review.stations import by_name, dicom, photograph, read_export, say, settle
from synthetic import DEMO, read_csv

import retigrade
from retigrade.datasets import check
from retigrade.review.export import export_labels


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_check_finds_each_label_with_its_own_picture(open_station, folder, tmp_path, kind):
    names = ["007_left.png", "007_right.png", "a/8_left.png", "b/8_left.png", "=9_left.png"]
    for i, name in enumerate(
        [*names, "gone_left.png", "swapped_left.png", "lost_left.png", "dark_left.png"]
    ):
        photograph(folder, name, i % 5, i)
    station = open_station()
    seen = {each.path: each for each in settle(station)}
    say(station, seen.pop("dark_left.png"), "retake")
    labels = {name: names.index(name) if name in names else 4 for name in seen}
    wanted = {
        (folder / name).read_bytes(): str(labels[name]) for name in seen if "lost" not in name
    }
    for name, label in labels.items():
        say(station, seen[name], "override", "=cmd", label=label, note='a;b,"c"\nd')
    dropped = say(station, station.drop(photograph(tmp_path, "D_left.png", seed=9)))
    (folder / "gone_left.png").unlink()
    photograph(folder, "swapped_left.png", seed=99)
    (station.folder.record / station.entry(seen["lost_left.png"].id).kept).unlink()
    (folder / "lost_left.png").unlink()

    export_labels(station, table := tmp_path / "downloads" / f"reviews.{kind}")
    check(table, tmp_path / "checked")
    manifest = read_csv(tmp_path / "checked" / "manifest.csv")
    found = {(tmp_path / "checked" / row["path"]).read_bytes(): row for row in manifest}
    wanted[(tmp_path / dropped.name).read_bytes()] = "0"
    assert {file: row["label"] for file, row in found.items()} == wanted
    assert found[(folder / "007_left.png").read_bytes()]["patient"] == "007"
    problems = [row["kind"] for row in read_csv(tmp_path / "checked" / "problems.csv")]
    assert problems.count("unlabelled") == 2
    if kind == "csv":
        rows = read_export(table)
        assert sum(row["remark"].endswith("its label was 4") for row in rows) == 1
        assert {row["grader"] for row in rows} == {"A", "'=cmd"}


def test_evaluate_calibrate_and_train_read_the_export(open_station, cli, model, folder, tmp_path):
    grades = {f"P{i}_left.png": i % 5 for i in range(80)}
    for seed, (name, grade) in enumerate(grades.items()):
        photograph(folder, name, grade, 1000 + seed)
    station = open_station()
    seen = settle(station)
    for each in seen:
        say(station, each, "override", label=grades[each.path])
    export_labels(station, table := tmp_path / "downloads" / "reviews.csv")

    options = ("--model", model, "--no-gate")
    evaluated = cli("evaluate", table, *options, "-o", tmp_path / "report")
    assert evaluated.status == 0
    assert f"80 labels of {table} were given with the model's answer in view" in evaluated.err
    accuracy = json.loads((tmp_path / "report" / "metrics.json").read_text())["accuracy"]["value"]
    assert accuracy == pytest.approx(sum(e.result.label == grades[e.path] for e in seen) / 80)
    calibrated = cli("calibrate", table, *options, "-o", tmp_path / "calibrated")
    assert calibrated.status == 0, calibrated.err
    (recipe := tmp_path / "tiny.toml").write_text('arch="test_resnet"\npretrained=false\nsize=32')
    trained = cli("train", table, "--recipe", recipe, "--epochs", 1, "-o", tmp_path / "run")
    assert trained.status == 0, trained.err
    assert len(read_csv(tmp_path / "run" / "split.csv")) == 80


def test_findings_get_a_column_each(open_station, folder, tmp_path):
    for name in ("1_left.jpg", "2_left.jpg"):
        (folder / name).write_bytes(DEMO.read_bytes() + name.encode())
    station = open_station(retigrade.load("diseases", gate=False))
    ill, well = settle(station)
    assert say(station, ill, "override", label="amd;dr").review.label == "dr;amd"
    assert say(station, well, "override", label="none").review.decision == "no_refer"
    export_labels(station, tmp_path / "reviews.csv")
    targets = ["abnormal", "dr", "glaucoma", "amd"]
    check(tmp_path / "reviews.csv", tmp_path / "checked", target=targets)
    manifest = read_csv(tmp_path / "checked" / "manifest.csv")
    assert ["".join(row[name] for name in targets) for row in manifest] == ["1101", "0000"]


def test_an_export_outlasts_the_folder_and_opens_in_excel(open_station, folder, tmp_path):
    content = photograph(folder, "Müller_left.png").read_bytes()
    dicom(folder, "IM1", 1, PatientID="P2", StudyDate="20240229", PatientBirthDate="19500101")
    for year in (1960, 1970):
        dicom(folder, f"IM{year}", year, PatientID="P3", PatientBirthDate=f"{year}0101")
    station = open_station()
    for each in by_name(station).values():
        say(station, each, "override", label=2)
    export_labels(station, table := tmp_path / "reviews.csv")
    for file in folder.iterdir():
        file.unlink()
    assert table.read_bytes().startswith(codecs.BOM_UTF8)
    rows = {row["patient"]: row for row in read_export(table)}
    assert Path(rows["Müller"]["path"]).read_bytes() == content
    assert [rows[name]["date_guessed"] for name in ("Müller", "P2")] == ["true", "false"]
    births = sorted(row["birth_date"] for row in read_export(table))
    assert births == ["", "", "1960-01-01", "1970-01-01"]
