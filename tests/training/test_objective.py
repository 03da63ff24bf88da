"""The loss and the optimiser's settings, against values worked out on paper."""

import math

import pytest
import torch

from retigrade.models import RETINOPATHY, UNKNOWN, Task
from retigrade.training import load_recipe
from retigrade.training.objective import Forward, source_offsets, total_loss
from retigrade.training.optimiser import parameter_groups
from retigrade.training.recipe import Loss
from retigrade.training.start import start_network

BINARY = Task(kind="binary", classes=("no", "yes"), refer_from=1)
# One in ten is ill at `a`, and seven in ten at `b`: 40% in all. Each source gains 30 photographs
# of that mix, 18 healthy and 12 ill, and its odds are then set against the pool's 40 to 60.
LABELS = torch.tensor([1] * 10 + [0] * 90 + [1] * 70 + [0] * 30)
SOURCES = ["a"] * 100 + ["b"] * 100
LOG_ODDS = {"a": math.log((22 / 108) / (40 / 60)), "b": math.log((82 / 48) / (40 / 60))}


def test_a_source_s_offset_is_its_log_odds_over_the_pool_s():
    for source, offsets in source_offsets(LABELS, SOURCES, BINARY).items():
        assert offsets.tolist() == pytest.approx([-LOG_ODDS[source] / 2, LOG_ODDS[source] / 2])


def test_a_finding_that_only_one_source_knows_gets_no_offset():
    only_a = torch.cat([LABELS[:100], torch.full((100,), UNKNOWN)])
    task = Task(kind="multilabel", classes=("both", "only_a"))
    for source, offsets in source_offsets(torch.stack([LABELS, only_a], 1), SOURCES, task).items():
        assert offsets.tolist() == pytest.approx([LOG_ODDS[source], 0], abs=1e-6)


def test_the_loss_mixes_labels_and_teacher_and_ramps_up_the_consistency():
    settings = Loss(smoothing=0, contrast_weight=0, teacher_share=0.7, consistency_weight=2)
    # Both views are undecided. The source makes the odds 3 to 1, as does the teacher once softened.
    logits, odds = torch.zeros(2, 2), torch.tensor([[0, math.log(3)]])
    forward = Forward(logits, torch.zeros(2, 1), offsets=odds, taught=2 * odds)
    terms = total_loss(forward, torch.tensor([1]), torch.ones(2), BINARY, settings, progress=1)
    entropy, distillation = -math.log(0.75), 4 * (0.25 * math.log(0.5) + 0.75 * math.log(1.5))
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(
        {
            "loss": 0.3 * entropy + 0.7 * distillation,
            "cross_entropy": entropy,
            "distillation": distillation,
            "consistency": 0,
        },
        abs=1e-6,
    )

    forward = Forward(torch.cat([logits[:1], odds]), torch.zeros(2, 1))
    terms = total_loss(forward, torch.tensor([1]), torch.ones(2), BINARY, settings, progress=0.025)
    assert terms["consistency"] > 0
    assert terms["loss"].item() == pytest.approx(math.log(2) + 2 * terms["consistency"].item() / 4)


@pytest.mark.parametrize(
    "network",
    [
        {"arch": "test_vit"},
        {"stem": "test_vit", "network": {"width": 24, "heads": 2}},
        {"arch": "satformer_vit", "stem": "test_vit", "network": {"plugged_blocks": 2}},
    ],
)
def test_layer_decay_halves_the_rate_from_block_to_block_and_spares_new_layers(network):
    settings = {"size": 32, "pretrained": False, "layer_decay": 0.5, "backbone_rate_share": 0.1}
    start = start_network(load_recipe(**network, **settings), RETINOPATHY, None, False)
    groups = parameter_groups(start.readout, start.readout, start.recipe)
    share = {parameter: group["rate_share"] for group in groups for parameter in group["params"]}
    named = dict(start.readout.named_parameters())
    backbone = {p for layer in start.readout.backbone_layers() for p in layer.parameters(False)}
    rising = [
        share[parameter]
        for name, parameter in named.items()
        if parameter in backbone and name.endswith(("patch_embed.proj.weight", "qkv.weight"))
    ]
    assert len(rising) == 7
    assert rising == pytest.approx([rising[0] * 2**i for i in range(7)])
    assert max(share[parameter] for parameter in backbone) == 0.1
    assert {share[parameter] for parameter in named.values() if parameter not in backbone} == {1}
