import shutil

import cv2
import numpy as np
import pytest
from synthetic import draw_clinic, read_csv, save, write_csv

from retigrade.datasets import check


@pytest.fixture
def table(tmp_path):
    return draw_clinic(tmp_path, patients=10)


def test_a_clean_table_gives_a_manifest_that_reads_as_itself(cli, table, tmp_path):
    assert cli("check", table, "-o", tmp_path / "one").status == 0
    manifest = read_csv(tmp_path / "one" / "manifest.csv")
    assert list(manifest[0]) == ["path", "label", "patient", "eye", "source", "group", "split"]
    assert [row["label"] for row in manifest] == [row["grade"] for row in read_csv(table)]
    assert len({(row["patient"], row["group"], row["split"]) for row in manifest}) == 10
    assert read_csv(tmp_path / "one" / "problems.csv") == []
    assert cli("check", tmp_path / "one" / "manifest.csv", "-o", tmp_path / "two").status == 0
    assert read_csv(tmp_path / "two" / "manifest.csv") == manifest
    assert (
        "overwritten" in cli("check", tmp_path / "one" / "manifest.csv", "-o", tmp_path / "one").err
    )


def test_each_fault_is_found_and_the_counts_add_up(cli, demo, table, tmp_path):
    images = tmp_path / "images"
    save(images / "real.jpg", demo)
    save(images / "small.jpg", cv2.resize(demo, (600, 600), interpolation=cv2.INTER_AREA))
    save(images / "black.png", np.zeros((99, 99, 3), np.uint8))
    (images / "cut.png").write_bytes((images / "photo0.png").read_bytes()[:300])
    shutil.copy(images / "photo0.png", images / "twin.png")
    rows = [
        ("image", "grade", "patient", "split"),
        ("photo0", 0, "<script>", "train"),
        ("twin", 3, "B", "train"),
        ("photo1", 1, "<script>", "test"),
        ("real", 0, "C", "train"),
        ("gone", 0, "D", "train"),
        ("cut", 0, "E", "train"),
        ("black", 0, "F", "train"),
        ("photo2", "", "G", "train"),
        ("photo3", "7", "H", "train"),
    ]
    north = write_csv(tmp_path / "north.csv", rows)
    rows = [("image", "grade", "patient"), ("small", 0, "Z"), ("photo4", 1, "B")]
    result = cli("check", north, write_csv(tmp_path / "south.csv", rows), "-o", tmp_path / "out")
    assert result.status == 1
    problems = read_csv(tmp_path / "out" / "problems.csv")
    assert {(p["kind"], p["table"][-9] + p["row"]) for p in problems} == {
        *(("missing", "n6"), ("unreadable", "n7"), ("no_field_of_view", "n8")),
        *(("unlabelled", "n9"), ("unknown_label", "n10")),
        *((kind, row) for kind in ("exact_copy", "conflicting_labels") for row in ("n2", "n3")),
        *(("crosses_splits", row) for row in ("n2", "n3", "n4")),
        *((kind, row) for kind in ("near_copy", "crosses_tables") for row in ("n5", "s2")),
        ("crosses_tables", "s3"),
    }
    manifest = {
        row["path"].rpartition("/")[2]: row for row in read_csv(tmp_path / "out/manifest.csv")
    }
    assert len(manifest) == 11 - 5
    assert manifest["small.jpg"]["split"] == "train"  # with its original
    assert manifest["photo4.png"]["group"] != manifest["twin.png"]["group"]
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert page.count("data:image/jpeg") > 10


def test_ids_that_look_like_formulas_come_back_as_they_went_in(table, tmp_path):
    ids = ["-53", "=1+1", "@home", "+44", "Müller", "O'Neil"]
    rows = [(f"photo{i}", i % 5, patient) for i, patient in enumerate(ids)]
    check(write_csv(table, [("image", "grade", "patient"), *rows]), tmp_path / "one")
    again = check(tmp_path / "one" / "manifest.csv", tmp_path / "two")
    assert [row["patient"] for row in again.manifest] == ids


def test_the_absence_of_patients_is_said(cli, table, tmp_path):
    write_csv(table, [("image", "grade"), ("photo0", 0), ("photo9", 4)])
    result = cli("check", table, "--urgent-from", 4, "-o", tmp_path / "out")
    assert result.status == 0
    assert "names no 'patient'" in " ".join(result.err.split())
    assert "urgently from grade 4" in " ".join(result.err.split())
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "two photographs of one patient" in page
    assert "No problem" not in page
