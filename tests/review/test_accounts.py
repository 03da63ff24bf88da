import csv
import io
import sqlite3
import time
from contextlib import closing

import pytest
from review.stations import PASSWORD, TOKEN, items, patient, review, upload, visits

from retigrade import RetigradeError
from retigrade.review import Settings
from retigrade.review.accounts import Accounts

BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def accounts(folder):
    accounts = Accounts(Settings(path=folder).record_folder)
    accounts.add("Grader A", PASSWORD)
    return accounts


@pytest.fixture
def wait(monkeypatch):
    """Moves the accounts' clock on by so many minutes."""
    now = [time.time()]
    monkeypatch.setattr("retigrade.review.accounts.time", type("", (), {"time": lambda: now[0]}))
    return lambda minutes: now.insert(0, now[0] + 60 * minutes)


def sign_in(client, name="Grader A", password=PASSWORD):
    return client.post("/review/sign-in", json={"name": name, "password": password})


def test_the_command_adds_lists_and_removes(cli, folder, monkeypatch):
    def users(*arguments, password=PASSWORD):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{password}\n"))
        return cli("users", *arguments, folder)

    accounts = Accounts(Settings(path=folder).record_folder)
    assert "has no accounts" in users("list").err
    assert "12 to 1000 characters" in users("add", "A", password="short").err
    assert "printable" in users("add", "A\nB").err
    assert not accounts.in_use
    assert users("add", "[b]Müller").status == 0
    assert "add --replace" in users("add", "[b]MÜLLER").err
    assert "[b]Müller" in users("list").out
    secret = accounts.sign_in("[b]müller", PASSWORD)
    stored = accounts.file.read_bytes()
    assert b"$argon2id$" in stored
    assert not any(text.encode() in stored for text in (PASSWORD, secret))
    assert users("add", "--replace", "[b]Müller", password="other words, as many").status == 0
    assert accounts.signed_in(secret) is accounts.sign_in("[b]Müller", PASSWORD) is None
    assert "Did you mean" in users("remove", "[b]Muller").err
    assert "nobody can sign in" in users("remove", "[b]Müller").err
    assert accounts.in_use
    with closing(sqlite3.connect(accounts.file)) as database:
        database.execute("PRAGMA user_version = 2")
    assert "format version 2" in users("list").err


@pytest.mark.parametrize("name", ["Grader A", "nobody"])
def test_five_wrong_passwords_lock_a_name_for_a_quarter_of_an_hour(accounts, wait, name):
    assert [accounts.sign_in(name, "wrong") for _ in range(5)] == [None] * 5
    wait(14)
    with pytest.raises(RetigradeError, match="Try again in 1 min"):
        accounts.sign_in(name.upper(), PASSWORD)
    wait(2)
    assert bool(accounts.sign_in(name, PASSWORD)) == (name == "Grader A")


def test_a_session_ends_when_idle_and_after_twelve_hours(accounts, wait):
    busy, idle = (accounts.sign_in("Grader A", PASSWORD) for _ in range(2))
    for minutes in range(20, 740, 20):
        wait(20)
        assert bool(accounts.signed_in(busy)) == (minutes < 720)
        assert bool(accounts.signed_in(idle, idle=60 * minutes)) == (minutes < 30)


def test_reviews_and_accesses_carry_the_accounts_name(serve, accounts, folder):
    patient(folder, "=P1")
    client = serve()
    for route in ("/review/visits", "/review/photographs/1/picture", "/v1/labels", "/v1/accesses"):
        assert client.get(route).status_code == 401
    assert upload(client, "a.jpg", b"").status_code == 200  # it tells nothing of the record
    assert sign_in(client, password="wrong").status_code == 401
    assert sign_in(client, name=PASSWORD).status_code == 401
    cookie = sign_in(client, " grader a").headers["Set-Cookie"]
    assert ("HttpOnly" in cookie, "SameSite=strict" in cookie) == (True, True)
    (visit,) = visits(client, 2)
    for item in items(client, visit).values():
        graders = review(client, item, grader="Somebody Else").json()["graders"]
    assert graders == ["Grader A"]
    assert client.get("/review/visits", headers={"Retigrade-Grader": "B"}).status_code == 401
    for route in (f"/review/visits/{visit['id']}/letter", "/v1/labels"):
        assert client.get(route).status_code == 200
    rows = list(csv.DictReader(io.StringIO(client.get("/v1/accesses").content.decode("utf-8-sig"))))
    assert {(row["who"], row["means"]) for row in rows} == {("Grader A", "account")}
    assert [(row["what"], row["patient"]) for row in rows] == [
        *((what, "") for what in ("wrong password", "sign-in", "worklist")),
        *((what, "'=P1") for what in ("visit", "letter")),
        *((f"export of {what}", "") for what in ("reviews", "accesses")),
    ]
    with (
        closing(sqlite3.connect(accounts.file.with_name("record.sqlite"))) as record,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        record.execute("DELETE FROM accesses")
    kept = dict(client.cookies)
    assert client.delete("/review/session").status_code == 204
    client.cookies = kept
    assert client.get("/review/visits").status_code == 401


def test_with_accounts_the_token_serves_programs_and_not_the_page(serve, folder):
    client = serve(token=TOKEN)
    assert client.post("/review/session", headers=BEARER).status_code == 204
    assert client.get("/review/visits").status_code == 200
    (accounts := Accounts(Settings(path=folder).record_folder)).add("Grader A", PASSWORD)
    for route, status in {"/v1/labels": 200, "/v1/model": 200, "/review/visits": 401}.items():
        assert client.get(route).status_code == 401
        assert client.get(route, headers=BEARER).status_code == status
    sign_in(client)
    assert ",,token,export of reviews" in client.get("/v1/accesses").text
    accounts.remove("Grader A")
    assert client.get("/review/visits").status_code == 401
