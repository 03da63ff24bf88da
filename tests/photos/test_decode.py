import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from synthetic import draw_retina, save

from retigrade.errors import RetigradeError, UnreadablePhotoError
from retigrade.photos import find_files, from_array, limits, read_photo

PHOTO = draw_retina(1, 3, shape=(96, 144))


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
def test_orientation_is_applied_as_pillow_does(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = save(tmp_path / f"turned.{suffix}", PHOTO, exif=exif)
    with file.open("rb") as stream, Image.open(stream) as picture:
        assert difference(read_photo(file), np.array(ImageOps.exif_transpose(picture))) < 0.5


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp", "jp2"])
def test_a_file_cut_anywhere_is_unreadable(tmp_path, suffix):
    file = save(tmp_path / f"cut.{suffix}", PHOTO)
    content = file.read_bytes()
    for length in (0, 3, *np.random.default_rng(0).integers(len(content) - 30, size=20)):
        file.write_bytes(content[:length])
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
