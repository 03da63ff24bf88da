"""Drawn retinas whose geometry and grade are known, and tables of them."""

import csv
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from pydicom import Dataset, uid

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "examples" / "retina.jpg"
SHARED = ROOT.parent / "shared" / "data"


def ellipse(shape, centre, radii):
    y, x = np.indices(shape) + 0.5
    return np.hypot((x - centre[0]) / radii[0], (y - centre[1]) / radii[1]) <= 1


def draw_retina(seed=0, grade=0, shape=(128, 128), centre=None, radii=None, surround=0):
    """An orange ellipse with dark vessels, and six yellow spots for each grade."""
    rng = np.random.default_rng(seed)
    centre = np.array(centre or (shape[1] / 2, shape[0] / 2))
    radii = np.array(radii or (0.46 * min(shape),) * 2)
    photo = np.full((*shape, 3), (170, 85, 40), np.uint8)

    def anywhere(reach):
        return tuple(int(v) for v in centre + radii * rng.uniform(-reach, reach, 2))

    stroke = max(1, round(radii.min() / 50))
    for _ in range(7):
        cv2.line(photo, anywhere(0.9), anywhere(0.9), (110, 40, 25), stroke, cv2.LINE_AA)
    for _ in range(6 * grade):
        cv2.circle(photo, anywhere(0.62), 3 * stroke, (240, 210, 70), -1, cv2.LINE_AA)
    photo[~ellipse(shape, centre, radii)] = surround
    return photo


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def dicom_of(pixels, **tags):
    dataset = Dataset()
    dataset.SOPClassUID = uid.OphthalmicPhotography8BitImageStorage
    dataset.set_pixel_data(np.ascontiguousarray(pixels), "RGB", 8 * pixels.itemsize)
    dataset.update(tags)
    return dataset


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def draw_clinic(folder, patients):
    """Two photographs for each patient, grades 0 to 4 in turn. Returns the label table."""
    rows = [("image", "grade", "Patient ID")]
    for i in range(2 * patients):
        grade = i // 2 % 5
        save(folder / "images" / f"photo{i}.png", draw_retina(i, grade))
        rows.append((f"photo{i}.png", grade, f"MRN-{i // 2:04d}"))
    return write_csv(folder / "clinic.csv", rows)
