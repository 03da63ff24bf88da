"""The graders' accounts and their sessions, in a database of their own beside the record."""

import hashlib
import math
import secrets
import sqlite3
import time
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from retigrade.errors import RetigradeError, suggestion
from retigrade.files import replacing
from retigrade.review.readings import reader_key
from retigrade.review.refusals import LockedError, UnavailableError

FORMAT_VERSION = 1
MAX_NAME, MIN_PASSWORD, MAX_PASSWORD = 200, 12, 1000  # characters

_ATTEMPTS, _LOCK = 5, 15 * 60  # so many wrong passwords for one name in so many seconds
_IDLE, _LIFETIME = 30 * 60, 12 * 3600  # of a session, in seconds
_SCHEMA = f"""
CREATE TABLE accounts (key TEXT PRIMARY KEY, name TEXT, hash TEXT, added TEXT);
CREATE TABLE sessions (digest TEXT PRIMARY KEY, key TEXT, started REAL, active REAL);
CREATE TABLE attempts (digest TEXT, at REAL);
PRAGMA user_version = {FORMAT_VERSION};
"""
_hasher = PasswordHasher()


@dataclass(frozen=True)
class Account:
    name: str
    added: str


class Accounts:
    """The command changes them while a server runs, so nothing is held in memory."""

    def __init__(self, folder: Path) -> None:
        self.file = folder / "accounts.sqlite"
        self.cookie = f"retigrade-{_digest(str(folder))[:8]}"  # ports share their cookies

    @property
    def in_use(self) -> bool:
        """Also once the last account is removed, which must not open the station to everyone."""
        return self.file.exists()

    def add(self, name: str, password: str, replace: bool = False) -> Account:
        """With `replace`, an account gets a new password, and its sessions and its lock end."""
        name = _normal(name).strip()
        if not (0 < len(name) <= MAX_NAME and name.isprintable()):
            raise RetigradeError(f"A name has 1 to {MAX_NAME} printable characters. Give another.")
        if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
            raise RetigradeError(
                f"A password has {MIN_PASSWORD} to {MAX_PASSWORD} characters. A few words will do."
            )
        if (account := self.find(name)) and not replace:
            raise RetigradeError(
                f"{account.name} has an account already. For a new password, add --replace."
            )
        account = account or Account(name, date.today().isoformat())
        hashed = _hasher.hash(_encoded(password))
        if not self.in_use:
            self._create()
        with self._database() as database:
            row = (_key(name), account.name, hashed, account.added)
            database.execute("REPLACE INTO accounts VALUES (?, ?, ?, ?)", row)
            database.execute("DELETE FROM sessions WHERE key = ?", (_key(name),))
            database.execute("DELETE FROM attempts WHERE digest = ?", (_digest(_key(name)),))
        return account

    def remove(self, name: str) -> None:
        if not self.find(name):
            hint = suggestion(name, (account.name for account in self.all()))
            raise RetigradeError(f"{self.file} has no account '{name}'.{hint}")
        with self._database() as database:
            database.execute("DELETE FROM accounts WHERE key = ?", (_key(name),))
            database.execute("DELETE FROM sessions WHERE key = ?", (_key(name),))

    def all(self) -> list[Account]:
        if not self.in_use:
            return []
        with self._database() as database:
            rows = database.execute("SELECT name, added FROM accounts ORDER BY key")
            return [Account(*row) for row in rows]

    def find(self, name: str) -> Account | None:
        return next((each for each in self.all() if _key(each.name) == _key(name)), None)

    def sign_in(self, name: str, password: str) -> str | None:
        """A new session's secret. An unknown name fares as a wrong password does."""
        key, now = _key(name), time.time()
        tried = _digest(key)  # people type their password into the wrong box
        with self._database() as database:
            database.execute("DELETE FROM attempts WHERE at < ?", (now - _LOCK,))
            query = "SELECT count(*), min(at) FROM attempts WHERE digest = ?"
            count, first = database.execute(query, (tried,)).fetchone()
            if count >= _ATTEMPTS:
                minutes = math.ceil((first + _LOCK - now) / 60)
                raise LockedError(f"Too many wrong passwords. Try again in {minutes} min.")
            database.execute("INSERT INTO attempts VALUES (?, ?)", (tried, now))
            known = database.execute("SELECT hash FROM accounts WHERE key = ?", (key,)).fetchone()
        try:
            _hasher.verify(known[0] if known else _nobodys_hash(), _encoded(password))
        except VerificationError:
            return None
        secret = secrets.token_urlsafe()
        with self._database() as database:
            database.execute("DELETE FROM attempts WHERE digest = ?", (tried,))
            database.execute("DELETE FROM sessions WHERE started < ?", (now - _LIFETIME,))
            row = (_digest(secret), key, now, now)
            database.execute("INSERT INTO sessions VALUES (?, ?, ?, ?)", row)
        return secret

    def signed_in(self, secret: str, idle: float = 0) -> str | None:
        """Whose session it is. `idle` is the seconds since they last touched the page."""
        now, digest = time.time(), _digest(secret)
        with self._database() as database:
            found = database.execute(
                "SELECT name, active FROM sessions JOIN accounts USING (key) "
                "WHERE digest = ? AND started > ? AND active > ?",
                (digest, now - _LIFETIME, now - _IDLE),
            ).fetchone()
            if found and now - idle > found[1] + 60:  # a write for each request would be slow
                query = "UPDATE sessions SET active = ? WHERE digest = ?"
                database.execute(query, (now - idle, digest))
        return found[0] if found else None

    def sign_out(self, secret: str) -> None:
        with self._database() as database:
            database.execute("DELETE FROM sessions WHERE digest = ?", (_digest(secret),))

    def _create(self) -> None:
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self.file) as draft:
            draft.touch(mode=0o600)
            with closing(sqlite3.connect(draft)) as database:
                database.executescript(_SCHEMA)

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        address = f"{self.file.absolute().as_uri()}?mode=rw"  # never made by a mere look
        try:
            with closing(sqlite3.connect(address, 30, uri=True)) as database, database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise UnavailableError(
                        f"{self.file} has format version {version}, and this retigrade reads up "
                        f"to {FORMAT_VERSION}. Upgrade retigrade."
                    )
                yield database
        except sqlite3.DatabaseError as error:
            raise UnavailableError(
                f"{self.file} cannot be used: {error}. Check its disk, or restore it from a backup."
            ) from error


@cache
def _nobodys_hash() -> str:
    return _hasher.hash(secrets.token_urlsafe())


def _normal(text: str) -> str:
    """Keyboards spell one accented letter in different ways."""
    return unicodedata.normalize("NFC", text)


def _encoded(text: str) -> bytes:
    return _normal(text).encode(errors="backslashreplace")


def _key(name: str) -> str:
    return reader_key(_encoded(name).decode().strip())


def _digest(text: str) -> str:
    return hashlib.sha256(_encoded(text)).hexdigest()
