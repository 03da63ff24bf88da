"""Quirks that leave a JPEG whole, and damage that looks like them."""

import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from synthetic import draw_retina

from retigrade.errors import UnreadablePhotoError
from retigrade.photos import read_photo

PHOTO = draw_retina(1, 3, shape=(96, 144))
END = b"\xff\xd9"


def encode(**options):
    Image.fromarray(PHOTO).save(stream := io.BytesIO(), "JPEG", quality=90, **options)
    return stream.getvalue()


def scan_start(jpeg):
    marker = jpeg.index(b"\xff\xda")
    return marker + 2 + int.from_bytes(jpeg[marker + 2 : marker + 4])


def with_segment(jpeg, marker, body):
    """In place of JFIF's."""
    return jpeg[:2] + bytes([255, marker]) + (len(body) + 2).to_bytes(2) + body + jpeg[20:]


QUIRKS = {
    "zeros in the scan header": lambda j: j[: scan_start(j) - 3] + bytes(3) + j[scan_start(j) :],
    "zeros before the end": lambda j: j[:-2] + bytes(16) + END,
    "a block of zeros before the end": lambda j: j[:-2] + bytes(4096) + END,
    "zeros before each restart": lambda j: re.sub(rb"(?=\xff[\xd0-\xd7])", bytes(12), j),
    "stray bytes in the header": lambda j: j.replace(b"\xff\xdb", b"\0abc\xff\xdb", 1),
    "an unknown version": lambda j: j.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "an unknown transform": lambda j: with_segment(j, 0xEE, b"Adobe\0\x64\0\0\0\0\7"),
    "malformed exif": lambda j: with_segment(j, 0xE1, b"Exif\0\0not a TIFF header"),
    "a malformed profile": lambda j: with_segment(j, 0xE2, b"ICC_PROFILE\0\3\1abc"),
    "a trailer": lambda j: j + b"\0\0maker's notes\xff\xd8",
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("jpeg") / "a.jpg"

    def read_bytes(jpeg):
        file.write_bytes(jpeg)
        return read_photo(file)

    return read_bytes


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"restart_marker_rows": 1}])
def test_a_quirk_changes_no_pixel(read, quirk, options):
    jpeg = encode(**options)
    assert (read(QUIRKS[quirk](jpeg)) == read(jpeg)).all()


def test_a_progressive_jpeg_may_be_padded_but_not_lose_a_scan(read):
    jpeg = encode(progressive=True)
    assert (read(QUIRKS["zeros before the end"](jpeg)) == read(jpeg)).all()
    last = jpeg.rindex(b"\xff\xda")
    with pytest.raises(UnreadablePhotoError, match="damaged"):
        read(jpeg[:last] + bytes(2) + jpeg[last + 2 :])


@settings(max_examples=150)
@given(
    quirk=st.sampled_from(list(QUIRKS)),
    optimize=st.booleans(),
    kept=st.floats(0, 0.95),
    tail=st.sampled_from([b"", END, bytes(20_000), bytes(20_000) + END]),
)
def test_no_quirk_hides_a_cut(read, quirk, optimize, kept, tail):
    jpeg = encode(optimize=optimize)
    length = scan_start(jpeg) + int(kept * (len(jpeg) - scan_start(jpeg)))
    with pytest.raises(UnreadablePhotoError, match="damaged"):
        read(QUIRKS[quirk](jpeg[:length] + tail))


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize("copies", [0, 2])
def test_no_quirk_hides_a_stretch_that_was_lost_or_repeated(read, quirk, copies):
    jpeg = encode()
    start = scan_start(jpeg) + 500
    damaged = jpeg[:start] + copies * jpeg[start : start + 512] + jpeg[start + 512 :]
    with pytest.raises(UnreadablePhotoError, match="damaged"):
        read(QUIRKS[quirk](damaged))


@pytest.mark.parametrize(
    ("frame", "name"), [(b"\xff\xc1\0\x11\x0c", "12 bits"), (b"\xff\xc3\0\x11\x08", "lossless")]
)
def test_a_kind_of_jpeg_that_is_not_read_is_named(read, frame, name):
    with pytest.raises(UnreadablePhotoError, match=name):
        read(encode().replace(b"\xff\xc0\0\x11\x08", frame))


def test_the_pixels_are_pillow_s(read):
    jpeg = QUIRKS["zeros in the scan header"](encode())
    assert (read(jpeg) == np.asarray(Image.open(io.BytesIO(jpeg)))).all()
