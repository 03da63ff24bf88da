"""A finding that a model cannot rule out is never reported as absent."""

import json
import shutil

import pytest
from synthetic import DEMO, read_csv

from retigrade import Result, RetigradeError, load
from retigrade.grading.result import not_assessed_in


def result(label, cannot_rule_out):
    return Result(
        path=None,
        status="graded",
        label=label,
        probabilities={},
        model="m@1",
        cannot_rule_out=cannot_rule_out,
    )


def test_a_finding_that_any_photograph_names_is_no_longer_in_doubt():
    silent, named = result("none", "glaucoma;rvo"), result("amd;glaucoma", "glaucoma;rvo")
    assert silent.as_row()["not_assessed"] == "glaucoma;rvo"
    assert not_assessed_in([silent, result(0, None), named]) == "rvo"
    assert result("rvo", "rvo").as_row()["not_assessed"] is None
    assert "not_assessed" not in result(0, None).as_row()


@pytest.mark.parametrize("by", ["photo", "eye", "patient"])
def test_every_list_says_what_diseases_did_not_assess(cli, tmp_path, by):
    photo = shutil.copy(DEMO, tmp_path / "7_left.jpg")
    options = ("--model", "diseases", "--pattern", "{patient}_{eye}", "--by", by)
    outcome = cli("grade", photo, *options, "-o", tmp_path / "a.csv")
    (row,) = (row for row in read_csv(tmp_path / "a.csv") if row["path"])
    assert "hypertensive" in row["not_assessed"].split(";")
    assert "hypertensive retinopathy" in " ".join(outcome.err.split())


def test_a_misspelt_finding_is_refused(tmp_path):
    folder = shutil.copytree(load("diseases").folder.path, tmp_path / "model")
    described = json.loads((folder / "model.json").read_bytes())
    described["thresholds"]["not_assessed"] = ["glaukoma"]
    (folder / "model.json").write_text(json.dumps(described))
    with pytest.raises(RetigradeError, match=r"not_assessed.*glaukoma"):
        load(folder)
