"""Two processes compute what one computes on the whole batch."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from retigrade.datasets import Labelling, read_labels
from retigrade.models import RETINOPATHY, UNKNOWN, Task
from retigrade.training import Recipe, load_recipe
from retigrade.training.fit import fit
from retigrade.training.learner import Learner
from retigrade.training.parallel.jobs import Job
from retigrade.training.parallel.place import Place
from retigrade.training.parallel.team import Team, assembled
from retigrade.training.run_folder import RunFolder
from retigrade.training.samples import prepare_samples
from retigrade.training.start import start_network

FINDINGS = Task(kind="multilabel", classes=("a", "b"))
EVERY_CHANGE = dict.fromkeys(("noise_share", "blur_share", "sharpen_share", "compress_share"), 0.5)
# 15 photographs train and 7 validate. Batches of 8 make shares of 4 and 4, and of 4 and 3, with 2
# and 1 Fourier views. Batches of 2 make one that leaves the second process nothing.
CASES = {
    "ordinal contrast, priors and batch norm": (
        RETINOPATHY,
        {"stem": "resnet10t", "network": {"stem_depth": 2, "width": 24, "heads": 2}},
    ),
    "unknown findings, lesion share and a standardised head": (
        FINDINGS,
        {"arch": "satformer_vit", "stem": "test_vit", "standardise_head": True},
    ),
    "an empty share, and activations inside the norm layers": (
        RETINOPATHY,
        {"arch": "test_efficientnet", "batch_size": 2},
    ),
}


def length(gradients):
    return torch.cat([gradient.flatten() for gradient in gradients]).norm().item()


class Observed(Learner):
    def setup(self, stage):
        self.seen = SimpleNamespace(gradients=[], applied=[], shares=[], val_logits=None)

    def on_train_batch_start(self, batch, batch_idx):
        self.seen.shares.append(len(batch.images))

    def on_before_optimizer_step(self, optimizer):
        named = self.named_parameters()
        self.seen.gradients.append({k: p.grad.clone() for k, p in named if p.grad is not None})

    def on_train_batch_end(self, *_):
        self.seen.applied.append(length(p.grad for p in self.parameters() if p.grad is not None))

    def on_validation_epoch_end(self):
        self.seen.val_logits = np.concatenate(self._val_logits)
        super().on_validation_epoch_end()


@pytest.fixture(scope="module")
def pair():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setattr(torch.cuda, "is_available", lambda: False)
        with assembled(Place(devices=2)) as team:
            yield team
            team.relay(None)  # no more jobs


@pytest.fixture(scope="module")
def samples(clinic, tmp_path_factory):
    tables, crops = read_labels([clinic], Labelling()), tmp_path_factory.mktemp("crops")
    prepared = prepare_samples(tables, RETINOPATHY, Recipe(), 64, crops, Mock())
    return [replace(s, split="train" if i < 15 else "val") for i, s in enumerate(prepared[:22])]


def with_findings(sample):
    row = sample.example.row
    label = (row % 2, (0, 1, UNKNOWN, UNKNOWN, UNKNOWN)[row % 5])
    return replace(sample, example=replace(sample.example, label=label))


def one_epoch(team, path, recipe, task, samples):
    folder, start = RunFolder(path), start_network(recipe, task, None, resuming=False)
    path.mkdir()
    folder.record.touch()
    learner = Observed(start, samples, task, team.place)
    with torch.no_grad():
        # Away from the zeros that would hide gradients, and from what a follower builds.
        for tensor in learner.state_dict().values():
            if tensor.is_floating_point():
                tensor.add_(0.02 * torch.randn_like(tensor))
    team.relay(Job.of(folder, start, samples, task))
    fit(learner, folder, Mock())
    return learner


@pytest.mark.parametrize(("task", "settings"), CASES.values(), ids=CASES)
def test_two_processes_match_one_with_the_doubled_batch(pair, samples, tmp_path, task, settings):
    recipe = load_recipe(
        **{"size": 64, "epochs": 1, "batch_size": 8, "pretrained": False} | settings,
        mixed_precision=False,
        learning_rate=1e-12,  # AdamW would make whole steps out of rounding errors
        final_learning_rate=0,
        augmentation=EVERY_CHANGE,
        loss={"fourier_share": 0.3, "ramp_share": 0},
    )
    samples = [with_findings(sample) for sample in samples] if task.multilabel else samples
    one = one_epoch(Team(Place()), tmp_path / "one", recipe, task, samples)
    two = one_epoch(pair, tmp_path / "two", recipe, task, samples)

    assert sum(two.seen.shares) < 0.75 * sum(one.seen.shares)
    assert len(one.seen.gradients) >= 2
    for ours, expected in zip(two.seen.gradients, one.seen.gradients, strict=True):
        assert ours.keys() == expected.keys()
        floor = 1e-4 * max(gradient.norm() for gradient in expected.values())
        for name, gradient in expected.items():
            # Rounding can tip a single ReLU. A wrong share or scale is off by tens of percent.
            assert (ours[name] - gradient).norm() <= 0.02 * gradient.norm() + floor, name
    torch.testing.assert_close(two.state_dict(), one.state_dict(), atol=1e-4, rtol=1e-4)
    assert len(two.seen.val_logits) == 7
    np.testing.assert_allclose(two.seen.val_logits, one.seen.val_logits, atol=1e-4)
    losses = {key: value for key, value in one.history[0].items() if not key.startswith("val_")}
    assert {key: two.history[0][key] for key in losses} == pytest.approx(losses, rel=1e-3)


@pytest.mark.parametrize("limit", [0, 0.01])
def test_a_gradient_is_cut_to_the_recipe_s_length(samples, tmp_path, limit):
    settings = {"arch": "test_resnet", "pretrained": False, "size": 64, "epochs": 1}
    recipe = load_recipe(**settings, gradient_clip=limit)
    seen = one_epoch(Team(Place()), tmp_path / "run", recipe, RETINOPATHY, samples).seen
    (whole,) = (length(gradient.values()) for gradient in seen.gradients)
    assert whole > 0.1
    assert seen.applied == pytest.approx([limit or whole], rel=1e-3)
