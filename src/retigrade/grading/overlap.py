"""Two photographs under way at once, so that one is decoded while the network runs on the other."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_WORKERS = 2  # ONNX Runtime spreads each over all cores; more would only take more memory


def overlapped(work: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """As `map`, in order, and never more than two items ahead of the caller."""
    under_way: deque[Future[Answer]] = deque()
    with ThreadPoolExecutor(_WORKERS) as pool:
        for item in items:
            under_way.append(pool.submit(work, item))
            if len(under_way) > _WORKERS:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
