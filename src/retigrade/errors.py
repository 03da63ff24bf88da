"""The errors that a user can mend. Each message names the file, row or option, and the remedy."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class RetigradeError(Exception):
    """Bad input of any kind. The command prints the message and exits with status 2."""


class UnreadablePhotoError(RetigradeError):
    """A file that does not decode to a whole picture."""


class NotFundusError(UnreadablePhotoError):
    """A sound file that is no fundus photograph, by its header or its outline."""


def listing(lines: Sequence[str], most: int = 20) -> str:
    """Indented lines for a message, with a count in place of a long tail."""
    shown = list(lines[:most])
    if len(lines) > most:
        shown.append(f"... and {len(lines) - most} more")
    return "".join(f"\n  {line}" for line in shown)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest spelling, or nothing."""
    matches = get_close_matches(word, list(known), n=1)
    return f" Did you mean '{matches[0]}'?" if matches else ""
