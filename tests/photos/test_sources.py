"""Properties of reading a photograph from memory."""

from io import BytesIO

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from synthetic import dicom_of

from retigrade.errors import UnreadablePhotoError
from retigrade.photos import read_photo, read_tags, shown_size, snapshot

SHAPES = st.tuples(st.integers(2, 24), st.integers(2, 24))


def noise(shape):
    return np.random.default_rng(shape).integers(256, size=(*shape, 3), dtype=np.uint8)


def encoded(pixels, kind, **options):
    content = BytesIO()
    if kind == "DICOM":
        dicom_of(pixels).save_as(content, enforce_file_format=True)
    else:
        Image.fromarray(pixels).save(content, kind, lossless=True, **options)
    return content.getvalue()


@settings(max_examples=40)
@given(shape=SHAPES, kind=st.sampled_from(["PNG", "TIFF", "BMP", "WEBP", "DICOM"]))
def test_a_lossless_file_gives_back_its_pixels_and_size(shape, kind):
    content = encoded(noise(shape), kind)
    assert np.array_equal(read_photo(content), noise(shape))
    assert shown_size(content, noise(shape)) == shape[::-1]


@settings(max_examples=40)
@given(shape=SHAPES, kind=st.sampled_from(["PNG", "TIFF", "WEBP"]), orientation=st.integers(1, 8))
def test_a_decoded_pillow_image_is_turned_once_as_its_file_is(shape, kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = encoded(noise(shape), kind, exif=exif)
    with Image.open(BytesIO(content)) as picture:
        picture.load()
        assert np.array_equal(read_photo(snapshot(picture)), read_photo(content))


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=60)
@given(kind=st.sampled_from(["JPEG", "PNG", "BMP", "WEBP", "DICOM"]), share=st.floats(0, 0.95))
def test_bytes_that_are_cut_short_are_refused_and_their_tags_raise_nothing(kind, share):
    content = encoded(noise((16, 16)), kind)
    cut = content[: int(share * len(content))]
    read_tags(cut)
    with pytest.raises(UnreadablePhotoError):
        read_photo(cut)


@pytest.mark.parametrize("mode", ["RGBX", "RGBa", "YCbCr", "HSV", "LAB", "CMYK"])
def test_pillow_s_other_colour_modes_keep_their_colour(mode):
    picture = Image.new("RGBA" if mode == "RGBa" else "RGB", (4, 4), (170, 80, 40)).convert(mode)
    assert read_photo(snapshot(picture))[0, 0].tolist() == pytest.approx([170, 80, 40], abs=2)
