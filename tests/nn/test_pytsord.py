import pytest
import timm
import torch
from torch.profiler import ProfilerActivity, profile

from retigrade.nn.readout import Readout


def build(**options):
    torch.manual_seed(0)
    return timm.create_model("pytsord", num_classes=5, **options).eval()


def inputs(size=96, batch=2):
    generator = torch.Generator().manual_seed(1)
    coarse = torch.rand(batch, 2, size // 16, size // 16, generator=generator)
    return torch.randn(batch, 3, size, size, generator=generator), coarse.kron(torch.ones(16, 16))


@pytest.mark.parametrize(
    "switch",
    [
        {"gating": False},
        {"vessel_bias": False},
        {"position_bias": False},
        {"micro_to_macro": False},
        {"macro_to_micro": False},
        {"fusion": False},
        {"radius": 1},
        {"gate_floor": 0.5},
        {"position_sigma": 0.1},
    ],
    ids=str,
)
def test_each_switch_changes_the_output_of_the_same_weights(switch):
    full, switched = build(), build(**switch)
    assert not switched.load_state_dict(full.state_dict(), strict=False).missing_keys
    assert (full(*inputs()) - switched(*inputs())).abs().max() > 1e-3


def test_without_priors_the_gates_are_open_and_there_is_no_vessel_bias():
    model, (images, priors) = build(), inputs()
    priors[:, 0], priors[:, 1] = 1, 0
    torch.testing.assert_close(model(images), model(images, priors))


def test_a_radius_that_reaches_every_token_is_no_mask():
    torch.testing.assert_close(build(radius=2)(*inputs()), build()(*inputs()))


@pytest.mark.parametrize("options", [{}, {"radius": 1, "bottleneck": 8, "depth": 2}])
def test_every_weight_gets_a_gradient_under_mixed_precision(options):
    model = build(**options)
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(*inputs())
    torch.testing.assert_close(logits.float(), model(*inputs()), atol=0.03, rtol=0)
    logits.float().square().sum().backward()
    for name, parameter in model.named_parameters():
        assert parameter.grad.isfinite().all(), name
        assert parameter.grad.any(), name


@pytest.mark.parametrize("shape", [(32, 48), (47, 33)])
def test_the_plain_stem_is_its_convolution_at_any_size(shape):
    stem, image = build().stem.train(), torch.randn(2, 3, *shape)
    torch.testing.assert_close(stem(image), stem.project(image))


def test_the_bias_weights_cannot_go_negative():
    weights = build().blocks[0].bias.vessel_weight
    weights.raw.data.fill_(-50)
    assert (weights() >= 0).all()


@pytest.mark.parametrize("radius", [None, 1])
def test_1024_px_builds_no_array_of_queries_by_keys(radius):
    # So narrow that all else is smaller than one head's micro x macro array of single bytes.
    model, (images, priors) = build(width=8, heads=1, radius=radius), inputs(1024, batch=1)
    micro, macro = 64 * 64, 32 * 32
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        model(images, priors)
    largest = max(event.self_cpu_memory_usage for event in trace.events())
    assert micro * 8 * 4 <= largest < micro * macro


@pytest.mark.parametrize(
    ("options", "size", "grid"),
    [
        ({"bottleneck": 7}, 80, 5),
        ({"stem": "resnet18"}, 100, 7),
        ({"stem": "resnet18", "patch_size": 32}, 96, 3),
        ({"stem": "mobilenetv3_small_050"}, 96, 6),
        ({"stem": "vit_small_patch14_dinov2", "stem_depth": 1, "img_size": 70}, 70, 5),
        ({"stem": "swin_tiny_patch4_window7_224", "stem_depth": 2, "img_size": 224}, 224, 28),
    ],
    ids=str,
)
@torch.no_grad()
def test_any_stem_gives_a_class_map_whose_mean_is_the_logits(options, size, grid):
    readout = Readout(build(**options))
    logits, embedding, class_map = readout(
        torch.randn(2, 3, size, size), torch.rand(2, 2, size, size)
    )
    assert class_map.shape == (2, 5, grid, grid)
    assert embedding.shape == (2, options.get("bottleneck", 192))
    torch.testing.assert_close(class_map.mean(dim=(2, 3)), logits)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("resnet10t", {}),
        ("crossvit_tiny_240", {}),
        (
            "vit_tiny_patch16_224",
            {"img_size": 64, "depth": 1, "global_pool": "avg", "fc_norm": False},
        ),
        ("swin_tiny_patch4_window7_224", {"img_size": 64, "depths": (1, 1, 1, 1)}),
    ],
)
@torch.no_grad()
def test_timm_models_of_each_layout_give_their_own_logits_and_a_class_map(name, options):
    network, images = timm.create_model(name, num_classes=3, **options).eval(), inputs(64)[0]
    logits, _, class_map = Readout(network)(images)
    torch.testing.assert_close(logits, network(images))
    torch.testing.assert_close(class_map.mean(dim=(2, 3)), logits)


def test_it_behaves_as_a_timm_model():
    model = timm.create_model("pytsord", num_classes=0, in_chans=1)
    assert model(torch.randn(1, 1, 64, 96)).shape == (1, 192)
    model.reset_classifier(3)
    assert model.get_classifier().out_features == 3
    assert timm.data.resolve_model_data_config(build())["input_size"] == (3, 224, 224)
