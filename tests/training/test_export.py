import dataclasses
import shutil

import numpy as np
import onnx
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from synthetic import DEMO, draw_retina

from retigrade import RetigradeError
from retigrade.files import sha256
from retigrade.models import RETINOPATHY, open_model
from retigrade.nn.readout import Readout
from retigrade.retina import crop_retina, network_image, network_priors, read_crop
from retigrade.training import Recipe
from retigrade.training.export import check_export, export
from retigrade.training.start import start_network
from retigrade.training.weights import load_weights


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
    runtime = export(readout, preprocessing, crops, tmp_path / "model.onnx", half=True)

    stored = onnx.load(tmp_path / "model.onnx").graph.initializer
    parameters = sum(parameter.numel() for parameter in restored.parameters())
    assert sum(len(tensor.raw_data) for tensor in stored) < 2.1 * parameters
    load_weights(restored, with_checksum_of(folder, "model.onnx"))
    torch.testing.assert_close(restored.state_dict(), readout.network.state_dict(), atol=0, rtol=0)
    outputs = runtime.run(crops)
    np.testing.assert_allclose(outputs.class_map.mean(axis=(2, 3)), outputs.logits, atol=1e-5)

    readout.network.head.bias.data[0] += 0.01
    with pytest.raises(RetigradeError, match="logits differs"):
        check_export(readout, runtime, preprocessing, crops)


def test_init_from_the_bundled_model_starts_where_it_ended(dr):
    start = start_network(Recipe(), RETINOPATHY, dr.folder, resuming=False)
    crop = read_crop(DEMO, start.preprocessing.size)
    inputs = [make(crop, start.preprocessing)[None] for make in (network_image, network_priors)]
    _, embedding = start.readout.classify(*map(torch.from_numpy, inputs))
    np.testing.assert_allclose(embedding.detach(), dr.embed(DEMO), atol=1e-3)


def test_init_can_change_a_transformer_s_size(dr):
    start = start_network(Recipe(size=84), RETINOPATHY, dr.folder, resuming=False)
    assert start.readout(torch.zeros(1, 3, 84, 84))[2].shape == (1, 5, 6, 6)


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
