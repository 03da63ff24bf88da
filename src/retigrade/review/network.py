"""The station on a DICOM network: photographs in, and reports out."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.pacs import DEFAULT_TITLE, receiving
from retigrade.reporter import Reporter
from retigrade.review.dispatch import Dispatch
from retigrade.review.refusals import UnavailableError, log_failure
from retigrade.review.settings import WORKERS, Settings
from retigrade.review.station import Station


@contextmanager
def on_the_network(
    station: Callable[[], Station], settings: Settings, reporter: Reporter
) -> Iterator[list[str]]:
    """Runs what the settings ask for, and yields a line about each for the terminal."""
    lines = []
    with ExitStack() as running:
        if settings.dicom_port is not None:
            host, title, senders = settings.dicom_host, settings.ae_title, settings.senders
            listener = receiving(
                _Keeper(station()), host, settings.dicom_port, title, senders, settings.max_upload
            )
            port = running.enter_context(listener)
            only = f", from {', '.join(map(str, senders))}" if senders else ""
            lines.append(
                f"Receiving DICOM as {title or DEFAULT_TITLE} on {host}, port {port}{only}."
            )
        if pacs := settings.pacs:
            reports = station().reports
            dispatch = Dispatch(reports, pacs, settings.ae_title, settings.interval, reporter)
            station().watchers.append(dispatch.notices)
            dispatch.start()
            running.callback(dispatch.stop)
            lines.append(f"Sending each finished report to {pacs}.")
        yield lines


class _Keeper:
    def __init__(self, station: Station) -> None:
        self._station = station
        self._decoders = threading.Semaphore(WORKERS)

    def keep(self, file: Path) -> None:
        try:
            with self._decoders:
                self._station.receive(file)
        except (OSError, RetigradeError):
            raise
        except Exception as error:
            log_failure(error)
            raise UnavailableError("Not added: the server failed. Its log says where.") from error

    def refused(self, name: str, reason: str) -> None:
        with suppress(UnavailableError):  # as on a full disk; the sender still hears of it
            self._station.note_refusal(name, reason)
