from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import cv2
import pytest
import torch
from synthetic import draw_clinic, draw_retina, save

from retigrade.datasets import Example, Labelling, read_labels
from retigrade.models import RETINOPATHY, UNKNOWN, SplitMetrics, Task
from retigrade.retina import read_crop
from retigrade.training import Recipe
from retigrade.training.batches import draw_epoch
from retigrade.training.crops import cache_crop
from retigrade.training.head import StandardisedHead
from retigrade.training.objective import prior_logits
from retigrade.training.samples import Sample, prepare_samples
from retigrade.training.scores import warn_of_collapse
from retigrade.training.trainer import hardware


def test_a_cached_crop_is_the_crop_that_grading_makes_of_the_file_as_it_is_now(tmp_path):
    for seed in range(2):
        photo = save(tmp_path / "a.jpg", draw_retina(seed, 2))
        cached, fresh = cache_crop(photo, 64, tmp_path).read(), read_crop(photo, 64)
        assert (cached.pixels == fresh.pixels).all()
        assert (cached.inside == fresh.inside).all()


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
    figures = SplitMetrics(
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
