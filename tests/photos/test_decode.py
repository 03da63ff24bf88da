from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from synthetic import draw_retina, save

from retigrade.errors import RetigradeError, UnreadablePhotoError
from retigrade.photos import find_files, from_array, is_picture, limits, read_photo

PHOTO = draw_retina(1, 3, shape=(96, 144))
# The example photograph at 192 px less 16 rows at either end, stored on its side.
HEIC = Path(__file__).with_name("turned.heic")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("decode")


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "RGB", {}),
        ("alpha.png", "RGBA", {}),
        ("b.v2.tif", "RGB", {"compression": "tiff_lzw"}),
        ("A.JPG", "RGB", {"quality": 98, "subsampling": 0, "progressive": True}),
        ("cmyk.jpg", "CMYK", {"quality": 98}),
        ("cmyk.tif", "CMYK", {}),
        ("alpha.tif", "RGBA", {}),
        ("a.bmp", "RGB", {}),
        ("a.webp", "RGBA", {"lossless": True}),
        ("a.jp2", "RGB", {}),
        ("a.j2k", "RGB", {}),
        ("none", "RGB", {"format": "WEBP", "lossless": True}),
        ("眼底.jpg", "RGB", {"format": "PNG"}),
    ],
)
def test_formats_give_the_same_rgb(tmp_path, name, mode, options):
    Image.fromarray(PHOTO).convert(mode).save(tmp_path / name, **options)
    assert difference(read_photo(tmp_path / name), PHOTO) < 1.5  # JPEG rounds


@pytest.mark.parametrize(
    ("white", "suffix"),
    [(4095, "png"), (65535, "png"), (4095, "tif"), (65535, "tif"), (4095, "jp2")],
)
def test_deep_pictures_are_rescaled(tmp_path, white, suffix):
    file = tmp_path / f"deep.{suffix}"
    cv2.imwrite(file, np.rint(PHOTO[..., ::-1] / 255 * white).astype(np.uint16))
    assert difference(read_photo(file), PHOTO) <= (suffix == "jp2")  # which OpenCV compresses


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
@settings(max_examples=4)
@given(height=st.integers(1, 300), width=st.integers(1, 40))
def test_orientation_is_applied_as_pillow_does(folder, orientation, suffix, height, width):
    exif = Image.Exif()
    exif[0x0112] = orientation
    noise = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    file = save(folder / f"turned.{suffix}", noise, exif=exif)
    with file.open("rb") as stream, Image.open(stream) as picture:
        assert difference(read_photo(file), np.array(ImageOps.exif_transpose(picture))) < 0.5


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp", "jp2", "heic"])
@settings(max_examples=40)
@given(data=st.data())
def test_a_file_cut_anywhere_is_unreadable(folder, suffix, data):
    file = folder / f"cut.{suffix}"
    content = (HEIC if suffix == "heic" else save(file, PHOTO)).read_bytes()
    least = 5 if suffix == "png" else 1  # its last four bytes are the checksum of nothing
    lost = data.draw(st.integers(least, len(content)) | st.integers(least, 40))
    file.write_bytes(content[:-lost])
    with pytest.raises(UnreadablePhotoError):
        read_photo(file)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("kept", [0.5, 0.7, 0.9])
def test_an_interrupted_copy_of_full_length_is_unreadable(tmp_path, suffix, kept):
    content = (file := save(tmp_path / f"a.{suffix}", PHOTO)).read_bytes()
    file.write_bytes(content[: int(kept * len(content))].ljust(len(content), b"\0"))
    with pytest.raises(UnreadablePhotoError):
        read_photo(file)


def test_what_hides_behind_transparency_is_surround(tmp_path):
    outside = ~PHOTO.any(axis=2, keepdims=True)
    layers = np.dstack([np.where(outside, np.uint8([0, 200, 90]), PHOTO), ~outside * np.uint8(255)])
    assert difference(read_photo(save(tmp_path / "a.png", layers)), PHOTO) == 0


