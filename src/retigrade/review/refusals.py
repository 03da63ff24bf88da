"""Requests that the station turns down, each with its HTTP status, and unforeseen failures."""

import logging
import traceback
from pathlib import Path

from retigrade.errors import RetigradeError

_log = logging.getLogger("retigrade")


class NotFoundError(RetigradeError):
    """No such visit or photograph, or its file is gone."""

    status = 404


class ConflictError(RetigradeError):
    """The request does not fit the record as it stands now."""

    status = 409


class WithheldError(RetigradeError):
    """The answer would give away what the model says of a blinded photograph."""

    status = 403


class ReferredError(RetigradeError):
    """The request would take a referral away, and does not say that this is meant."""

    status = 428


class LockedError(RetigradeError):
    """Too many wrong passwords were tried for a name."""

    status = 429


class UnavailableError(RetigradeError):
    """The record cannot be opened or written."""

    status = 503


def log_failure(error: BaseException) -> None:
    """Its kind and place only: the message may hold a file's name, and so a patient's."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    _log.error("Unexpected %s at %s", type(error).__name__, places)
