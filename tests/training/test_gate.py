import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.distance import mahalanobis
from synthetic import draw_retina, save, write_csv

from retigrade.grading.gate import Gate
from retigrade.models import open_model
from retigrade.nn import QualityGate
from retigrade.retina import changes, crop_retina
from retigrade.training.gate import load_gate_recipe


def test_novelty_is_the_mahalanobis_distance():
    torch.manual_seed(0)
    network = QualityGate()
    features = torch.rand(3000, network.num_features)
    features[:, -1] += features[:, -2]
    network.grow_familiar_with(features)
    deepest = features[:, -256:].numpy()
    inverse, odd = np.linalg.inv(np.cov(deepest.T)), 2 * features[:3]
    expected = [mahalanobis(row[-256:].numpy(), deepest.mean(0), inverse) / 16 for row in odd]
    assert network.novelty(odd)[:, 0].tolist() == pytest.approx(expected, rel=0.02)


def test_the_gate_s_recipe_is_that_of_the_bundled_gate():
    recipe, bundled = load_gate_recipe(), open_model("gate").description
    provenance, offsets = bundled.provenance, bundled.calibration.offsets
    assert (recipe.seed, recipe.epochs) == (provenance.seed, provenance.epoch)
    assert recipe.terms == provenance.terms
    assert recipe.wide_field == (provenance.data[-1].name,)
    assert (recipe.strictness, -np.log(recipe.unfamiliar_from)) == (offsets[0], offsets[-1])
    assert recipe.foreign_from == bundled.thresholds.findings["foreign"]


def test_a_gate_is_made_from_train_rows_alone_and_loads(cli, tmp_path):
    for i in range(8):
        save(tmp_path / "images" / f"{i}.png", draw_retina(i))
    rows = [("image", "split"), *((f"{i}.png", "train") for i in range(8)), ("gone.png", "test")]
    tables = write_csv(tmp_path / "own.csv", rows), write_csv(tmp_path / "wide.csv", rows[:2])
    recipe = tmp_path / "gate.toml"
    recipe.write_text('arch = "quality_gate"\npretrained = false\nwide_field = ["wide"]')
    command = ("train", *tables, "-o", tmp_path / "run", "--recipe")
    assert "wide_field names 'wide-field'" in cli(*command, "gate").err
    assert "The gate has no use for --size" in cli(*command, recipe, "--size", 64).err
    assert cli(*command, recipe, "--epochs", 5).status == 0
    assert load_gate_recipe(tmp_path / "run" / "recipe.toml") == load_gate_recipe(recipe, epochs=5)
    assert "Choose another folder" in cli(*command, recipe).err
    gate = Gate(open_model(tmp_path / "run"))
    standard, refused = gate.folder.description.provenance.data
    assert standard.photographs == {"train": 8}
    counts = zip(gate.folder.description.task.keys, refused.counts["train"], strict=True)
    assert [key for key, count in counts if count] == ["wide_field"]
    noise = np.random.default_rng(0).integers(256, size=(224, 224, 3), dtype=np.uint8)
    assert gate.judge(crop_retina(noise, 224)).status == "not_fundus"


@pytest.mark.parametrize(
    "change",
    [
        lambda crop: changes.blur(crop, 0.02),
        lambda crop: changes.resample(crop, 0.5),
        lambda crop: changes.sharpen(crop, 1),
        lambda crop: changes.compress(crop, 80, 1.5),
    ],
)
def test_a_camera_s_changes_leave_an_even_retina_even_up_to_its_rim(change):
    disc = cv2.circle(np.zeros((200, 200, 3), np.uint8), (100, 100), 95, (170, 85, 40), -1)
    crop = crop_retina(disc, 128)
    assert np.abs(change(crop).pixels.astype(int) - crop.pixels).max() <= 6
