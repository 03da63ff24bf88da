import copy

import numpy as np
import pytest
import timm
import torch
from synthetic import draw_retina
from timm.models.vision_transformer import VisionTransformer

from retigrade.models import RETINOPATHY
from retigrade.nn import load_donor, plug_in, recorded_groups
from retigrade.nn.readout import Readout
from retigrade.training import load_recipe
from retigrade.training.start import start_network


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def vit(**options):
    """With weights as far from their start as pretrained ones are."""
    settings = {"img_size": 32, "patch_size": 8, "embed_dim": 48, "depth": 3, "num_heads": 2}
    model = VisionTransformer(**settings | options)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model.eval()


@pytest.mark.parametrize(
    ("name", "widths", "depths", "millions"),
    [
        ("satformer_s", [96, 192, 384, 768], [2, 2, 8, 2], 27.0),
        ("satformer_b", [128, 256, 512, 1024], [2, 2, 18, 2], 76.8),
    ],
)
def test_the_paper_s_sizes(name, widths, depths, millions):
    with torch.device("meta"):
        model = timm.create_model(name, num_classes=5)
    assert [stage.position.in_channels for stage in model.stages] == widths
    assert [len(stage.blocks) for stage in model.stages] == depths
    # Two QKVs, a projection and an MLP of ratio 2 are 11 C^2 in each block.
    in_blocks = sum(p.numel() for stage in model.stages for p in stage.blocks.parameters())
    on_paper = sum(11 * width**2 * depth for width, depth in zip(widths, depths, strict=True))
    assert in_blocks == pytest.approx(on_paper, rel=0.005)
    assert round(on_paper / 1e6, 1) == millions


@pytest.mark.parametrize("shape", [(64, 64), (50, 83)])
def test_any_size_gives_logits_that_ignore_the_batch_and_an_exact_class_map(shape):
    readout = Readout(timm.create_model("satformer_t", num_classes=3)).eval()
    images = torch.randn(3, 3, *shape)
    logits, embedding, class_map = readout(images)
    assert (logits.shape, embedding.shape) == ((3, 3), (3, 384))
    torch.testing.assert_close(class_map.mean(dim=(2, 3)), logits)
    torch.testing.assert_close(torch.cat([readout.network(x[None]) for x in images]), logits)


def test_weights_at_16_bits_work_also_after_a_new_head():
    model = timm.create_model("satformer_t", global_pool="avg").bfloat16()
    model.reset_classifier(2)
    assert model(torch.randn(1, 3, 32, 32).bfloat16()).isfinite().tolist() == [[True, True]]


@pytest.mark.parametrize("stem", ["test_vit", "vit_wee_patch16_reg1_gap_256"])
def test_satformer_vit_has_an_exact_class_map_however_its_stem_pooled(stem):
    model = timm.create_model("satformer_vit", stem=stem, stem_depth=1, img_size=32, num_classes=3)
    logits, _, class_map = Readout(model).eval()(torch.randn(2, 3, 32, 32))
    torch.testing.assert_close(class_map.mean(dim=(2, 3)), logits)


def test_each_block_groups_anew_and_every_parameter_learns():
    model = timm.create_model("satformer_t", num_classes=3)
    with recorded_groups(model) as groups:
        model(torch.randn(4, 3, 96, 96)).square().sum().backward()
    assert [z.shape[1] for z in groups] == [576, 144, 36, 36, 36, 9]
    assert ((groups[2] > 0) != (groups[3] > 0)).any()
    assert [name for name, p in model.named_parameters() if not p.grad.any()] == []


@pytest.mark.parametrize("cross_group", [True, False])
def test_steps_that_teach_nothing_leave_the_photographs_apart(cross_group):
    """With PyTorch's own initialisation, six such steps leave about a fifth of the spread."""
    model = timm.create_model("satformer_t", num_classes=2, cross_group=cross_group)
    retinas = np.stack([draw_retina(seed, seed % 5, (32, 32)) for seed in range(8)])
    images = torch.from_numpy(retinas).permute(0, 3, 1, 2) / 64 - 2
    optimiser, spreads = torch.optim.AdamW(model.parameters(), 2.5e-4, fused=True), []
    for _ in range(7):
        logits, embeddings = Readout(model).classify(images)
        spreads.append(embeddings.std(dim=0).mean().item())
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, torch.randint(2, (8,))).backward()
        optimiser.step()
    assert spreads[-1] > spreads[0] / 3


