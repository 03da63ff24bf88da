import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.distance import mahalanobis
from synthetic import draw_retina, save, write_csv

from retigrade.grading.gate import Gate
from retigrade.models import open_model
from retigrade.nn import QualityGate
from retigrade.reporter import LogReporter
from retigrade.retina import changes, crop_retina
from retigrade.training.gate.fit import make_gate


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


def test_a_gate_is_made_from_train_rows_alone_and_loads(tmp_path):
    for i in range(8):
        save(tmp_path / "images" / f"{i}.png", draw_retina(i))
    rows = [("image", "split"), *((f"{i}.png", "train") for i in range(8)), ("gone.png", "test")]
    table = write_csv(tmp_path / "labels.csv", rows)
    wide = write_csv(tmp_path / "wide.csv", rows[:2])
    make_gate([table], tmp_path / "gate", LogReporter(), pretrained=False, wide_field=[wide])
    gate = Gate(open_model(tmp_path / "gate"))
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
