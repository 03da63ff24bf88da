"""A JPEG's segments (ITU-T T.81, Annex B), and the stream without the quirks of some cameras.

A strict decoder stops at the first thing that is out of order, be it harmless or not. So the
harmless things are put in order, and whatever still stops the decoder is damage.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

START_OF_IMAGE = b"\xff\xd8"
_JFIF, _ICC, _ADOBE = 0xE0, 0xE2, 0xEE
SEQUENTIAL = (0xC0, 0xC1, 0xC9)
_FRAMES = (*SEQUENTIAL, 0xC2, 0xC3, 0xC5, 0xC6, 0xC7, 0xCA, 0xCB, 0xCD, 0xCE, 0xCF, 0xF7)
_SCAN, _END = 0xDA, 0xD9
_MARKER = re.compile(rb"\xff([\xc0-\xcf\xd9-\xfe])")  # not a restart, which lies within a scan
_RESTART = re.compile(rb"(\xff[\xd0-\xd7])")
# Coded data can end in zeros of its own. More of them would be zeros where the picture was lost.
_MOST_OWN_ZEROS = 3


@dataclass(frozen=True)
class Segment:
    marker: int
    body: bytes
    coded: bytes = b""  # the data that follows a scan's header

    def __bytes__(self) -> bytes:
        length = (len(self.body) + 2).to_bytes(2)
        return bytes([0xFF, self.marker]) + length + self.body + self.coded


def frame_header(jpeg: bytes) -> Segment:
    """Its marker tells the kind of JPEG, and its body the depth, size and components."""
    for segment in _segments(jpeg, until=_SCAN):
        if segment.marker in _FRAMES:
            return segment
    raise ValueError("the stream has no frame")


def tells_its_colours(jpeg: bytes) -> bool:
    """By a marker, or by subsampling, which only YCbCr has."""
    names = {(segment.marker, segment.body[:5]) for segment in _segments(jpeg, until=_SCAN)}
    is_subsampled = len(set(frame_header(jpeg).body[7::3])) > 1
    return is_subsampled or bool(names & {(_JFIF, b"JFIF\0"), (_ADOBE, b"Adobe")})


def marked_as_rgb(jpeg: bytes) -> bytes:
    """So that a decoder gives the samples as they are stored."""
    no_transform = Segment(_ADOBE, b"Adobe\0\x64" + bytes(5))
    return START_OF_IMAGE + bytes(no_transform) + jpeg.removeprefix(START_OF_IMAGE)


def _segments(jpeg: bytes, until: int) -> Iterator[Segment]:
    """Raises ValueError if the stream is cut short or broken."""
    position, in_header = len(START_OF_IMAGE), True
    while found := _MARKER.search(jpeg, position):
        marker, start = found[1][0], found.end()
        if not in_header and jpeg[position : start - 1].strip(b"\xff"):
            raise ValueError("a scan has lost its marker")  # in the header, stray bytes do no harm
        if marker in (until, _END):
            return
        if (length := int.from_bytes(jpeg[start : start + 2])) < 2:
            raise ValueError("a segment has lost its length")
        position, in_header = start + length, in_header and marker != _SCAN
        body, coded = jpeg[start + 2 : position], b""
        if marker == _SCAN and (following := _MARKER.search(jpeg, position)):
            coded, position = jpeg[position : following.start()], following.start()
        yield Segment(marker, body, coded)
    raise ValueError("the stream has no end")


def without_quirks(jpeg: bytes) -> Iterator[bytes]:
    """Streams of the same coded picture. If it is whole, a strict decoder reads one of them."""
    frame = frame_header(jpeg)
    segments = [_regular(segment, frame) for segment in _segments(jpeg, until=_END)]
    previous = jpeg
    for zeros in range(_MOST_OWN_ZEROS + 1):
        parts = (bytes(replace(each, coded=_unpadded(each.coded, zeros))) for each in segments)
        stream = START_OF_IMAGE + b"".join(parts) + bytes([0xFF, _END])
        if stream not in (previous, jpeg):
            yield stream
        previous = stream


def _regular(segment: Segment, frame: Segment) -> Segment:
    """With the values that a decoder assumes anyway, after a warning."""
    marker, body = segment.marker, segment.body
    if marker == _SCAN and frame.marker in SEQUENTIAL:  # every coefficient, at full precision
        body = body[:-3] + bytes([0, 63, 0])
    elif marker == _JFIF and body.startswith(b"JFIF\0"):  # the major version
        body = body[:5] + b"\1" + body[6:]
    elif marker == _ADOBE and body.startswith(b"Adobe") and any(body[11:12]):  # YCbCr, or YCCK
        body = body[:11] + (b"\2" if frame.body[5] == 4 else b"\1") + body[12:]
    elif marker == _ICC:  # a colour profile, which is not applied
        body = b""
    return replace(segment, body=body)


def _unpadded(coded: bytes, zeros: int) -> bytes:
    """With at most `zeros` at the end, and without those that precede every restart marker."""
    *parts, last = _RESTART.split(coded)
    intervals, restarts = parts[::2], parts[1::2]
    common = min(map(_padding, intervals), default=0)
    kept = [
        each[: len(each) - common] + mark for each, mark in zip(intervals, restarts, strict=True)
    ]
    last = last.rstrip(b"\xff")  # fill bytes, which may precede any marker
    return b"".join(kept) + last[: len(last) - max(0, _padding(last) - zeros)]


def _padding(coded: bytes) -> int:
    """How many zeros end it. The zero after 0xFF belongs to that byte."""
    data = coded.rstrip(b"\0")
    zeros = len(coded) - len(data)
    return zeros - 1 if zeros and data.endswith(b"\xff") else zeros
