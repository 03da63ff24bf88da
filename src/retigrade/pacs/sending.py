"""Storing reports in a PACS (C-STORE)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO

from pydicom import dcmread
from pydicom.uid import EncapsulatedPDFStorage, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from retigrade.errors import RetigradeError
from retigrade.pacs.peers import DEFAULT_TITLE, Destination

_TIMEOUT = 30  # seconds
_DUPLICATE = 0x0111  # some answer so for what they stored before its answer was lost


class UnreachableError(RetigradeError):
    """No report can be stored for now."""


class RefusedError(RetigradeError):
    """The PACS did not take this report, and may take the next."""


@contextmanager
def connected(pacs: Destination, own_title: str | None) -> Iterator[Callable[[bytes], None]]:
    """Yields a function that takes a DICOM file, and returns once the PACS has acknowledged it."""
    entity = AE(own_title or DEFAULT_TITLE)
    entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = _TIMEOUT
    syntaxes = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]
    entity.add_requested_context(EncapsulatedPDFStorage, list(syntaxes))
    try:
        association = entity.associate(pacs.host, pacs.port, ae_title=pacs.title)
    except (OSError, ValueError) as error:
        raise UnreachableError(f"{pacs} cannot be found: {error}. Check --send-to.") from error
    if association.is_rejected:
        raise UnreachableError(
            f"{pacs} rejects the connection. Check its title, and have {entity.ae_title} added to "
            "the senders that it knows."
        )
    if association.rejected_contexts:
        raise UnreachableError(f"{pacs} takes no Encapsulated PDF. Have that class allowed there.")
    if not association.is_established:
        raise UnreachableError(f"{pacs} does not answer. Check that it runs, and --send-to.")

    def store(content: bytes) -> None:
        if not association.is_established:
            raise UnreachableError(f"{pacs} closed the connection.")
        status = association.send_c_store(dcmread(BytesIO(content))).get("Status")
        if status is None:
            raise RefusedError(f"{pacs} gave no answer to it.")
        stored = code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING)
        if not stored and status != _DUPLICATE:
            raise RefusedError(f"{pacs} refused it with status {status:04X}. See that one's log.")

    try:
        yield store
    finally:
        association.release()
