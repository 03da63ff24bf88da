import json
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from review.stations import PATIENCE, photograph, until, upload, visits
from synthetic import dicom_of, draw_retina, save

from retigrade.grading import Pipeline
from retigrade.review.api import Row


def test_eight_clients_get_the_commands_rows_and_nothing_is_kept(
    serve, cli, model, tmp_path, monkeypatch
):
    photos = tmp_path / "photos"
    for i in range(16):
        photograph(photos, f"{i}.{'png' if i % 2 else 'jpg'}", i % 5, i)
    tagged = dicom_of(draw_retina(), PatientID="007", ImageLaterality="L", StudyDate="20240229")
    tagged.save_as(photos / "IM1", enforce_file_format=True)
    save(photos / "black.png", np.zeros((64, 64, 3), np.uint8))
    (photos / "cut.jpg").write_bytes((photos / "0.jpg").read_bytes()[:900])
    for name, content in {"junk.jpg": b"junk", "empty.png": b"", "Thumbs.db": b"junk"}.items():
        (photos / name).write_bytes(content)
    cli("grade", photos, "--model", model, "--no-gate", "-o", tmp_path / "rows.json")
    rows = json.loads((tmp_path / "rows.json").read_text())
    assert {row["status"] for row in rows} == {"graded", "ungradable", "unreadable", "skipped"}

    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.chdir(scratch)
    client = serve(path=None, pattern=None)

    def send(row):
        return upload(client, row["path"], (photos / row["path"]).read_bytes()).json()

    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(send, rows * 2)) == rows * 2
    assert not list(scratch.iterdir())
    assert {key for key in rows[0] if not key[-1].isdigit()} == set(Row.model_fields)


def test_any_name_gets_its_row_and_no_file_elsewhere(serve, data_folder, tmp_path):
    client = serve()
    names = ("../../up.png", "..", "é" * 400 + ".png", "<b>眼.png", str(tmp_path / "b.png"))
    for seed, name in enumerate(names):
        content = photograph(tmp_path, "a.png", seed=seed).read_bytes()
        row = upload(client, name, content).json()
        assert (row["path"], row["status"]) == (name, "graded")
        assert upload(client, name, content, "/review/photographs").status_code == 200
    assert [file.name for file in tmp_path.rglob("*") if file.is_file()] == ["a.png"]
    assert len(visits(client)) == len(list(data_folder.glob("*/records/*/dropped/*/*"))) == 5


def test_several_models_answer_in_one_object(serve, grader, second, tmp_path):
    client, file = serve(grader, second), tmp_path / "IM1"
    dicom_of(draw_retina(), ImageLaterality="L").save_as(file, enforce_file_format=True)
    rows = [model.grade(file)[0].as_row() for model in (grader, second)]
    assert [row["decision"] for row in rows] == ["no_refer", "refer"]
    together = {"decision": "refer", "reason": "left eye: glaucoma (second)", "models": rows}
    assert upload(client, str(file), file.read_bytes()).json() == rows[0] | together
    assert upload(client, "Thumbs.db", b"junk").json()["decision"] is None
    described = client.get("/v1/model").json()
    assert described["model"] == grader.identity
    assert [each["model"] for each in described["models"]] == [grader.identity, second.identity]


def test_a_request_without_one_file_is_told_so(serve):
    client = serve()
    assert "'file'" in client.post("/v1/grade", files={"photo": ("a.jpg", b"")}).json()["detail"]
    assert client.post("/v1/grade", json={}).status_code == 422
    assert client.post("/v1/grade", files=[("file", ("a.jpg", b"1"))] * 2).status_code == 400
    broken = {"Content-Type": "multipart/form-data; boundary=x"}
    assert client.post("/v1/grade", content=b"junk", headers=broken).status_code == 400
    assert client.get("/v1/health").json()["queued"] == 0


def test_an_upload_is_limited_whether_or_not_it_declares_its_size(serve):
    client = serve(max_upload=1000)
    assert upload(client, "a.jpg", bytes(1000)).status_code == 200
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.jpg"\r\n\r\n'
    chunked = client.post(
        "/v1/grade",
        content=iter([head, *[bytes(50_000)] * 20]),
        headers={"Content-Type": "multipart/form-data; boundary=x"},
    )
    for refusal in (*(upload(client, "a.jpg", bytes(n)) for n in (1001, 5_000_000)), chunked):
        assert refusal.status_code == 413
        assert "1,000 bytes" in refusal.json()["detail"]
    assert client.post("/review/photographs/1/review", json="x" * 100_000).status_code == 413


def test_overload_is_refused_while_the_queue_stands_still(serve, tmp_path, monkeypatch):
    grade, go_on = Pipeline.grade, threading.Event()
    monkeypatch.setattr(Pipeline, "grade", lambda *given: go_on.wait(PATIENCE) and grade(*given))
    client, content = serve(max_queue=6), photograph(tmp_path, "a.png").read_bytes()
    with ThreadPoolExecutor(6) as clients:
        queued = [clients.submit(upload, client, "a.png", content) for _ in range(6)]
        until(lambda: client.get("/v1/health").json()["queued"] == 6)
        refusal = upload(client, "a.png", bytes(3_000_000), headers={"Connection": "close"})
        page = client.get("/review/visits")
        go_on.set()
    assert (refusal.status_code, refusal.headers["Retry-After"], page.status_code) == (
        503,
        "1",
        200,
    )
    assert [each.result().json()["status"] for each in queued] == ["graded"] * 6
    assert upload(client, "a.png", content).status_code == 200


def test_the_server_describes_itself_without_a_cdn(serve, grader):
    client = serve()
    schema = client.get("/openapi.json").json()
    assert set(schema["paths"]) == {
        f"/v1/{name}" for name in ("grade", "health", "model", "labels", "accesses")
    }
    body = schema["paths"]["/v1/grade"]["post"]["requestBody"]["content"]
    assert body["multipart/form-data"]["schema"]["required"] == ["file"]
    model = client.get("/v1/model").json()
    assert (model["model"], model["gate"]) == (grader.identity, None)
    assert set(model) == {"name", "model", "task", "thresholds", "gate", "lesions", "terms"}
    assert model["task"]["classes"][4] == "proliferative retinopathy"
    assert client.get("/v1/health").json()["status"] == "ok"
    assert client.get("/docs").status_code == 404


@pytest.mark.parametrize("content", [b"junk", b""])
def test_junk_is_not_added_to_the_worklist(serve, content):
    client = serve()
    refusal = upload(client, "a.jpg", content, "/review/photographs")
    assert (refusal.status_code, visits(client)) == (422, [])
    assert "export it" in refusal.json()["detail"]
