"""The papers' networks under timm's own tools."""

import copy

import pytest
import timm
import torch
from timm.models import group_parameters
from timm.optim import param_groups_layer_decay

import retigrade.nn  # noqa: F401
from retigrade.nn.readout import Readout

SMALL = {"width": 24, "heads": 2, "depth": 2}
NETWORKS = {
    "plain": ("pytsord", SMALL),
    "resnet": ("pytsord", SMALL | {"stem": "test_resnet"}),
    "spots": ("pytsord", SMALL | {"stem": "test_vit", "stem_depth": 2, "patch_share": 0.5}),
    "satformer": ("satformer_t", {"width": 24, "kernel_widths": (4, 8, 8, 8)}),
    "vit": ("satformer_vit", {"stem": "test_vit", "stem_depth": 3, "plugged_blocks": 2}),
    "swin": ("satformer_swin", {"embed_dim": 24, "depths": (1, 1, 2, 1)}),
}
IMAGES = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
each_network = pytest.mark.parametrize("name", NETWORKS)


def create(name, **more):
    arch, options = NETWORKS[name]
    torch.manual_seed(0)
    return timm.create_model(arch, num_classes=3, img_size=64, **options | more).eval()


@each_network
@torch.no_grad()
def test_intermediates_are_as_described_and_features_only_gives_the_same(name):
    network = create(name)
    final, levels = network.forward_intermediates(IMAGES)
    torch.testing.assert_close(final, network.forward_features(IMAGES))
    features = create(name, features_only=True)
    torch.testing.assert_close(features(IMAGES), levels)
    described = zip(
        features.feature_info.channels(), features.feature_info.reduction(), strict=True
    )
    assert [x.shape for x in levels] == [(2, c, 64 // r, 64 // r) for c, r in described]

    early = create(name, features_only=True, out_indices=(0, -2))
    torch.testing.assert_close(early(IMAGES), [levels[0], levels[-2]])
    assert len(list(early.parameters())) < len(list(features.parameters()))
    first = network.forward_intermediates(IMAGES, [0], stop_early=True, intermediates_only=True)
    torch.testing.assert_close(first, levels[:1])


def test_pytsord_s_intermediates_take_priors():
    network, priors = create("spots"), torch.rand(2, 2, 64, 64)
    final, (last,) = network.forward_intermediates(IMAGES, 1, priors=priors)
    torch.testing.assert_close(final, network.forward_features(IMAGES, priors))
    assert last is final


def step(network):
    """The gradients, and how many numbers were kept for the backward pass."""
    kept = []

    def keep(tensor):
        kept.append(tensor.numel())
        return tensor

    torch.manual_seed(0)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        loss = network.train()(IMAGES).square().sum()
    loss.backward()
    return {name: p.grad for name, p in network.named_parameters()}, sum(kept)


@each_network
def test_checkpointing_keeps_less_and_gives_the_same_gradients(name):
    network = create(name)
    checkpointed = copy.deepcopy(network)
    checkpointed.set_grad_checkpointing()
    (expected, kept), (found, kept_now) = step(network), step(checkpointed)
    torch.testing.assert_close(found, expected)
    assert kept_now < kept


@pytest.mark.parametrize(
    ("name", "in_order"),
    [
        ("plain", ["stem.", "blocks.0.", "blocks.1.", "head."]),
        ("resnet", ["features.conv1", "layer1", "layer2", "stem.project", "blocks.1.", "head."]),
        ("spots", ["pos_embed", "model.blocks.0.", "model.blocks.1.", "stem.project", "head."]),
        ("satformer", ["0.sem", "0.blocks.0", "2.sem", "2.blocks.0", "2.blocks.2", "head."]),
        ("vit", ["pos_embed", "blocks.0.", "blocks.1.sem", "blocks.3.attn.grouping", "head."]),
        ("swin", ["patch_embed.saliency", "1.downsample.saliency", "2.blocks.1.", "head."]),
    ],
)
def test_layer_decay_rises_from_the_input_to_the_head(name, in_order):
    network = create(name)
    groups = param_groups_layer_decay(network, no_weight_decay_list=network.no_weight_decay())
    group_of = {p: group for group in groups for p in group["params"]}
    named = {key: group_of[p] for key, p in network.named_parameters()}
    scales = [next(named[key]["lr_scale"] for key in named if part in key) for part in in_order]
    assert scales == sorted(set(scales))
    assert scales[-1] == 1
    assert not any(named[key]["weight_decay"] for key in named if key.endswith("pos_embed"))
    coarse, fine = (group_parameters(network, network.group_matcher(c)) for c in (True, False))
    assert 2 < len(coarse) <= len(fine)


@pytest.mark.parametrize("name", ["plain", "resnet", "spots"])
def test_pytsord_s_pretrained_layers_are_those_of_its_backbone(name):
    network = create(name, bottleneck=8)
    found = [p for layer in Readout(network).backbone_layers() for p in layer.parameters(False)]
    expected = [p for key, p in network.named_parameters() if key.startswith("stem.backbone.")]
    assert list(map(id, found)) == list(map(id, expected))
