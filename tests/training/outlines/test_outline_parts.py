from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from marked_retinas import draw_marked_set
from synthetic import read_csv, write_csv

from retigrade.datasets import Labelling
from retigrade.datasets.marked import read_marked
from retigrade.grading.outlines import Outline
from retigrade.models.lesions import DISC, HAEMORRHAGES, HARD_EXUDATES, MICROANEURYSMS
from retigrade.nn.lesions import LesionNetwork
from retigrade.reporter import LogReporter
from retigrade.training import OutlineRecipe
from retigrade.training.outlines.detections import detections
from retigrade.training.outlines.lesion_stage import lesion_loss
from retigrade.training.outlines.patch import cut, graft
from retigrade.training.outlines.samples import prepare_samples
from retigrade.training.outlines.thresholds import choose_counting, healthy_reference
from retigrade.training.outlines.views import aim

RECIPE = OutlineRecipe(size=128)
MIDDLE = np.array([0.5, 0.5])


def samples_of(folder, *tables):
    labels = [folder / name for name in tables or ["labels.csv"]]
    photos = read_marked(labels, [folder / "masks"], None, Labelling(), LogReporter())
    return prepare_samples(photos, RECIPE, folder / "crops", LogReporter())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marked")
    draw_marked_set(folder)
    return folder


@pytest.fixture(scope="module")
def samples(folder):
    """Outlined, healthy and graded, in turn."""
    return samples_of(folder)


def is_yellow(patch):
    return patch.pixels[..., 1] > 0.62


@pytest.mark.parametrize("seed", range(5))
def test_a_patch_keeps_its_outlines_on_its_lesions(samples, seed):
    patch = cut(samples[0], MIDDLE, 96, 128, np.random.default_rng(seed))
    outlined = patch.target[..., HARD_EXUDATES] > 0.7
    assert outlined.any()
    assert is_yellow(patch)[outlined].all()
    assert patch.known.all(axis=(0, 1)).tolist() == [False, True, True, False]


def test_a_graft_brings_the_lesions_and_leaves_the_rest(samples):
    rng = np.random.default_rng(0)
    host, donor = (cut(samples[i], MIDDLE, 96, 128, rng) for i in (1, 0))
    grafted = graft(host, donor, rng)
    change = (grafted.pixels - host.pixels)[..., 1]
    assert change[grafted.target[..., HARD_EXUDATES] > 0.9].min() > 0.1
    assert change[grafted.target[..., HAEMORRHAGES] > 0.9].max() < -0.03
    near = cv2.dilate(donor.target.max(axis=2), np.ones((15, 15))) > 0
    assert np.abs(change[~near]).max() < 1e-3


def test_a_sighting_teaches_its_own_point_and_nothing_else(samples):
    rows, columns = np.nonzero(samples[2].cached.layers()[..., 1] > 230)
    point = (np.array([columns[len(rows) // 2], rows[len(rows) // 2]]) + 0.5) / 128
    patch = cut(samples[2], point, 64, 128, np.random.default_rng(0), HARD_EXUDATES)
    assert patch.known.sum() == patch.target.sum() == 9
    assert is_yellow(patch)[patch.known[..., HARD_EXUDATES]].mean() > 0.5


def test_sightings_are_false_in_healthy_eyes_and_true_only_when_sure(samples):
    maps = np.zeros((4, 128, 128), np.float32)
    maps[MICROANEURYSMS, 20, 90], maps[MICROANEURYSMS, 90, 20] = 0.4, 0.3
    maps[3, 50, 50], maps[3, 100, 100] = 0.9, 0.5
    healthy, graded = (detections(0, samples[i], maps) for i in (1, 2))
    assert [detection.real for detection in healthy] == [False] * 4
    assert {(s.kind, int(s.x * 128), int(s.y * 128), s.real) for s in graded} == {
        (MICROANEURYSMS, 90, 20, True),  # the best red lesion, which a diseased eye must have
        (3, 50, 50, True),
    }


@pytest.mark.parametrize("seed", range(8))
def test_a_view_keeps_the_disc_under_its_point(samples, seed):
    sample, rng = samples[1], np.random.default_rng(seed)
    crop, points = aim(sample.cached.small(), sample.landmarks, 96, bool(seed % 2), rng)
    column, row = np.floor(points[DISC] * 96).astype(int)
    if 0 <= column < 96 and 0 <= row < 96 and crop.inside[row, column]:
        assert crop.pixels[row, column].tolist() == pytest.approx([235, 170, 120], abs=10)
    else:
        assert (crop.pixels[..., 2] > 100).mean() < 0.03


def test_unknown_pixels_teach_nothing():
    torch.manual_seed(0)
    logits = torch.randn(2, 4, 32, 32, requires_grad=True)
    target, known = (torch.rand(2, 4, 32, 32) > 0.99).float(), torch.rand(2, 4, 32, 32) > 0.5
    lesion_loss(logits, target, known).backward()
    assert not logits.grad[~known].any()
    assert (logits.grad[known & (target == 1)] < 0).all()
    assert (logits.grad[known & (target == 0)] > 0).all()


def test_the_network_answers_a_patch_as_it_answers_the_whole():
    torch.manual_seed(0)
    network, image = LesionNetwork().eval(), torch.rand(1, 3, 64, 640)
    with torch.no_grad():
        whole, part = network(image), network(image[..., :400])
    torch.testing.assert_close(part[..., :128], whole[..., :128])


def test_a_copy_of_a_test_photograph_is_not_learnt_and_val_is_carved(folder):
    names = [row["image"] for row in read_csv(folder / "labels.csv")]
    write_csv(folder / "all.csv", [("image", "split"), *((name, "train") for name in names)])
    write_csv(folder / "held.csv", [("image", "split", "grade"), ("eye3.png", "test", 2)])
    samples = samples_of(folder, "all.csv", "held.csv")
    assert "eye3.png" not in [sample.photo.example.name for sample in samples]
    assert [sample.split for sample in samples].count("val") == round(0.15 * 23)


def test_thresholds_come_from_unseen_healthy_eyes_and_keep_their_promise():
    def eye(source, strength):
        photo = SimpleNamespace(healthy=True, oedema=None, example=SimpleNamespace(source=source))
        return SimpleNamespace(photo=photo, outlines=(Outline(HARD_EXUDATES, strength, 9, 3.0),))

    strengths = np.linspace(0.3, 0.9, 100)
    eyes = [eye("unseen", s) for s in strengths] + [eye("learnt", 0.99)] * 50
    healthy = healthy_reference(eyes, {"learnt"})
    counting = choose_counting(healthy, eyes, {HARD_EXUDATES}, RECIPE)
    assert (strengths >= counting.lesions[HARD_EXUDATES]).sum() == 4
    assert counting.oedema == counting.lesions[HARD_EXUDATES]
