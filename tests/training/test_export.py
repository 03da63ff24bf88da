import dataclasses
import shutil

import numpy as np
import onnx
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from synthetic import DEMO, draw_retina

from retigrade import RetigradeError, nn
from retigrade.files import sha256
from retigrade.grading import Runtime
from retigrade.models import RETINOPATHY, Preprocessing, open_model
from retigrade.nn import recorded_groups
from retigrade.nn.readout import Readout
from retigrade.nn.weights import load_weights
from retigrade.retina import Crop, crop_retina, network_image, network_priors, read_crop
from retigrade.training import Recipe
from retigrade.training.export import check_export, export
from retigrade.training.inheritance import inherit
from retigrade.training.start import start_network

ONE_BLOCK = {"depths": (1,), "heads": (2,), "kernel_widths": (8,), "expansions": (1,)}
AT_40_PX = Preprocessing(
    size=40, mean=(0.5,) * 3, std=(0.2,) * 3, even_light=False, mask_softness=0.02
)


def with_checksum_of(folder, name):
    checksums = folder.description.checksums | {name: sha256(folder.path / name)}
    described = folder.description.model_copy(update={"checksums": checksums})
    return dataclasses.replace(folder, description=described)


def test_a_16_bit_graph_gives_its_weights_back_and_the_check_notices_a_change(run, tmp_path):
    def build():
        options = {"stem": "resnet10t", "stem_depth": 3, "radius": 1, "bottleneck": 6}
        return timm.create_model("pytsord", **options)

    folder = dataclasses.replace(open_model(run), path=tmp_path)
    preprocessing = folder.description.preprocessing.model_copy(update={"size": 52})  # 7 x 7 tokens
    crops = [crop_retina(draw_retina(seed, seed), 52) for seed in range(3)]
    readout, restored = Readout(build()), build()
    export(readout, preprocessing, crops, tmp_path / "model.onnx", True, RETINOPATHY)
    runtime = Runtime(tmp_path / "model.onnx", preprocessing)

    stored = onnx.load(tmp_path / "model.onnx").graph.initializer
    parameters = sum(parameter.numel() for parameter in restored.parameters())
    assert sum(len(tensor.raw_data) for tensor in stored) < 2.1 * parameters
    load_weights(restored, with_checksum_of(folder, "model.onnx"))
    torch.testing.assert_close(restored.state_dict(), readout.network.state_dict(), atol=0, rtol=0)
    outputs = runtime.run(crops, evidence=True)
    np.testing.assert_allclose(outputs.class_map.mean(axis=(2, 3)), outputs.logits, atol=1e-5)

    # The exported backward pass, against autograd's.
    image, priors = (
        torch.from_numpy(np.stack([make(crop, preprocessing) for crop in crops]))
        for make in (network_image, network_priors)
    )
    micro = restored.eval().stem(image)
    p_refer = restored.forward_head(restored.relate(micro, priors)).softmax(1)[:, 2:].sum(1)
    (slope,) = torch.autograd.grad(p_refer.logit().sum(), micro)
    expected = (slope * (micro - micro.mean(dim=(2, 3), keepdim=True)))[0].sum(0).detach().numpy()
    np.testing.assert_allclose(outputs.evidence[0, 0], expected, atol=1e-3 * np.abs(expected).max())

    readout.network.head.bias.data[0] += 0.01
    with pytest.raises(RetigradeError, match="logits differs"):
        check_export(readout, runtime, preprocessing, crops)


def test_an_exported_satformer_takes_groups_of_other_sizes_and_empty_ones(tmp_path):
    torch.manual_seed(0)
    readout = Readout(timm.create_model("satformer_t", **ONE_BLOCK)).eval()
    for convolution in readout.network.stages[0].sem.embedding.convolutions:
        convolution.reset_parameters()  # SatFormer's own start cannot tell black from white

    def eager(crops):
        images = np.stack([network_image(crop, AT_40_PX) for crop in crops])
        with torch.no_grad(), recorded_groups(readout) as groups:
            return readout(torch.from_numpy(images)), groups[0]

    # Point the grouping from black to white, so that the white rows set the size of a group.
    crops = [Crop(np.zeros((40, 40, 3), np.uint8), np.ones((40, 40), bool)) for _ in range(6)]
    for crop, rows in zip(crops, (16, 20, 0, 40, 6, 32), strict=True):
        crop.pixels[:rows] = 255
    grouping, seen = readout.network.stages[0].blocks[0].attn.grouping, []
    with grouping.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        eager(crops[2:4])
    black, white = seen[0].mean(dim=1)
    grouping.weight.data = (white - black) / 48
    grouping.bias.data = -(grouping.weight.data @ (white + black) / 2)[None]
    counts = (eager(crops)[1] > 0).sum(dim=1).tolist()
    assert (len(set(counts)), counts[2:4]) == (6, [0, 100])

    export(readout, AT_40_PX, crops[:2], tmp_path / "model.onnx", half=False)
    runtime = Runtime(tmp_path / "model.onnx", AT_40_PX)
    for batch in (*([crop] for crop in crops), crops[2:]):
        for expected, found in zip(eager(batch)[0], runtime.run(batch)[:3], strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4)
    readout.network.head.bias.data[0] += 0.01
    with pytest.raises(RetigradeError, match="logits differs"):
        check_export(readout, runtime, AT_40_PX, crops)


