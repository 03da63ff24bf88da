"""How much a sender can make the listener hold. pynetdicom itself takes in any amount."""

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.pdu import P_DATA_TF

MAX_PDU = 1 << 20  # bytes; senders are told of it
_MAX_COMMAND = 1 << 16
_MAX_WAITING = 2  # messages; a sender must await each answer
_STALL = 60  # seconds
# The first byte of a fragment (PS3.8, E.2).
_COMMAND, _LAST = 1, 2


class Meter:
    """Counts one connection's bytes. An object past the limit is read to its end, but not kept."""

    def __init__(self, association: Association, most: int) -> None:
        self._association, self._most = association, most
        self._command = self._data = 0
        self._broken = False
        connection = association.dul.socket
        assert connection and connection.socket  # noqa: PT018
        connection.socket.settimeout(_STALL)
        receive = connection.recv

        def receive_within_limit(nr_bytes: int) -> bytearray:
            if nr_bytes > MAX_PDU or self._broken:
                raise ConnectionAbortedError("the sender does not keep to the protocol's limits")
            return receive(nr_bytes)

        connection.recv = receive_within_limit  # type: ignore[method-assign]
        association.bind(evt.EVT_PDU_RECV, self._count)

    def _count(self, event: evt.Event) -> None:
        if not isinstance(event.pdu, P_DATA_TF):
            return
        for item in event.pdu.presentation_data_value_items:
            fragment = item.presentation_data_value or b"\0"
            if fragment[0] & _COMMAND:
                self._command += len(fragment)
                self._broken |= self._command > _MAX_COMMAND
                self._broken |= self._association.dimse.msg_queue.qsize() > _MAX_WAITING
                if fragment[0] & _LAST:
                    self._command = 0
            else:
                # The fragment that crosses the limit is kept, so the object's own size tells.
                if self._data > self._most:
                    item.presentation_data_value = fragment[:1]
                self._data = 0 if fragment[0] & _LAST else self._data + len(fragment) - 1
