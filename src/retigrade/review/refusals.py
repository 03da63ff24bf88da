"""Requests that the station turns down, and failures that it did not foresee."""

import logging
import traceback
from pathlib import Path

from retigrade.errors import RetigradeError

_log = logging.getLogger("retigrade")


class NotFoundError(RetigradeError):
    """No such visit or photograph, or its file is gone."""


class ConflictError(RetigradeError):
    """The request does not fit the record as it stands now."""


class WithheldError(RetigradeError):
    """The answer would give away what the model says of a blinded photograph."""


class UnavailableError(RetigradeError):
    """The record cannot be opened or written."""


def log_failure(error: BaseException) -> None:
    """Its kind and place only: the message may hold a file's name, and so a patient's."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    _log.error("Unexpected %s at %s", type(error).__name__, places)
