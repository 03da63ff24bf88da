import pickle

import numpy as np
import onnxruntime
import pytest
from synthetic import DEMO, draw_retina, save

from retigrade import RetigradeError, load
from retigrade.grading import decide
from retigrade.grading.decisions import format_label
from retigrade.models import RETINOPATHY, Task, Thresholds


def test_decisions_worked_out_on_paper():
    probabilities = np.array(
        [[0.4, 0, 0.3, 0.2, 0.1], [0.3, 0.3, 0.4, 0, 0], [0, 0, 0.4, 0.3, 0.3], [0.9, 0, 0, 0, 0.1]]
    )
    decisions = decide(probabilities, RETINOPATHY, Thresholds())
    assert decisions.labels.tolist() == [2, 1, 3, 0]
    assert decisions.p_refer == pytest.approx([0.6, 0.4, 1, 0.1])
    assert decisions.refer.tolist() == [True, False, True, False]
    assert decisions.urgent.tolist() == [False, False, True, False]
    assert decide(probabilities, RETINOPATHY, Thresholds(refer=0.3)).refer.sum() == 3


def test_findings_worked_out_on_paper():
    names = ("ill", "amd", "rvo")
    task = Task(kind="multilabel", classes=names, names=names, overall="ill")
    probabilities = np.array([[0.2, 0.1, 0.3], [0.7, 0.1, 0.1], [0.3, 0.25, 0.1], [0.6, 0.3, 0.9]])
    decisions = decide(probabilities, task, Thresholds(findings={"amd": 0.2, "rvo": 0.4}))
    assert [format_label(row, task) for row in decisions.labels] == [
        "none",
        "none",
        "amd",
        "amd;rvo",
    ]
    assert decisions.p_refer.tolist() == [0.3, 0.7, 0.3, 0.9]
    assert decisions.refer.tolist() == [False, True, True, True]


def test_the_bundled_model_finds_a_healthy_eye_healthy(dr):
    (result,) = dr.grade(DEMO)
    assert (result.status, result.label, result.decision) == ("graded", 0, "no_refer")
    assert result.p_0 + result.p_1 + result.p_refer == pytest.approx(1)
    assert result.p_refer == pytest.approx(result.p_2 + result.p_3 + result.p_4)
    assert pickle.loads(pickle.dumps(result)) == result


def test_the_bundled_diseases_model_names_nothing_in_a_healthy_eye():
    (result,) = load("diseases").grade(DEMO)
    assert list(result.probabilities) == [
        *("dr", "glaucoma", "amd", "rvo", "cataract", "myopia", "hypertensive")
    ]
    assert (result.status, result.label) == ("graded", "none")
    assert max(result.probabilities.values()) <= result.p_refer


def test_files_arrays_and_stacks_give_one_answer(dr, demo, tmp_path):
    file = save(tmp_path / "a.png", demo, compress_level=1)
    photos = [str(file), tmp_path, demo, demo / 255, np.stack([demo, demo])]
    results = dr.grade(iter(photos))
    assert [result.path for result in results] == [str(file)] * 2 + [None] * 4
    assert len({result.p_refer for result in results}) == 1
    embeddings = dr.embed([file, demo, demo[:, ::-1]])
    assert embeddings.shape == (3, 192)
    assert (embeddings[0] == embeddings[1]).all()
    assert (embeddings[0] != embeddings[2]).any()


def test_a_bgr_array_is_refused(dr, demo):
    with pytest.raises(RetigradeError, match="BGR"):
        dr.grade(demo[..., ::-1])


@pytest.mark.parametrize("name", ["gone.jpg", "gone"])
def test_a_missing_file_has_a_row_but_no_embedding(dr, name):
    (result,) = dr.grade(name)
    assert (result.status, result.label, result.p_0) == ("unreadable", None, None)
    with pytest.raises(RetigradeError, match=name):
        dr.embed(name)


def test_an_array_that_is_filled_anew_for_each_photograph_is_graded_as_it_was(run):
    model = load(run, gate=False)
    photos = [draw_retina(seed, seed % 5) for seed in range(12)]

    def stream():
        frame = np.empty_like(photos[0])
        for photo in photos:
            frame[:] = photo
            yield frame

    assert model.grade(stream()) == [model.grade(photo)[0] for photo in photos]


def test_cuda_is_asked_for_first_where_it_is_installed(run, monkeypatch):
    asked, session = [], onnxruntime.InferenceSession

    def on_the_cpu(graph, options, providers):
        asked.extend(providers)
        return session(graph, options, providers[-1:])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", on_the_cpu)
    assert load(run, gate=False).grade(draw_retina())[0].status == "graded"
    assert asked == [("CUDAExecutionProvider", {"use_tf32": "0"}), ("CPUExecutionProvider", {})]
