"""A loaded model, sent to another process."""

import pickle
import re
import shutil

import cloudpickle
import cv2
import pytest
from distributed import LocalCluster
from synthetic import ROOT, draw_retina, save

from retigrade import RetigradeError, load
from retigrade.grading import load_all, session


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_a_model_travels_without_its_folders(run, colours, tmp_path, pickler):
    sources = {"grader": run / "model", "lesions": colours}
    folders = [shutil.copytree(source, tmp_path / name) for name, source in sources.items()]
    (model,) = load_all(folders, gate=False)
    sent = pickler.dumps(model)
    for folder in folders:
        shutil.rmtree(folder)
    passed_on = pickle.loads(pickler.dumps(pickle.loads(sent)))
    assert passed_on.grade(draw_retina()) == model.grade(draw_retina())
    with pytest.raises(RetigradeError, match=r"model\.onnx has changed or gone"):
        pickler.dumps(model)


def test_a_bundled_graph_goes_by_name_and_must_be_the_same_there(dr, monkeypatch):
    sent = pickle.dumps(dr.runtime)
    assert len(sent) < 10_000
    session._from_package.cache_clear()
    monkeypatch.setattr(session, "sha256", lambda file: "of another release")
    with pytest.raises(RetigradeError, match="same version of retigrade"):
        pickle.loads(sent)


def test_the_documented_dask_example_gives_the_rows_of_one_process(demo, tmp_path):
    page = (ROOT / "docs/grading.md").read_text(encoding="utf-8")
    (code,) = (code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "Client" in code)
    exec(code, example := {})
    save(tmp_path / "a" / "eye.jpg", cv2.resize(demo, (400, 400), interpolation=cv2.INTER_AREA))
    (tmp_path / "b.jpg").write_bytes(b"damaged")
    (tmp_path / "notes.txt").write_text("no picture")
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        rows = example["grade_archive"](cluster.scheduler_address, tmp_path, batch_size=2)
    assert rows == [result.as_row() for result in load("dr").grade(tmp_path)]
    assert [row["status"] for row in rows] == ["graded", "unreadable", "skipped"]
