"""Two processes compute what one computes on the whole batch."""

from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import pytest
import torch
from observed_training import length, observe

from retigrade.datasets import Labelling, read_labels
from retigrade.models import RETINOPATHY, UNKNOWN, Task, open_model
from retigrade.training import Recipe, load_recipe
from retigrade.training.cluster import find_cluster
from retigrade.training.launch import launch
from retigrade.training.samples import prepare_samples

FINDINGS = Task(kind="multilabel", classes=("a", "b"))
EVERY_CHANGE = dict.fromkeys(
    ("noise_share", "blur_share", "sharpen_share", "compress_share", "dust_share"), 0.5
)
# 15 photographs train and 7 validate. Batches of 8 make shards of 4 and 4, and of 4 and 3, with 2
# and 1 Fourier views. Batches of 2 make one that leaves the second process nothing.
CASES = {
    "ordinal contrast, priors and batch norm": {
        "stem": "test_efficientnet",  # which has no ReLU for rounding to tip
        "network": {"stem_depth": 2, "width": 24, "heads": 2},
    },
    "unknown findings, lesion share and a standardised head": {
        "arch": "satformer_vit",
        "stem": "test_vit",
        "standardise_head": True,
    },
    "an empty shard, and activations inside the norm layers": {
        "arch": "test_efficientnet",
        "batch_size": 2,
    },
    "a teacher, second views and source priors": {
        "arch": "test_vit",
        "size": 32,
        "loss": {"consistency_weight": 1, "source_priors": True, "ramp_share": 0},
    },
}
COMMON = {
    "size": 64,
    "batch_size": 8,
    "pretrained": False,
    "epochs": 1,
    "learning_rate": 1e-12,  # AdamW would make whole steps out of rounding errors
    "final_learning_rate": 0,
    "augmentation": EVERY_CHANGE,
    "loss": {"fourier_share": 0.3, "ramp_share": 0},
}


@pytest.fixture(scope="module")
def samples_at(clinic, tmp_path_factory):
    (table,), crops = read_labels([clinic], Labelling()), tmp_path_factory.mktemp("crops")
    table = replace(table, examples=table.examples[:22])

    def at(size):
        prepared = prepare_samples([table], RETINOPATHY, Recipe(), size, crops, Mock())
        return [replace(s, split="train" if i < 15 else "val") for i, s in enumerate(prepared)]

    return at


def with_findings(sample):
    row = sample.example.row
    label = (row % 2, (0, 1, UNKNOWN, UNKNOWN, UNKNOWN)[row % 5])
    return replace(sample, example=replace(sample.example, label=label))


def from_two_sources(sample):
    return replace(sample, example=replace(sample.example, source="ab"[sample.example.row > 6]))


@pytest.fixture(scope="module")
def seen(samples_at, small_run, tmp_path_factory):
    """The folders of one process and of two, which are started once for all cases."""
    cases = {}
    for name, settings in CASES.items():
        recipe = load_recipe(**COMMON | settings)
        samples = samples_at(recipe.size)
        if "findings" in name:
            cases[name] = recipe, FINDINGS, list(map(with_findings, samples)), None
        elif "teacher" in name:
            samples = list(map(from_two_sources, samples))
            cases[name] = recipe, RETINOPATHY, samples, open_model(small_run)
        else:
            cases[name] = recipe, RETINOPATHY, samples, None
    folders = [tmp_path_factory.mktemp("seen") for _ in range(2)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setattr(torch.cuda, "is_available", lambda: False)
        for devices, folder in enumerate(folders, start=1):
            launch(partial(observe, cases, folder), find_cluster(devices), Mock())
    return folders


@pytest.mark.parametrize("case", CASES)
def test_two_processes_match_one_with_the_doubled_batch(seen, case):
    one, two = (torch.load(folder / case / "seen.pt") for folder in seen)
    assert (one["photographs"], two["photographs"]) == (15, 8)
    for ours, expected in zip(two["gradients"], one["gradients"], strict=True):
        assert ours.keys() == expected.keys()
        # A bias before a norm layer has no gradient but rounding errors.
        floor = 1e-5 * length(expected.values())
        for name, gradient in expected.items():
            assert (ours[name] - gradient).norm() <= 1e-3 * gradient.norm() + floor, name
    torch.testing.assert_close(two["state"], one["state"], atol=1e-5, rtol=1e-5)
    assert len(two["val_logits"]) == 7
    torch.testing.assert_close(two["val_logits"], one["val_logits"], atol=1e-4, rtol=0)
    losses = {k: value for k, value in one["history"][0].items() if not k.startswith("val_")}
    assert {key: two["history"][0][key] for key in losses} == pytest.approx(losses, rel=1e-4)


@pytest.mark.parametrize("limit", [0, 0.01])
def test_a_gradient_is_cut_to_the_recipe_s_length(samples_at, tmp_path, limit):
    recipe = load_recipe(arch="test_resnet", pretrained=False, size=32, gradient_clip=limit)
    cases = {"run": (recipe, RETINOPATHY, samples_at(32), None)}
    launch(partial(observe, cases, tmp_path), find_cluster(), Mock())
    seen = torch.load(tmp_path / "run" / "seen.pt")
    (whole,) = (length(gradient.values()) for gradient in seen["gradients"])
    assert whole > 0.1
    assert seen["applied"] == pytest.approx([limit or whole], rel=1e-3)
