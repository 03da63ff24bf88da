"""Tell a lack of memory from damage. Each decoder has its own words for it, and some have none."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from retigrade.errors import UnreadablePhotoError
from retigrade.photos.limits import check_pixels

_WORDS = re.compile(
    r"MemoryError|bad_alloc|bad allocation|(insufficient|out of|not enough) memory"
    r"|memory allocation|(cannot|unable to|failed to) allocate|failed to map segment",
    re.IGNORECASE,
)
_BYTES_PER_PIXEL = 16  # OpenJPEG holds three samples of 32 bits beside the picture


def names_memory(message: str) -> bool:
    return _WORDS.search(message) is not None


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or names_memory(str(error))


@contextmanager
def decoding(width: int, height: int) -> Iterator[None]:
    """Turn a decoder's failure into MemoryError if there is no room for such a picture."""
    check_pixels(width, height)
    try:
        yield
    except UnreadablePhotoError:
        raise
    except Exception:
        np.empty(width * height * _BYTES_PER_PIXEL, np.uint8)  # reserved, and never touched
        raise
