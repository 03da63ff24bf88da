"""The other DICOM programs, as the command line names them."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Self

from retigrade.errors import RetigradeError

DEFAULT_TITLE = "RETIGRADE"

_DESTINATION = re.compile(r"(.*)@(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):([0-9]{1,5})", re.A)


@dataclass(frozen=True)
class Destination:
    title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = _DESTINATION.fullmatch(text)
        if not parts or not 1 <= int(parts[4]) <= 65535:
            raise RetigradeError(
                f"--send-to cannot be '{text}'. Give TITLE@HOST:PORT, as in PACS@10.0.0.5:104."
            )
        return cls(check_title(parts[1], "--send-to"), parts[2] or parts[3], int(parts[4]))

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.title}@{host}:{self.port}"


@dataclass(frozen=True)
class Sender:
    """Anybody can claim a title, so a sender is known by its address too."""

    title: str
    address: ipaddress.IPv4Address | ipaddress.IPv6Address

    @classmethod
    def parse(cls, text: str) -> Self:
        title, _, address = text.rpartition("@")
        try:
            return cls.at(check_title(title or text, "--allow-sender"), address.strip("[]"))
        except ValueError as error:
            raise RetigradeError(
                f"--allow-sender cannot be '{text}'. Give the sender's title and IP address, as in "
                "CAMERA@10.0.0.7."
            ) from error

    @classmethod
    def at(cls, title: str, address: str) -> Self:
        parsed = ipaddress.ip_address(address)
        return cls(title.strip(), getattr(parsed, "ipv4_mapped", None) or parsed)

    def __str__(self) -> str:
        return f"{self.title}@{self.address}"


def check_title(title: str, option: str) -> str:
    """An application entity's title, as PS3.5 allows it."""
    title = title.strip()
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title):
        raise RetigradeError(
            f"{option} cannot have the title '{title}'. A DICOM title is 1 to 16 ASCII characters, "
            "without a backslash."
        )
    return title
