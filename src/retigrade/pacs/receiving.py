"""The listener for a camera or PACS: C-ECHO, and C-STORE of photographs."""

import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from pydicom import Dataset, uid
from pynetdicom import AE, evt
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from retigrade.errors import RetigradeError, UnreadablePhotoError
from retigrade.pacs.limits import MAX_PDU, Meter
from retigrade.pacs.peers import DEFAULT_TITLE, Sender
from retigrade.photos.dicom import PHOTOGRAPH_CLASSES

# Where a sender leaves the choice, the first is taken, so that nothing is compressed with loss.
TRANSFER_SYNTAXES: list[str] = [
    *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian),
    *(uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000Lossless),
    uid.RLELossless,
    *(uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000),
]
# PS3.4, table B.2-1.
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000

_MAX_ASSOCIATIONS = 8  # each may hold one object in memory
_PERMANENT, _BY_USER, _UNKNOWN_CALLER = 1, 1, 3  # a rejection, in PS3.8, table 9-21


class Keeper(Protocol):
    def keep(self, file: Path) -> None:
        """Return once it is safely on disk. `UnreadablePhotoError` says that the file is bad."""

    def refused(self, name: str, reason: str) -> None: ...


@contextmanager
def receiving(
    keeper: Keeper, host: str, port: int, title: str | None, senders: Collection[Sender], most: int
) -> Iterator[int]:
    """Yields the port. With no `title` it answers to any, and with no `senders` to anybody."""
    entity = AE(title or DEFAULT_TITLE)
    entity.require_called_aet = title is not None
    entity.require_calling_aet = [sender.title for sender in senders]
    entity.maximum_associations, entity.maximum_pdu_size = _MAX_ASSOCIATIONS, MAX_PDU
    entity.network_timeout = 300  # a camera may keep its connection between two photographs
    entity.add_supported_context(Verification)
    for photograph in sorted(PHOTOGRAPH_CLASSES):
        entity.add_supported_context(photograph, TRANSFER_SYNTAXES)
    handlers: list[tuple[Any, Callable[..., Any], list[Any]]] = [
        (evt.EVT_CONN_OPEN, lambda event: Meter(event.assoc, most), []),
        (evt.EVT_REQUESTED, _check_sender, [senders]),
        (evt.EVT_C_STORE, _store, [keeper, most]),
    ]
    try:
        server = entity.start_server((host, port), block=False, evt_handlers=list(handlers))
    except (OSError, ValueError) as error:
        raise RetigradeError(
            f"Cannot listen for DICOM on {host}, port {port}: {error}. Choose another "
            "--dicom-port or --dicom-host."
        ) from error
    assert server
    try:
        yield server.server_address[1]
    finally:
        entity.shutdown()


def _check_sender(event: evt.Event, senders: Collection[Sender]) -> None:
    """pynetdicom checks the title alone."""
    peer = event.assoc.requestor
    title = getattr(peer.primitive, "calling_ae_title", "")
    if senders and Sender.at(title, peer.address) not in senders:
        event.assoc.acse.send_reject(_PERMANENT, _BY_USER, _UNKNOWN_CALLER)
        event.assoc.kill()


def _store(event: evt.Event, keeper: Keeper, most: int) -> int | Dataset:
    assert isinstance(event.request, C_STORE)
    instance = re.sub(r"[^0-9.]", "_", str(event.request.AffectedSOPInstanceUID))[:64].lstrip(".")
    name = f"{instance}.dcm"
    try:
        if len(event.encoded_dataset(include_meta=False)) > most:
            raise RetigradeError(f"Not added: it is past the limit of {most:,} bytes.")
        with tempfile.TemporaryDirectory(prefix="retigrade-") as folder:
            (file := Path(folder) / name).write_bytes(event.encoded_dataset())
            keeper.keep(file)
    except (OSError, RetigradeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        keeper.refused(name, f"Sent by {event.assoc.requestor.ae_title}. {reason}")
        answer = Dataset()
        is_bad = isinstance(error, UnreadablePhotoError)
        answer.Status = CANNOT_UNDERSTAND if is_bad else OUT_OF_RESOURCES
        answer.ErrorComment = re.sub(r"[^ -\[\]-~]", "?", reason)[:64]
        return answer
    return SUCCESS
