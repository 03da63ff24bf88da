"""The socket and the process."""

import gc
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

import uvicorn

from retigrade.errors import RetigradeError
from retigrade.grading import Grader
from retigrade.reporter import LogReporter, Reporter
from retigrade.review.app import StationOnDemand, create_app
from retigrade.review.moving import RECORD_FILE
from retigrade.review.network import on_the_network
from retigrade.review.settings import Settings


def serve(
    graders: Grader | Sequence[Grader], settings: Settings, reporter: Reporter | None = None
) -> None:
    """Answer until Ctrl-C, then finish the requests under way."""
    reporter = reporter or LogReporter()
    graders = [graders] if isinstance(graders, Grader) else graders
    with (
        suppress(KeyboardInterrupt),  # uvicorn raises it again once it has shut down
        listen(settings.host, settings.port) as listener,
        closing(StationOnDemand(graders, settings, reporter)) as station,
        on_the_network(station, settings, reporter) as about_dicom,
    ):
        server = make_server(graders, settings, station)
        # A request gives up the GIL a hundred times, and beside a busy intake it would wait 5 ms
        # each time to get it back. A full garbage collection holds it too, for as long as it takes.
        sys.setswitchinterval(0.0005)
        gc.freeze()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        address = f"http://{host}:{listener.getsockname()[1]}/"
        models = ", ".join(grader.identity for grader in graders)
        lines = [f"Serving {models} at {address} until Ctrl-C.", *_about_the_record(settings)]
        reporter.note("\n".join([*lines, *about_dicom, *station.notes]))
        server.run([listener])
    reporter.note("Stopped.")


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise RetigradeError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from error
    # Connections inherit it. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _about_the_record(settings: Settings) -> Iterator[str]:
    place, former = settings.record_folder, settings.former_record_folder
    yield f"The record is kept in {place}"
    if settings.path and place.is_relative_to(settings.path.resolve()):
        yield "That is in the served folder, so it is lost if that is emptied."
    if settings.record and former and former != place and (former / RECORD_FILE).exists():
        yield f"The record in {former} is not used, since --record names another."


def make_server(
    graders: Sequence[Grader], settings: Settings, station: StationOnDemand
) -> uvicorn.Server:
    """The caller closes the station, since uvicorn skips its own shutdown at a second Ctrl-C."""
    config = uvicorn.Config(
        create_app(graders, settings, station),
        access_log=False,  # a search's address holds a patient's id
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=1000,
        # Longer than clients keep a connection, or one closes just as a request sets out on it.
        timeout_keep_alive=330,
        timeout_graceful_shutdown=30,
    )
    return uvicorn.Server(config)