@pytest.mark.parametrize("name", ["dr", "diseases"])
def test_init_takes_a_bundled_model_s_weights_to_another_size(name):
    folder = open_model(name)
    described = folder.description
    start = start_network(Recipe(size=84), described.task, folder, resuming=False)
    ours, theirs = start.readout.network.state_dict(), nn.load(name).state_dict()
    assert ours.keys() == theirs.keys()
    changed = [key for key in ours if not torch.equal(ours[key], theirs[key])]
    assert [key.rpartition(".")[2] for key in changed] == ["pos_embed"]
    classes = len(described.task.classes)
    assert start.readout(torch.zeros(1, 3, 84, 84))[2].shape == (1, classes, 6, 6)
    assert start.recipe.loss.lesion_share == described.provenance.recipe["loss"]["lesion_share"]


def test_the_bundled_model_s_evidence_is_autograd_s_and_changes_no_answer(dr):
    start = start_network(Recipe(), RETINOPATHY, dr.folder, resuming=False)
    crop = read_crop(DEMO, start.preprocessing.size)
    image, priors = (
        torch.from_numpy(make(crop, start.preprocessing)[None])
        for make in (network_image, network_priors)
    )
    network = start.readout.network.eval()
    micro = network.stem(image, priors).detach()
    unusual = (micro - micro.mean(dim=(2, 3), keepdim=True)).requires_grad_()
    p_refer = network.forward_head(network.relate(unusual, priors)).softmax(1)[:, 2:].sum()
    (slope,) = torch.autograd.grad(p_refer.logit(), unusual)
    expected = (slope * unusual).sum(1, keepdim=True).detach().numpy()

    explained, plain = (dr.runtime.run([crop], evidence=wanted) for wanted in (True, False))
    np.testing.assert_allclose(explained.evidence, expected, atol=0.01 * np.abs(expected).max())
    np.testing.assert_array_equal(plain.logits, explained.logits)
    assert plain.evidence is None


def test_a_satformer_can_start_from_the_bundled_model_s_transformer(dr):
    recipe = Recipe(arch="satformer_vit", size=84, network={"plugged_blocks": 2})
    plugged, whole = (
        start_network(each, RETINOPATHY, dr.folder, resuming=False).readout.network
        for each in (recipe, Recipe(size=84))
    )
    image = torch.randn(1, 3, 84, 84)
    with torch.no_grad():
        expected = whole.stem.norm(whole.stem.backbone(image).flatten(2).mT)
        found = plugged.forward_features(image)[:, 1:]
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_a_smaller_size_reads_as_many_patches_as_before_or_all_that_it_has(dr):
    def patches_read(size, **network):
        recipe = inherit(Recipe(size=size, network=network), dr.folder)
        assert inherit(recipe, dr.folder) == recipe
        return recipe.network["patch_share"] * (recipe.size / 14) ** 2

    assert patches_read(dr.runtime.size - 28) == pytest.approx(patches_read(None))
    assert patches_read(112) == 8 * 8
    assert patches_read(112, patch_share=0.25) == 4 * 4
    assert patches_read(2 * dr.runtime.size) == pytest.approx(4 * patches_read(None))


def test_weights_that_are_cut_short_or_renamed_are_never_loaded(run, tmp_path):
    folder = open_model(shutil.copytree(run / "model", tmp_path / "model"))
    file = folder.path / "weights.safetensors"
    weights = load_file(run / "model" / file.name)
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(RetigradeError, match=r"weights\.safetensors is damaged"):
        start_network(Recipe(), RETINOPATHY, folder, resuming=False)
    weights["head.offset"] = weights.pop("head.bias")
    save_file(weights, file)
    with pytest.raises(RetigradeError, match=r"head\.bias is missing\s+head\.offset is unknown"):
        start_network(Recipe(), RETINOPATHY, with_checksum_of(folder, file.name), resuming=False)


@pytest.mark.parametrize("rival", ["twins", "crossformer"])
def test_timm_s_fused_attention_is_exported_and_stays_fused(tmp_path, rival):
    network = timm.create_model("satformer_t", img_size=40, rival_attention=rival, **ONE_BLOCK)
    layers = [part for part in network.modules() if hasattr(part, "fused_attn")]
    for layer in layers:
        layer.fused_attn = True
    crops = [crop_retina(draw_retina(seed), 40) for seed in range(3)]
    export(Readout(network), AT_40_PX, crops, tmp_path / "model.onnx", False)  # which checks
    assert {layer.fused_attn for layer in layers} == {True}
