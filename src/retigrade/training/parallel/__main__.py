"""A follower that the first process of its node has started."""

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from retigrade.errors import RetigradeError
from retigrade.training.parallel.jobs import follow
from retigrade.training.parallel.place import Place
from retigrade.training.parallel.team import assembled


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


@contextmanager
def _telling(place: Place) -> Iterator[None]:
    try:
        yield
    except RetigradeError as error:
        print(f"Error on device {place.device}: {error}", file=sys.stderr, flush=True)
        sys.exit(1)


threading.Thread(target=_end_with_parent, daemon=True).start()
place = Place(**json.loads(sys.argv[1]))
# The inner one speaks before the group closes, upon which the parent kills this process.
with _telling(place), assembled(place) as team, _telling(place):
    follow(team)
