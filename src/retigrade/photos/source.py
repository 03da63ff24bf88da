"""A file's content, on disk or in memory. Every reader takes either."""

from io import BufferedReader, BytesIO
from pathlib import Path

Source = Path | bytes


def open_source(source: Source) -> BufferedReader:
    return source.open("rb") if isinstance(source, Path) else BufferedReader(BytesIO(source))


def read_head(source: Source, length: int) -> bytes:
    with open_source(source) as file:
        return file.read(length)
