import logging

import pytest
from review.stations import TOKEN, items, patient, photograph, upload, visits

from retigrade import RetigradeError
from retigrade.grading import Pipeline
from retigrade.review import Settings

BEARER = {"Authorization": f"Bearer {TOKEN}"}


def test_other_hosts_and_origins_are_refused(serve):
    client = serve()
    own, port = str(client.base_url).rstrip("/"), client.base_url.port
    for headers in ({"Host": f"localhost:{port}"}, {"Host": f"[::1]:{port}"}, {"Origin": own}):
        assert client.get("/review/visits", headers=headers).status_code == 200
    for headers in (
        *({"Host": host} for host in ("other.test", "localhost.other.test", "a@localhost", "")),
        *({"Origin": origin} for origin in ("http://other.test", "null", "http://127.0.0.1:1")),
        *({"Sec-Fetch-Site": site} for site in ("cross-site", "same-site")),
    ):
        assert client.get("/review/visits", headers=headers).status_code == 403
        assert upload(client, "a.jpg", b"", headers=headers).status_code == 403
    page = client.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "options",
    [{"host": "0.0.0.0"}, {"host": ""}, {"allowed_hosts": ("clinic.test",)}, {"token": "short"}],
)
def test_any_host_but_loopback_needs_a_token(options):
    with pytest.raises(RetigradeError, match="RETIGRADE_TOKEN"):
        Settings(**options)


def test_only_the_pages_own_files_are_served_without_the_token(serve):
    client = serve(host="0.0.0.0", token=TOKEN, allowed_hosts=("clinic.test",))
    assert client.get("/page/main.js").status_code == 200
    for route in ("/v1/model", "/v1/labels", "/review/visits", "/review/photographs/1/picture"):
        assert client.get(route).status_code == 401
        assert client.get(route, headers={"Authorization": b"Bearer \xe9"}).status_code == 401
    assert upload(client, "a.jpg", b"").status_code == 401
    assert client.post("/review/session").status_code == 401
    for host, status in {"clinic.test": 200, "192.0.2.1:8000": 200, "other.test": 403}.items():
        assert client.get("/v1/model", headers=BEARER | {"Host": host}).status_code == status
    cookie = client.post("/review/session", headers=BEARER).headers["Set-Cookie"]
    assert TOKEN not in cookie
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert client.get("/v1/model").status_code == 200


def test_no_link_or_path_leaves_the_folder(serve, folder, tmp_path):
    private = photograph(tmp_path / "private", "P9_left.png", seed=9)
    (folder / "P8_left.png").symlink_to(private)
    (folder / "linked").symlink_to(private.parent)
    (folder / "loop").symlink_to(folder / "loop")
    patient(folder / "day", "P1")
    client = serve(interval=0.01)
    (visit,) = visits(client, 2)
    picture = f"/review/photographs/{items(client, visit)['left']['id']}/picture"
    assert client.get(picture).status_code == 200
    # The same bytes, now outside and behind a link.
    (folder / "day").rename(tmp_path / "day")
    (folder / "day").symlink_to(tmp_path / "day")
    assert client.get(picture).status_code == 404
    (notice,) = map(str, client.get("/review/notices").json())
    assert "P8_left.png: a link" in notice
    assert "P9" not in notice
    for route in ("/page/..%2Fschema.sql", "/page/%2e%2e", "/.retigrade/record.sqlite"):
        assert client.get(route).status_code == 404


def test_a_failure_is_logged_without_its_message(serve, caplog, monkeypatch):
    def fail(pipeline, file):
        raise ValueError(f"{file} went wrong")

    monkeypatch.setattr(Pipeline, "grade", fail)
    with caplog.at_level(logging.ERROR):
        answer = upload(serve(), "MRN4711.jpg", b"")
    assert answer.status_code == 500
    assert "ValueError" in caplog.text
    assert "MRN4711" not in caplog.text + answer.text
