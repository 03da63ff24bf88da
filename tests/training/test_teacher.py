import numpy as np
import pytest
import torch
from synthetic import read_csv, write_csv

from retigrade import nn
from retigrade.models import open_model
from retigrade.retina import network_image, read_crop
from retigrade.training import load_recipe, train


@pytest.fixture
def mislabelled(clinic, tmp_path):
    """Half of the clinic, with its grades the wrong way round."""
    rows = [(r["image"], 4 - int(r["grade"]), r["Patient ID"]) for r in read_csv(clinic)[:40]]
    return write_csv(tmp_path / "wrong.csv", [("image", "grade", "patient"), *rows])


def test_a_student_follows_its_teacher_and_inherits_what_that_has_seen(
    small_run, small_recipe, clinic, mislabelled, train_only, tmp_path
):
    def options(share):
        loss = {"teacher_share": share, "contrast_weight": 0}
        recipe = load_recipe(small_recipe, seed=1, epochs=12, keep_best="last", loss=loss)
        return {"images": clinic.parent, "recipe": recipe, "teacher": small_run}

    model = train(mislabelled, tmp_path / "taught", **options(1))
    untaught = nn.load(model.path)
    best = train_only(mislabelled, tmp_path / "untaught", **options(0))["best"]
    untaught.load_state_dict(best["weights"])
    assert model.description.provenance.epoch == best["epoch"] == 12

    teacher = open_model(small_run)
    crops = [read_crop(clinic.parent / "images" / f"photo{i}.png", 32) for i in range(40, 80)]
    images = np.stack([network_image(crop, teacher.description.preprocessing) for crop in crops])
    with torch.no_grad():
        networks = (nn.load(small_run), nn.load(model.path), untaught)
        grades = [net(torch.from_numpy(images)).softmax(1) @ torch.arange(5.0) for net in networks]
    _, with_taught, with_untaught = torch.stack(grades).corrcoef()[0]
    assert with_taught > 0.8
    assert with_untaught < 0

    ours, theirs = (each.description.provenance for each in (model, teacher))
    assert "taught by small@" in ours.starting_weights
    assert set(ours.fingerprints["train"]) > set(theirs.fingerprints["train"])
    assert "small@" in read_csv(tmp_path / "taught" / "leaks.csv")[0]["reason"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--size", 64), "give --size 32"),
        (("--label-map", "0=0,1=0,2=1,3=2,4=2", "--refer-from", 1), "trained on such labels"),
    ],
)
def test_a_teacher_that_does_not_fit(
    cli, clinic, small_run, small_recipe, tmp_path, options, message
):
    command = ("train", clinic, "--recipe", small_recipe, "--teacher", small_run)
    result = cli(*command, *options, "-o", tmp_path)
    assert result.status == 2
    assert message in result.err
