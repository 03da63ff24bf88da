"""What only the papers' tables need: SatFormer's rivals, the SEM in Swin, and Grad-CAM."""

import pytest
import timm
import torch

from retigrade.nn import grad_cam
from retigrade.nn.satformer.rivals import ATTENTIONS, PERCEPTIONS, LongShortDistance
from retigrade.nn.satformer.swin import StageSaliency

RIVALS = [{"rival_attention": name} for name in ATTENTIONS]
RIVALS += [{"rival_perception": name} for name in PERCEPTIONS]
TINY_SWIN = {"embed_dim": 24, "depths": (1, 1, 1, 1), "num_heads": (1, 1, 2, 2), "num_classes": 3}


def seeded(name, **options):
    torch.manual_seed(0)
    return timm.create_model(name, **options).eval()


def images(size=64):
    return torch.randn(2, 3, size, size, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("rival", RIVALS, ids=lambda rival: next(iter(rival.values())))
def test_a_rival_takes_the_place_of_one_part_and_all_of_it_learns(rival):
    own, other = (seeded("satformer_t", img_size=64, num_classes=3, **o) for o in ({}, rival))
    logits = other(images())
    assert not torch.allclose(logits, own(images()), atol=1e-6)
    torch.testing.assert_close(other.head.weight, own.head.weight)
    torch.testing.assert_close(other(images()[:1]), logits[:1], atol=1e-4, rtol=1e-4)
    logits.sum().backward()
    assert [name for name, p in other.named_parameters() if p.grad is None] == []


@pytest.mark.parametrize("option", ["rival_attention", "rival_perception"])
def test_an_unknown_rival_is_refused(option):
    with pytest.raises(ValueError, match=f"{option} must be one of"):
        timm.create_model("satformer_t", **{option: "other"})


@pytest.mark.parametrize(("long", "reached"), [(False, range(7)), (True, range(0, 14, 2))])
def test_crossformer_s_groups_are_adjacent_or_evenly_spaced(long, reached):
    tokens = torch.randn(1, 14 * 14, 16, requires_grad=True)
    LongShortDistance(16, 2, side=14, long=long)(tokens)[0, 0].sum().backward()
    heard = tokens.grad[0].abs().sum(dim=1).view(14, 14).nonzero().tolist()
    assert heard == [[row, column] for row in reached for column in reached]


def test_swin_with_its_sems_scaled_to_zero_is_swin():
    plain = seeded("swin_tiny_patch4_window7_224", img_size=64, **TINY_SWIN)
    salient = seeded("satformer_swin", img_size=64, **TINY_SWIN)
    assert not torch.allclose(salient(images()), plain(images()), atol=1e-4)
    added = [module for module in salient.modules() if isinstance(module, StageSaliency)]
    assert len(added) == 4
    for module in added:
        torch.nn.init.zeros_(module.scale.gamma)
    torch.testing.assert_close(salient(images()), plain(images()))


def test_grad_cam_under_an_average_and_a_linear_layer_is_the_class_activation_map():
    network, classes = seeded("test_resnet", num_classes=3), torch.tensor([2, 0])
    features = network.forward_features(images())
    expected = torch.einsum("bc,bchw->bhw", network.fc.weight[classes], features).relu()
    assert expected.any()
    found = grad_cam(network, images(), classes=classes)
    torch.testing.assert_close(found * found[0].numel(), expected)


@pytest.mark.parametrize(
    ("name", "options", "side"),
    [
        ("test_vit", {"num_classes": 3}, 4),
        ("swin_tiny_patch4_window7_224", TINY_SWIN, 2),
        ("satformer_t", {"num_classes": 3}, 2),
    ],
)
def test_grad_cam_finds_the_grid_of_a_transformer(name, options, side):
    network = seeded(name, img_size=64, **options)
    maps = torch.cat([grad_cam(network, images(), classes=torch.tensor([c, c])) for c in range(3)])
    assert maps.shape == (6, side, side)
    assert maps.min() >= 0
    assert maps.std() > 0
