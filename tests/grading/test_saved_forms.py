"""However a photograph is saved, the bundled models say much the same of it."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from synthetic import DEMO, SHARED, dicom_of, save

from retigrade import load
from retigrade.photos import read_photo

# A healthy eye, and a diseased one where IDRiD is at hand.
PHOTOS = [DEMO, SHARED / "idrid" / "images" / "test_IDRiD_009.jpg"]


def saved_forms(photo, folder):
    for name in ("a.JPG", "a.tif", "a.bmp", "a.webp", "a.jp2"):
        yield (
            save(folder / name, photo, quality=95)
            if name != "a.tif"
            else save(folder / name, photo)
        )
    Image.fromarray(photo).convert("CMYK").save(folder / "cmyk.jpg", quality=95)
    yield folder / "cmyk.jpg"
    cv2.imwrite(folder / "12 bits.png", photo[..., ::-1].astype(np.uint16) * 16)
    yield folder / "12 bits.png"
    exif = Image.Exif()
    exif[0x0112] = 6
    yield save(folder / "turned.jpg", np.rot90(photo), exif=exif, quality=95)
    dicom_of(photo).save_as(folder / "IM0001", enforce_file_format=True)
    yield folder / "IM0001"
    surround = photo.max(axis=2, keepdims=True) < 20
    for level in (128, 255):
        yield save(folder / f"{level}.bmp", np.where(surround, np.uint8(level), photo))
    yield save(folder / "framed.bmp", np.pad(photo, ((90, 60), (400, 300), (0, 0))))
    lettered = cv2.putText(photo.copy(), "00417 1970-01-31 OD", (9, 40), 0, 0.9, (255,) * 3, 2)
    yield save(folder / "lettered.bmp", lettered)


def numbers(result):
    return np.array([*result.probabilities.values(), result.p_refer])


@pytest.mark.parametrize("file", PHOTOS, ids=["healthy", "diseased"])
@pytest.mark.parametrize("model", ["dr", "diseases"])
def test_every_form_gives_the_clean_file_s_probabilities(tmp_path, model, file):
    if not file.exists():
        pytest.skip(f"needs {file}")
    photo = read_photo(file, shortest_side=700)
    clean, *others = load(model).grade([photo, *saved_forms(photo, tmp_path)])
    for other in others:
        name = Path(other.path).name
        assert other.status == "graded", name
        assert numbers(other) == pytest.approx(numbers(clean), abs=0.1), name
