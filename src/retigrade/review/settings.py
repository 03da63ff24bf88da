"""How a station is set up."""

import hashlib
import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from retigrade.errors import RetigradeError
from retigrade.pacs import Destination, Sender, check_title
from retigrade.photos.find import RECORD_FOLDER

DEFAULT_FOLDER = Path("retigrade-review")
# Each holds a decoded photograph, so this also bounds memory.
WORKERS = min(4, os.cpu_count() or 1)

_MIN_TOKEN = 16
_MAX_RECALL = 120
_RECALL = f"--recall takes whole months from 1 to {_MAX_RECALL}, as in 12, or by grade as in 24,12."


@dataclass(frozen=True, kw_only=True)
class Settings:
    path: Path | None = None  # the folder to watch
    record: Path | None = None
    roster: Path | None = None
    pattern: str | None = None
    letter: Path | None = None
    sample: float = 0.1  # the share of visits that are read blind
    second_reading: float | None = None  # the share of cleared visits that join the referrals
    recall: tuple[int, ...] = ()  # months until the next screening, by grade
    host: str = "127.0.0.1"
    port: int = 8000
    allowed_hosts: tuple[str, ...] = ()
    token: str | None = field(default=None, repr=False)
    dicom_port: int | None = None
    dicom_host: str = "127.0.0.1"
    ae_title: str | None = None
    allowed_senders: tuple[str, ...] = ()  # each TITLE@ADDRESS
    send_to: str | None = None  # TITLE@HOST:PORT
    max_upload: int = 100_000_000  # bytes
    max_queue: int = 24  # uploads that are being received, waiting or graded
    interval: float = 0.5  # seconds between looks at the folder

    def __post_init__(self) -> None:
        if self.path is not None and not self.path.is_dir():
            raise RetigradeError(f"{self.path} is not a folder. Name the folder of photographs.")
        if not 0 <= self.sample <= 1:
            raise RetigradeError("--sample is a share, from 0 to 1. For one in ten, give 0.1.")
        if self.second_reading is not None and not 0 <= self.second_reading <= 1:
            raise RetigradeError(
                "--second-reading is a share, from 0 to 1. For referrals alone, give 0."
            )
        if not all(1 <= months <= _MAX_RECALL for months in self.recall):
            raise RetigradeError(_RECALL)
        if self.path and self.path.resolve().is_relative_to(self.record_folder):
            raise RetigradeError(f"--record {self.record} holds {self.path}. Name another folder.")
        self._check_dicom()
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

    def _check_dicom(self) -> None:
        if self.ae_title is not None:
            check_title(self.ae_title, "--ae-title")
        if self.send_to is not None:
            Destination.parse(self.send_to)
        senders, is_exposed = self.senders, not is_loopback(self.dicom_host)
        if self.dicom_port is None and (senders or is_exposed):
            raise RetigradeError("--dicom-host and --allow-sender need a --dicom-port. Add one.")
        if is_exposed and not senders:
            raise RetigradeError(
                f"Other computers can reach the DICOM host '{self.dicom_host}', so it needs its "
                "senders. Name each, as in --allow-sender CAMERA@10.0.0.7."
            )
        if remote := [s for s in senders if not is_exposed and not s.address.is_loopback]:
            raise RetigradeError(
                f"{remote[0]} cannot reach {self.dicom_host}. Give this computer's address on the "
                "network as --dicom-host."
            )

    @property
    def keeps_record(self) -> bool:
        """False for a server that may only ever be asked to grade."""
        given = (self.path, self.record, self.roster, self.pattern, self.send_to)
        return any(given) or self.dicom_port is not None

    @property
    def senders(self) -> list[Sender]:
        return [Sender.parse(text) for text in self.allowed_senders]

    @property
    def pacs(self) -> Destination | None:
        return None if self.send_to is None else Destination.parse(self.send_to)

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


def parse_recall(text: str | None) -> tuple[int, ...]:
    try:
        return () if text is None else tuple(map(int, text.split(",")))
    except ValueError as error:
        raise RetigradeError(_RECALL) from error


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
