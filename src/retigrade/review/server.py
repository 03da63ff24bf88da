"""The socket and the process."""

import socket
from contextlib import suppress

import uvicorn

from retigrade.errors import RetigradeError
from retigrade.grading import Grader
from retigrade.reporter import LogReporter, Reporter
from retigrade.review.app import create_app
from retigrade.review.settings import Settings


def serve(grader: Grader, settings: Settings, reporter: Reporter | None = None) -> None:
    """Answer until Ctrl-C, then finish the requests under way."""
    reporter = reporter or LogReporter()
    with listen(settings.host, settings.port) as listener:
        server = create_server(grader, settings)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        address = f"http://{host}:{listener.getsockname()[1]}/"
        with suppress(KeyboardInterrupt):  # uvicorn raises it again once it has shut down
            reporter.note(f"Serving {grader.folder.identity} at {address} until Ctrl-C.")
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


def create_server(grader: Grader, settings: Settings) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(grader, settings),
        access_log=False,  # a search's address holds a patient's id
        log_level="error",
        ws="none",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=1000,
        timeout_graceful_shutdown=30,
    )
    return uvicorn.Server(config)
