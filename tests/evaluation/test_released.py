"""What the release before this one wrote, from the tables beside it."""

import json

import pytest
from synthetic import DEMO, ROOT

import retigrade
from retigrade.evaluation import compare, evaluate

RELEASED = ROOT / "tests" / "released" / "evaluation"


@pytest.mark.parametrize("by", ["photo", "patient"])
def test_an_evaluation_compares_with_a_new_one(tmp_path, by):
    old = RELEASED / f"by-{by}"
    evaluate(RELEASED / "labels.csv", tmp_path, predictions=RELEASED / "rows.csv", by=by)
    found, stored = compare([old, tmp_path]), json.loads((old / "metrics.json").read_text())
    for name, estimate in found.metrics[old.name].items():
        assert estimate.model_dump() == pytest.approx(stored[name]), name
    assert {own.value for own in found.differences[tmp_path.name].values()} == {0}


def test_a_calibrated_model_opens_whole(cli):
    folder = RELEASED / "calibrated"
    model = retigrade.load(folder, gate=False)
    described = model.folder.description.model_dump(mode="json", exclude_unset=True)
    assert described == json.loads((folder / "model.json").read_text())
    (result,) = model.grade(DEMO)
    assert (result.p_refer, result.decision) == (pytest.approx(0.4856, abs=1e-3), "refer")
    assert "for a sensitivity of 0.9" in cli("models", folder).out
