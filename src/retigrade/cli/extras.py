"""Commands import their extra only once they are called, so that the others work without it."""

from collections.abc import Iterator
from contextlib import contextmanager

from retigrade.errors import RetigradeError


@contextmanager
def importing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise RetigradeError(
            f"This command needs {error.name}, which comes with the extra retigrade[{extra}]. "
            f"In retigrade's folder, run: pip install '.[{extra}]'"
        ) from error
