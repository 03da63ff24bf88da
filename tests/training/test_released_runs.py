"""Runs as release 0.1 wrote them, less their crops and curves, on drawn retinas.

`finished` is `clinic.csv` on the scale R0 to R3, where patient P6 is in `train` and in `val`.
`interrupted` is `eyeq.csv` with `--init finished`, killed after the first of its two epochs. That
release found no patients in it.
"""

import json
import shutil

import pytest
from synthetic import ROOT, read_csv

import retigrade
from retigrade.models import open_model

FINISHED = ("clinic.csv", "--label-map", "R0=0,R1=1,R2=2,R3=3", "--refer-from", 2, "-o", "finished")
INTERRUPTED = ("eyeq.csv", "--init", "finished", "-o", "interrupted")


@pytest.fixture
def site(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "tests" / "released" / "run", tmp_path / "site")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def train(cli, site):
    def call(*arguments):
        result = cli("train", "--recipe", "tiny.toml", *arguments)
        return result.status, " ".join(result.err.split())

    return call


def checksum(run):
    return json.loads((run / "run.json").read_text())["data_sha256"]


def test_a_finished_run_is_recognised_and_its_model_grades_as_it_did(train, site):
    run = site / "finished"
    before = checksum(run), (run / "model" / "model.json").read_bytes()
    status, messages = train(*FINISHED)
    assert status == 0
    assert "finished already" in messages
    assert "marks nothing as urgent" in messages
    assert "figures include 1 photographs that leak" in messages
    assert (checksum(run), (run / "model" / "model.json").read_bytes()) == before

    grader = retigrade.load(run, gate=False)
    confusion = [[0] * 4 for _ in range(4)]
    for row in read_csv(run / "split.csv"):
        if row["split"] == "test":
            confusion[int(row["label"])][next(iter(grader.grade(row["path"]))).label] += 1
    assert confusion == list(map(list, grader.folder.description.provenance.figures[1].confusion))


def test_a_finished_run_is_exported_anew_with_urgency_and_without_its_leak(train, site):
    status, messages = train(*FINISHED, "--urgent-from", 2)
    assert status == 2
    assert "move finished/model away" in messages
    (site / "finished" / "model").rename(site / "old")
    status, messages = train(*FINISHED, "--urgent-from", 2)
    assert status == 0
    assert "Epoch 1 of" not in messages
    old, new = (open_model(site / name).description for name in ("old", "finished"))
    assert (old.task.urgent_from, new.task.urgent_from) == (None, 2)
    assert [each.provenance.data[0].photographs["val"] for each in (old, new)] == [7, 6]
    assert new.calibration != old.calibration


def test_an_interrupted_run_resumes_on_its_own_split_less_the_eyes_that_leak(train, site):
    run = site / "interrupted"
    before, history = checksum(run), read_csv(run / "history.csv")
    splits = {row["path"].rpartition("/")[2]: row["split"] for row in read_csv(run / "split.csv")}
    status, messages = train(*INTERRUPTED)
    assert status == 0, messages
    assert "Resuming after epoch 1" in messages
    assert checksum(run) == before
    assert read_csv(run / "history.csv")[:-1] == history
    assert "val figures and its calibration cannot be trusted" in messages
    trained = {name.split("_")[0] for name, split in splits.items() if split == "train"}
    test = [name for name, split in splits.items() if split == "test"]
    leaks = {row["path"].rpartition("/")[2] for row in read_csv(run / "leaks.csv")}
    assert leaks >= {name for name in test if name.split("_")[0] in trained} != set()
    provenance = open_model(run).description.provenance
    assert provenance.data[0].photographs["test"] == len(set(test) - leaks)
    assert open_model(site / "finished").identity in provenance.starting_weights
    assert "finished already" in train(*INTERRUPTED)[1]


def test_a_run_does_not_go_on_with_other_patients(train, site):
    table = site / "clinic.csv"
    table.write_text(table.read_text().replace("P6,val", "P7,val"))
    assert "have changed" in train(*FINISHED)[1]
