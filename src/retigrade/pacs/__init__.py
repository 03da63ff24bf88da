"""DICOM over the network: receiving photographs, and storing reports."""

from retigrade.pacs.peers import DEFAULT_TITLE, Destination, Sender, check_title
from retigrade.pacs.receiving import receiving
from retigrade.pacs.sending import RefusedError, UnreachableError, connected

__all__ = [
    "DEFAULT_TITLE",
    "Destination",
    "RefusedError",
    "Sender",
    "UnreachableError",
    "check_title",
    "connected",
    "receiving",
]