def test_the_first_tokens_start_with_an_eye_for_spots_and_none_for_the_light():
    embedding = timm.create_model("satformer_t").stages[0].sem.embedding
    image = torch.from_numpy(draw_retina(0, 0, (64, 64))).permute(2, 0, 1)[None] / 64 - 2
    tinted = image + torch.tensor([0.8, 0.4, -0.2])[:, None, None]
    spotted = image.clone()
    spotted[..., 32:34, 32:34] -= 0.4
    plain, under_tint, with_spot = (embedding(x)[0, 8, 8] for x in (image, tinted, spotted))
    torch.testing.assert_close(under_tint, plain, atol=1e-3, rtol=0)
    assert (with_spot - plain).abs().max() > 0.1


@pytest.mark.parametrize("name", ["default", "satformer"])
def test_a_new_run_hides_from_the_classifier_what_all_photographs_share(name):
    recipe = load_recipe(name, arch="satformer_t", stem="plain", size=32)
    assert start_network(recipe, RETINOPATHY, None, resuming=False).recipe.standardise_head


@pytest.mark.parametrize("switch", ["multi_kernel", "spatial_perception", "cross_group"])
def test_each_switch_takes_a_part_out(switch):
    whole, without = (timm.create_model("satformer_t", **{switch: on}) for on in (True, False))
    assert without.state_dict().keys() < whole.state_dict().keys()
    assert without(torch.randn(1, 3, 32, 32)).isfinite().all()


@pytest.mark.parametrize("options", [{"init_values": 0.5}, {"qkv_bias": False}])
def test_a_block_filled_by_a_donor_computes_what_the_donor_s_did(options):
    donor = vit(embed_dim=96, depth=1, **options)
    model = timm.create_model("satformer_t", mlp_ratio=4, depths=(1, 2, 1, 1))
    report = load_donor(model, donor)
    assert report.loaded == {f"stages.1.blocks.0.{p}": f"blocks.0.{p}" for p in ("attn", "mlp")}
    assert len(report.skipped) == 8
    assert "stages.1.blocks.1.attn: random, the donor has no block of width 96 left" in str(report)
    block, tokens = model.stages[1].blocks[0], torch.randn(2, 10, 96)
    cross = torch.cat([block.attn.cross_q.weight, block.attn.cross_kv.weight])
    assert torch.equal(cross, donor.blocks[0].attn.qkv.weight)
    block.attn.grouping.bias.data += 100
    torch.testing.assert_close(block(tokens), donor.blocks[0](tokens), atol=1e-4, rtol=1e-4)


def test_swin_fits_every_block_of_satformer_s_and_its_mlps_need_ratio_4():
    with torch.device("meta"):
        swin = timm.create_model("swin_small_patch4_window7_224")
        wide, narrow = (timm.create_model("satformer_s", mlp_ratio=ratio) for ratio in (4, 2))
        assert (len(load_donor(wide, swin).loaded), load_donor(wide, swin).skipped) == (28, {})
        assert set(load_donor(narrow, swin).skipped.values()) == {"its mlp_ratio is 2, not 4"}


@pytest.mark.parametrize(
    ("host", "parts", "shape"),
    [
        ({"init_values": 0.5}, {}, (32, 32)),
        ({"reg_tokens": 2, "qkv_bias": False}, {"blocks": 1}, (32, 32)),
        ({"class_token": False, "global_pool": "avg"}, {"cross_group": False}, (32, 32)),
        ({"dynamic_img_size": True}, {"blocks": 2}, (24, 48)),
    ],
)
def test_a_plugged_transformer_starts_out_computing_what_it_did(host, parts, shape):
    before, images = vit(**host), torch.randn(2, 3, *shape)
    after = copy.deepcopy(plug_in(copy.deepcopy(before), **parts))
    with recorded_groups(after) as groups:
        torch.testing.assert_close(after(images), before(images), atol=1e-5, rtol=1e-5)
    assert [bool((z > 0).all()) for z in groups] == [True] * parts.get("blocks", 3)


def test_the_plugged_parts_can_leave_zero_and_are_not_counted_as_backbone():
    model = plug_in(vit(), blocks=1)
    saliency, attention = model.blocks[2], model.blocks[3].attn
    attention.grouping.weight.data.normal_()
    model(torch.randn(2, 3, 32, 32)).square().sum().backward()
    for new in (saliency.scale.gamma, attention.cross_scale.gamma, attention.grouping.weight):
        assert new.grad.any()
    backbone = Readout(model).backbone_layers()
    assert attention.cross_q in backbone
    assert not {saliency.scale, attention.cross_scale, attention.grouping} & set(backbone)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: plug_in(timm.create_model("test_resnet")), "not ResNet"),
        (lambda: plug_in(vit(qk_norm=True)), "q_norm"),
        (lambda: plug_in(plug_in(vit())), "plain attention"),
        (lambda: plug_in(vit(), blocks=4), "from 1 to 3"),
        (lambda: timm.create_model("satformer_t", pretrained=True), "name a timm donor"),
    ],
)
def test_what_does_not_fit_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
