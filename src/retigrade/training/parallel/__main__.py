"""A follower that the first process of its node has started."""

import json
import os
import sys
import threading

from retigrade.errors import RetigradeError
from retigrade.training.parallel.jobs import follow
from retigrade.training.parallel.place import Place
from retigrade.training.parallel.team import assembled


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


threading.Thread(target=_end_with_parent, daemon=True).start()
place = Place(**json.loads(sys.argv[1]))
try:
    with assembled(place) as team:
        follow(team)
except RetigradeError as error:
    sys.exit(f"Error on device {place.device}: {error}")
