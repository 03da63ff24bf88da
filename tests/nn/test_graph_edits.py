import numpy as np
import onnx
import onnxruntime

from retigrade.nn.graph_edits import name_cast_types, put_behind_switch

GRAPH = """
<ir_version: 10, opset_import: ["" : 18]>
both (float[2] x, bool flip) => (float[2] answer, float[2] extra) {
    shared = Add(x, x)
    hidden = Mul(x, x)
    answer = If(flip) <
        then_branch = flipped () => (float[2] a) { a = Neg(hidden) },
        else_branch = kept () => (float[2] b) { b = Identity(shared) }
    >
    own = Exp(shared)
    extra = Add(own, hidden)
}
"""


def test_a_switch_skips_only_what_its_output_alone_needs_and_is_on_unless_given():
    model = onnx.parser.parse_model(GRAPH)
    put_behind_switch(model.graph, "extra", "on")
    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in model.graph.node] == ["Add", "Mul", "If", "If"]

    session = onnxruntime.InferenceSession(model.SerializeToString())
    x = np.array([0.5, -1], np.float32)
    feed = {"x": x, "flip": np.array(True)}
    np.testing.assert_allclose(session.run(None, feed), [-x * x, np.exp(2 * x) + x * x], 1e-6)
    np.testing.assert_array_equal(
        session.run(None, feed | {"on": np.array(False)}), [-x * x, 0 * x]
    )


CASTS = """
<ir_version: 10, opset_import: ["" : 18]>
casts (float[2] x, int64[2] n) => (float[2] y, int64[2] m) {
    half = Constant<value = double {2.5}>()
    a = CastLike(half, x)
    b = CastLike(half, n)
    y = Add(x, a)
    m = Add(n, b)
}
"""


def test_casts_keep_their_types_and_no_longer_wait_for_an_input():
    model = onnx.parser.parse_model(CASTS)
    name_cast_types(model.graph)
    assert [list(node.input) for node in model.graph.node[1:3]] == [["half"]] * 2
    session = onnxruntime.InferenceSession(model.SerializeToString())
    y, m = session.run(None, {"x": np.float32([1, 2]), "n": np.int64([1, 2])})
    assert (y.tolist(), m.tolist()) == ([3.5, 4.5], [3, 4])
