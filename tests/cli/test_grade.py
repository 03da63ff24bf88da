import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from synthetic import DEMO, draw_retina, read_csv, save

import retigrade

COLUMNS = "path patient eye status reason quality label p_0 p_1 p_2 p_3 p_4 p_refer decision urgent"
SIGNS = """microaneurysms haemorrhages hard_exudates soft_exudates disc_x disc_y fovea_x fovea_y
field eye_seen oedema p_oedema"""


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_file_of_an_untidy_folder_gets_its_row(cli, tmp_path):
    day = tmp_path / "day"
    for name in ("A.JPG", "b.v2.tif", "x/1.jpg", "y/1.jpg", "[bold]é.png"):
        save(day / name, draw_retina())
    save(day / "no extension", draw_retina(), format="JPEG")
    save(day / "black.png", np.zeros((99, 99, 3), np.uint8))
    (day / "cut.jpg").write_bytes(DEMO.read_bytes()[:50_000])
    (day / "empty.jpg").touch()
    (day / "Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0" * 99)

    result = cli("grade", "./day", "./day/A.JPG", "--no-gate", "-o", "out/rows.csv")
    rows = read_csv(tmp_path / "out/rows.csv")
    assert result.status == 1
    assert list(rows[0]) == [*COLUMNS.split(), "model", "date", "camera", *SIGNS.split()]
    assert len(rows) == 10
    ungraded = {r["path"]: (r["status"], r["decision"]) for r in rows if r["status"] != "graded"}
    assert ungraded == {
        "./day/Thumbs.db": ("skipped", ""),
        "./day/black.png": ("ungradable", "retake"),
        "./day/cut.jpg": ("unreadable", "retake"),
        "./day/empty.jpg": ("unreadable", "retake"),
    }
    for row in rows:
        assert (row["label"] == "") == (row["path"] in ungraded)
        assert bool(row["reason"]) == (row["decision"] != "no_refer")
        assert row["path"] in result.out


def test_json_has_a_row_for_each_model_and_null_for_empty(cli, run, tmp_path):
    result = cli("grade", DEMO, "--model", "dr", "--model", run, "-o", "rows.json")
    first, second = json.loads((tmp_path / "rows.json").read_text())
    assert result.status == 0
    assert first == retigrade.load("dr").grade(DEMO)[0].as_row()
    assert (first["reason"], first["urgent"], first["label"]) == (None, False, 0)
    assert first["quality"] > 0.8
    assert second["model"].startswith("first@")


def test_odd_file_names_stay_text(cli, tmp_path):
    names = ["=1+1.jpg", os.fsdecode(b"caf\xe9.jpg"), "\x1b[2J.jpg"]
    for name in names:
        shutil.copy(DEMO, name)
    result = cli("grade", *names, "-o", "rows.csv")
    assert result.status == 0
    assert "\x1b" not in result.out
    assert [row["path"] for row in read_csv(tmp_path / "rows.csv")][:2] == [
        "'=1+1.jpg",
        "caf\\udce9.jpg",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["."], "No picture was found"),
        (["nowhere"], "nowhere is neither"),
        ([DEMO, "-o", "rows.pdf"], ".csv or .json"),
        ([DEMO, "-o", "notes.txt/rows.csv"], "cannot be written"),
        ([DEMO, "--model", "."], "model.json"),
    ],
)
def test_a_wrong_call_exits_with_2(cli, tmp_path, arguments, message):
    (tmp_path / "notes.txt").write_text("not a picture")
    result = cli("grade", *arguments)
    assert result.status == 2
    assert message in result.err


def test_models_explains_each_class_and_where_the_model_came_from(cli):
    out = cli("models").out
    for text in ("dr@", "p_4", "proliferative", "grade 2 or worse", "aptos", "dinov2", "gate@"):
        assert text in out


def test_grading_imports_nothing_of_the_train_extra():
    code = f"""
import sys, retigrade.cli
retigrade.load().grade({str(DEMO)!r})
slow = ("torch", "timm", "onnx", "scipy", "matplotlib", "jinja2", "chardet", "xlsxwriter")
print([name for name in slow if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_locked_folder_gets_a_row_and_the_batch_goes_on(cli, tmp_path, monkeypatch):
    save(tmp_path / "day" / "z.png", draw_retina())
    (tmp_path / "day" / "locked").mkdir()

    def scandir(path, real=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert cli("grade", "day", "--no-gate", "-o", "rows.csv").status == 1
    assert [row["status"] for row in read_csv(tmp_path / "rows.csv")] == ["unreadable", "graded"]
