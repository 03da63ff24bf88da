import json
import shutil

import numpy as np
import pytest
import torch
from synthetic import DEMO

import retigrade.nn
from retigrade import RetigradeError, onnx_inputs
from retigrade.grading.session import open_session
from retigrade.models import open_any_model
from retigrade.retina import read_crop
from retigrade.retina.overview import overview


def assert_equal_to_graph(network, graph, inputs):
    tensors = [torch.from_numpy(inputs[name]) for name in ("image", "priors") if name in inputs]
    with torch.no_grad():
        found = network(*tensors)
    outputs = found if isinstance(found, tuple) else (found,)
    for eager, exported in zip(outputs, open_session(graph).run(None, inputs), strict=False):
        np.testing.assert_allclose(eager, exported, atol=1e-3)


@pytest.mark.parametrize("name", ["dr", "gate", "lesions"])
def test_a_bundled_model_computes_what_its_graph_does(name):
    network, folder = retigrade.nn.load(name), open_any_model(name).path
    assert_equal_to_graph(network, folder / "model.onnx", onnx_inputs(name, DEMO))
    if name == "lesions":
        graph = folder / "landmarks.onnx"
        batch, *_, side = open_session(graph).get_inputs()[0].shape
        image = overview(read_crop(DEMO, side), side).transpose(2, 0, 1)
        assert_equal_to_graph(network.landmarks, graph, {"image": np.stack([image] * batch)})


def test_a_run_s_model_does_too_and_tells_timm_its_input(run):
    network = retigrade.nn.load(run)
    assert_equal_to_graph(network, run / "model/model.onnx", onnx_inputs(run, DEMO))
    assert network.pretrained_cfg["input_size"] == (3, 64, 64)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"arch": "pytsord_2"}, "cannot be built"), ({"options": {}}, "does not fit the network")],
)
def test_a_description_that_does_not_fit_is_refused(run, tmp_path, change, message):
    file = shutil.copytree(run / "model", tmp_path / "model") / "model.json"
    described = json.loads(file.read_text())
    described["network"] |= change
    file.write_text(json.dumps(described))
    with pytest.raises(RetigradeError, match=message):
        retigrade.nn.load(file.parent)
