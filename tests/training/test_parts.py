from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import torch
from synthetic import draw_clinic, draw_retina, save

from retigrade.datasets import Example, Labelling, read_labels
from retigrade.models import RETINOPATHY, UNKNOWN, Figures, Preprocessing, Task
from retigrade.retina import Crop, crop_retina, read_crop
from retigrade.training import Recipe, load_recipe
from retigrade.training.augmentation import augment
from retigrade.training.batches import Batches, draw_epoch
from retigrade.training.crops import cache_crop
from retigrade.training.fit import hardware
from retigrade.training.head import StandardisedHead
from retigrade.training.objective import prior_logits
from retigrade.training.recipe import Augmentation
from retigrade.training.samples import Sample, prepare_samples
from retigrade.training.scores import warn_of_collapse


def test_a_cached_crop_is_the_crop_that_grading_makes_of_the_file_as_it_is_now(tmp_path):
    for seed in range(2):
        photo = save(tmp_path / "a.jpg", draw_retina(seed, 2))
        cached, fresh = cache_crop(photo, 64, tmp_path).read(), read_crop(photo, 64)
        assert (cached.pixels == fresh.pixels).all()
        assert (cached.inside == fresh.inside).all()


@pytest.mark.parametrize("seed", range(10))
def test_augmentation_moves_pixels_and_field_together_and_leaves_no_dark_rim(seed):
    inside = crop_retina(draw_retina(shape=(90, 128), radii=(60, 60)), 96).inside
    flat = Crop(np.full((96, 96, 3), 120, np.uint8) * inside[..., None], inside)
    settings = Augmentation(
        warp_share=1, resample_share=1, blur_share=0.5, cut_share=0.5, exposure=0, colour=0
    )
    changed = augment(flat, settings, np.random.default_rng(seed))
    assert (changed.inside != inside).any()
    assert not changed.pixels[~changed.inside].any()
    assert np.abs(changed.pixels[changed.inside] - 120.0).max() <= 3


def test_parts_of_passes_add_up_to_whole_ones():
    examples = [Example(Path(), 0, source, row) for source in "ab" for row in range(10)]
    samples = [Sample(example, None, 0, "train") for example in examples]
    recipe = Recipe(source_passes={"a": 1.5, "b": 0.5})
    epochs = [draw_epoch(samples, recipe, epoch) for epoch in range(4)]
    seen = Counter(sample.example for epoch in epochs for sample in epoch)
    assert [seen[example] for example in examples] == [6] * 10 + [2] * 10
    assert epochs[0] != epochs[2]


@pytest.mark.parametrize(("balance", "rare"), [(0, 10), (0.5, 25), (1, 50)])
def test_rare_labels_are_drawn_more_often_as_worked_out_on_paper(balance, rare):
    samples = [Sample(Example(Path(), int(i < 10), "a", i), None, 0, "train") for i in range(100)]
    drawn = Counter(s.example.label for s in draw_epoch(samples, Recipe(draw_balance=balance), 0))
    assert (drawn[1], drawn[0]) == pytest.approx((rare, 100 - rare), abs=1)


@pytest.fixture
def paper_batches(tmp_path):
    crops = [
        cache_crop(save(tmp_path / f"{i}.png", draw_retina(i, 1)), 64, tmp_path) for i in range(4)
    ]
    samples = [Sample(Example(Path(), 1, "a", 0), crop, 0, "train") for crop in crops]
    preprocessing = Preprocessing(
        size=64, mean=(0, 0, 0), std=(1, 1, 1), even_light=False, mask_softness=0.02
    )
    return Batches(samples, load_recipe("paper"), preprocessing, with_priors=True, epoch=0)


def test_a_batch_is_the_same_on_any_number_of_threads(paper_batches, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", Mock(side_effect=[1, 4]))
    torch.testing.assert_close(paper_batches[0], paper_batches[0], atol=0, rtol=0)


def test_a_fourier_view_has_the_clean_view_s_priors_and_detail(paper_batches):
    (batch,) = paper_batches
    assert (len(batch.images), len(batch.labels)) == (8, 4)
    assert torch.equal(batch.priors[:4], batch.priors[4:])
    change = torch.fft.rfft2(batch.images[:4] - batch.images[4:], norm="forward").abs()
    assert change[..., 0, 0].max() > 1e-2
    assert change[..., 2:].max() < 1e-6


@pytest.mark.parametrize(
    ("confusion", "warning"),
    [
        ([[5, 0, 0], [3, 0, 0], [2, 0, 0]], "collapsed to one class"),
        ([[5, 0, 0], [3, 0, 1], [0, 0, 2]], "never predicts grade 1"),
        ([[5, 0, 0], [0, 0, 0], [1, 0, 2]], None),
    ],
)
def test_a_run_that_leaves_grades_out_is_warned_of(confusion, warning):
    reporter = Mock()
    figures = Figures(
        source=None, split="val", photographs=10, metrics={}, recall=(), confusion=confusion
    )
    warn_of_collapse([figures], RETINOPATHY, reporter)
    assert warning in reporter.warn.call_args.args[0] if warning else not reporter.warn.called


@pytest.mark.parametrize(("native", "precision"), [(True, "bf16-mixed"), (False, "16-mixed")])
def test_cuda_is_taken_with_mixed_precision(monkeypatch, native, precision):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: native)
    assert hardware() == {"accelerator": "cuda", "precision": precision}


@pytest.mark.parametrize(("native", "precision"), [(True, "bf16-mixed"), (False, "32-true")])
def test_a_cpu_takes_bfloat16_only_where_it_has_the_instructions(monkeypatch, native, precision):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert hardware() == {"accelerator": "cpu", "precision": precision}
    assert hardware(mixed_precision=False)["precision"] == "32-true"


def test_a_standardised_head_starts_at_the_prior_and_folds_into_a_linear_layer():
    torch.manual_seed(0)
    labels = torch.tensor([[1, UNKNOWN], [0, 1], [0, 0], [0, UNKNOWN]])
    task = Task(kind="multilabel", classes=("a", "b"))
    head = StandardisedHead(6, prior_logits(labels, torch.ones(2, 2), task))
    embeddings = 3 + 0.1 * torch.randn(200, 8, 6)
    for batch in embeddings:
        torch.testing.assert_close(head(batch).sigmoid(), torch.tensor([0.25, 0.5]).expand(8, 2))
    head.weight.data.normal_()
    head.fold_into(layer := torch.nn.Linear(6, 2))
    torch.testing.assert_close(layer(embeddings[0]), head.eval()(embeddings[0]), atol=1e-4, rtol=0)


def test_a_copy_saved_anew_stays_with_its_original(demo, tmp_path):
    table = draw_clinic(tmp_path, patients=10)
    save(tmp_path / "original.jpg", demo, quality=95)
    save(tmp_path / "copy.jpg", cv2.resize(demo, (600, 600), interpolation=cv2.INTER_AREA))
    table.write_text(table.read_text() + "original.jpg,0,A\ncopy.jpg,0,B\n")
    tables = read_labels([table], Labelling())
    samples = prepare_samples(tables, RETINOPATHY, Recipe(), 224, tmp_path / "crops", Mock())
    assert samples[-1].group == samples[-2].group
    assert len({sample.group for sample in samples}) == 11
