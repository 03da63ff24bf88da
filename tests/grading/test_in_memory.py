"""Bytes and Pillow images give the row that their file gives."""

from dataclasses import replace
from io import BytesIO, StringIO

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from synthetic import dicom_of, draw_retina, save

from retigrade import RetigradeError, load
from retigrade.photos import read_photo, snapshot

PHOTO = draw_retina(1, 3, shape=(96, 144))


@pytest.fixture(scope="module")
def model(run):
    return load(run, gate=False)


def row_of(model, file):
    return replace(model.grade(file)[0], path=None)


def loaded(file):
    with Image.open(file) as picture:
        picture.load()
    return picture


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
def test_every_form_gives_the_row_and_embedding_of_the_file(model, tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: orientation, ExifTags.Base.Make: "Topcon"})
    file = save(tmp_path / f"a{suffix}", PHOTO, exif=exif)
    content, expected = file.read_bytes(), row_of(model, file)
    assert (expected.status, expected.camera) == ("graded", "Topcon")
    forms = [content, bytearray(content), BytesIO(content), Image.open(BytesIO(content))]
    assert model.grade(forms) == [expected] * 4
    assert (model.embed([content, loaded(file)]) == model.embed(file)).all()


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGBA", ".png"), ("P", ".png"), ("LA", ".png"), ("1", ".png"), ("CMYK", ".tif")],
)
def test_a_decoded_image_of_any_mode_has_the_pixels_of_its_file(tmp_path, mode, suffix):
    picture = Image.fromarray(PHOTO).convert(mode)
    if mode.endswith("A"):
        picture.putalpha(Image.linear_gradient("L").resize(picture.size).point(lambda v: v // 99))
    picture.save(file := tmp_path / f"a{suffix}")
    assert np.array_equal(read_photo(snapshot(picture)), read_photo(file))


def test_twelve_bits_in_sixteen_are_not_lost(model, tmp_path):
    deep = PHOTO.astype(np.uint16) * 16
    cv2.imwrite(file := tmp_path / "a.png", deep[..., ::-1])
    with Image.open(file) as picture:
        assert model.grade([picture, file.read_bytes()]) == [row_of(model, file)] * 2
        assert np.array_equal(picture, loaded(file))  # its owner can still use it
    grey = save(tmp_path / "grey.png", deep[..., 0])
    assert np.array_equal(read_photo(snapshot(loaded(grey))), read_photo(grey))


def test_dicom_bytes_keep_their_tags(model, tmp_path):
    dataset = dicom_of(PHOTO, PatientID="007", ImageLaterality="L")
    dataset.save_as(file := tmp_path / "a.dcm", enforce_file_format=True)
    (result,) = model.grade(file.read_bytes())
    assert (result.patient, result.eye, result) == ("007", "left", row_of(model, file))


def test_an_image_counts_as_it_was_when_it_was_given(model, tmp_path):
    files = [save(tmp_path / f"{i}.png", draw_retina(i, i)) for i in range(4)]

    def stream():
        with Image.open(files[0]) as canvas:
            for file in files:
                canvas.paste(loaded(file))
                yield canvas

    assert model.grade(stream()) == [row_of(model, file) for file in files]


def test_bad_bytes_get_a_row_and_no_embedding(model, tmp_path):
    cut = save(tmp_path / "a.jpg", PHOTO).read_bytes()[:-200]
    results = model.grade([b"", b"no picture", cut, Image.open(BytesIO(cut))])
    assert {(result.status, result.decision) for result in results} == {("unreadable", "retake")}
    with pytest.raises(RetigradeError, match=r"index 1 has no embedding: .* cut short"):
        model.embed([PHOTO, cut])


def test_what_cannot_be_read_at_all_is_refused_with_a_remedy(model, tmp_path):
    with Image.open(save(tmp_path / "a.png", PHOTO)) as closed:
        pass
    for given, remedy in ((closed, "while it is open"), (StringIO("a"), '"rb"'), (7, "a path")):
        with pytest.raises(RetigradeError, match=remedy):
            model.grade(given)
