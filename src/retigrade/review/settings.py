"""How a station is set up."""

import hashlib
import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from retigrade.errors import RetigradeError
from retigrade.photos.find import RECORD_FOLDER

DEFAULT_FOLDER = Path("retigrade-review")
# Each holds a decoded photograph, so this also bounds memory.
WORKERS = min(4, os.cpu_count() or 1)

_MIN_TOKEN = 16


@dataclass(frozen=True, kw_only=True)
class Settings:
    path: Path | None = None  # the folder to watch
    record: Path | None = None
    roster: Path | None = None
    pattern: str | None = None
    letter: Path | None = None
    sample: float = 0.1  # the share of visits that are read blind
    host: str = "127.0.0.1"
    port: int = 8000
    allowed_hosts: tuple[str, ...] = ()
    token: str | None = field(default=None, repr=False)
    max_upload: int = 100_000_000  # bytes
    max_queue: int = 24  # uploads that are being received, waiting or graded
    interval: float = 0.5  # seconds between looks at the folder

    def __post_init__(self) -> None:
        if self.path is not None and not self.path.is_dir():
            raise RetigradeError(f"{self.path} is not a folder. Name the folder of photographs.")
        if not 0 <= self.sample <= 1:
            raise RetigradeError("--sample is a share, from 0 to 1. For one in ten, give 0.1.")
        if self.path and self.path.resolve().is_relative_to(self.record_folder):
            raise RetigradeError(f"--record {self.record} holds {self.path}. Name another folder.")
        remedy = (
            f"Put at least {_MIN_TOKEN} random letters and digits in RETIGRADE_TOKEN, as from: "
            'python -c "import secrets; print(secrets.token_hex())"'
        )
        if self.token is None:
            if exposed := [h for h in (self.host, *self.allowed_hosts) if not is_loopback(h)]:
                raise RetigradeError(
                    f"Other computers can reach the host '{exposed[0]}', so it needs a token. "
                    + remedy
                )
        elif len(self.token) < _MIN_TOKEN or not all("!" <= each <= "~" for each in self.token):
            raise RetigradeError(f"The token is too short, or is not plain ASCII. {remedy}")

    @property
    def record_folder(self) -> Path:
        """Not in the served folder, which may be a share or be emptied by the camera."""
        if self.record or self.path is None:
            return (self.record or DEFAULT_FOLDER).resolve()
        served = self.path.resolve()
        digest = hashlib.sha256(os.fsencode(os.path.normcase(served))).hexdigest()[:12]
        name = re.sub(r"[^\w-]", "_", served.name)[:40]
        home = platformdirs.user_data_path("retigrade", appauthor=False)
        return (home / "records" / f"{name}-{digest}").resolve()

    @property
    def former_record_folder(self) -> Path | None:
        """Where a record may lie that has yet to be brought out of the served folder."""
        return self.path and self.path.resolve() / RECORD_FOLDER


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