def test_a_large_jpeg_is_decoded_small_but_not_too_small(tmp_path):
    file = save(tmp_path / "large.jpg", draw_retina(shape=(800, 1200)))
    assert read_photo(file, shortest_side=200).shape == (200, 300, 3)
    assert read_photo(file, shortest_side=2000).shape == (800, 1200, 3)


@pytest.mark.parametrize("limit", ["MAX_PIXELS", "MAX_BYTES"])
def test_past_a_limit_a_file_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(UnreadablePhotoError, match="past the limit"):
        read_photo(save(tmp_path / "a.png", PHOTO))


@pytest.mark.parametrize(
    "array",
    [PHOTO / 255, PHOTO.astype(np.float32), PHOTO.astype(int), PHOTO.astype(np.uint16) * 257],
)
def test_arrays_are_converted(array):
    assert difference(from_array(array), PHOTO) == 0


@pytest.mark.parametrize(
    "array", [PHOTO[..., 0], PHOTO.transpose(2, 0, 1), PHOTO / 64 - 2, PHOTO * np.nan, PHOTO > 9]
)
def test_other_arrays_are_refused(array):
    with pytest.raises(RetigradeError, match="Pass RGB pixels"):
        from_array(array)


def test_files_are_found_as_typed_and_through_links(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "day" / "1.png", PHOTO)
    save(tmp_path / "elsewhere" / "2.png", PHOTO)
    (tmp_path / "day" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "day" / "loop").symlink_to(tmp_path / "day")
    (tmp_path / "day" / "self").symlink_to("self")
    save(tmp_path / "day" / ".retigrade" / "dropped.png", PHOTO)
    assert find_files("./day/") == ["./day/1.png", "./day/linked/2.png", "./day/self"]


@pytest.mark.parametrize("name", ["a.heic", "a.HEIF", "a.hif", "a"])
def test_a_phone_s_heif_is_read_upright_and_refused_if_its_copy_was_interrupted(
    tmp_path, demo, name
):
    content = HEIC.read_bytes()
    (file := tmp_path / name).write_bytes(content)
    expected = cv2.resize(demo, (192, 192), interpolation=cv2.INTER_AREA)[16:-16]
    assert difference(read_photo(file), expected) < 2
    file.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    assert is_picture(file)
    with pytest.raises(UnreadablePhotoError, match="damaged"):
        read_photo(file)


@pytest.mark.parametrize(
    ("name", "content", "format_name"),
    [
        ("a.gif", {}, "GIF"),
        ("a.ppm", {}, "Netpbm"),
        ("a.pcx", {}, "PCX"),
        ("a.jpg", {"format": "GIF"}, "GIF"),
        ("a.NEF", {"format": "TIFF"}, "camera raw"),
        ("a.tif", {"tiffinfo": {50706: b"\1\4\0\0"}}, "camera raw"),
        ("a", b"\0\0\0\x18ftypcrx \0\0\0\1", "camera raw"),
        ("a", b"\0\0\0\x1cftypmif1\0\0\0\0mif1avifmiaf", "AVIF"),
        ("a", b"\xff\x0a\xfa\x7f", "JPEG XL"),
        ("a.e2e", b"CMDb", "Heidelberg"),
    ],
)
def test_a_format_that_is_not_read_is_named_and_is_no_clutter(tmp_path, name, content, format_name):
    file = tmp_path / name
    if isinstance(content, bytes):
        file.write_bytes(content)
    else:
        save(file, PHOTO, **content)
    assert is_picture(file)
    with pytest.raises(UnreadablePhotoError, match=f"format, {format_name}"):
        read_photo(file)


@pytest.mark.parametrize("content", ["", "image,grade\n", "%PDF-1.7\n", "\ufeff[.ShellClassInfo]"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_other_files_are_clutter(tmp_path, content, encoding):
    (tmp_path / "notes").write_text(content, encoding)
    assert not is_picture(tmp_path / "notes")
