import numpy as np
import pytest
from PIL import Image
from synthetic import save, write_csv

from retigrade.datasets import Labelling
from retigrade.datasets.marked import read_marked
from retigrade.datasets.masks import read_outline
from retigrade.errors import RetigradeError
from retigrade.reporter import LogReporter

SPOT = np.zeros((30, 40), bool)
SPOT[5:9, 20:26] = True


def make(folder, rows, masks=()):
    for name, *_ in rows[1:]:
        save(folder / "images" / name, np.zeros((30, 40, 3), np.uint8))
    for name in masks:
        save(folder / "masks" / name, SPOT)
    return write_csv(folder / "labels.csv", rows)


def read(*tables, masks=()):
    return read_marked(tables, masks, None, Labelling(), LogReporter())


def test_each_column_says_what_it_can_of_each_kind(tmp_path):
    rows = [
        ("image", "Retinopathy grade", "Risk of macular edema ", "Soft exudates"),
        ("a.png", "No DR", "", ""),
        ("b.png", "2.0", "0", "3"),
        ("c.png", "", "2", "no"),
        ("d.png", "U", "n/a", ""),
    ]
    photos = read(make(tmp_path, rows))
    assert [photo.has for photo in photos] == [
        (False, False, False, False),
        (None, None, False, True),
        (None, None, True, False),
        (None, None, None, None),
    ]
    assert [photo.diseased for photo in photos] == [False, True, False, False]


def test_a_missing_mask_means_no_lesion_only_where_the_photograph_was_marked(tmp_path):
    masks = ["MA/a.tif", "hard exudates/B_EX.png", "OD/a.png"]
    graded = make(tmp_path, [("image", "grade"), ("a.png", 2), ("b.png", 2), ("c.png", 2)], masks)
    assert [photo.has for photo in read(graded, masks=[tmp_path / "masks"])] == [
        (None, None, False, None),
        (False, None, None, None),
        (None, None, None, None),
    ]
    ungraded = make(tmp_path, [("image",), ("a.png",), ("b.png",), ("c.png",)])
    assert read(ungraded, masks=[tmp_path / "masks"])[2].has == (False, None, False, None)


def test_masks_never_go_to_another_camera_s_file_of_the_same_name(tmp_path):
    rows = [("image", "grade"), ("1.png", 2)]
    tables = make(tmp_path / "one", rows, ["EX/1.png"]), make(tmp_path / "other", rows)
    photos = read(*tables, masks=[tmp_path / "one" / "masks"])
    assert [any(photo.masks) for photo in photos] == [True, False]
    apart = (tmp_path / "one" / "masks").rename(tmp_path / "masks")
    with pytest.raises(RetigradeError, match="could be of"):
        read(*tables, masks=[apart])


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        (("oedema_risk",), ("3",), "not a risk of oedema"),
        (("grade",), ("R1",), "not a known label"),
        (("hard_exudates",), ("some",), "not a count"),
        (("disc_x", "disc_y"), ("12", ""), "not a position of the disc"),
        (("fovea_x", "fovea_y"), ("-1", "nan"), "not a position of the fovea"),
    ],
)
def test_a_bad_cell_is_named_with_its_row(tmp_path, header, cells, message):
    with pytest.raises(RetigradeError, match=f"row 2: .*{message}"):
        read(make(tmp_path, [("image", *header), ("a.png", *cells)]))


def test_masks_of_no_row_are_refused(tmp_path):
    table = make(tmp_path, [("image", "grade"), ("a.png", 2)], ["EX/a_mask.png"])
    with pytest.raises(RetigradeError, match=r"a_mask\.png"):
        read(table, masks=[tmp_path / "masks"])


def layers(*values):
    return np.dstack([np.broadcast_to(value, SPOT.shape) for value in values]).astype(np.uint8)


@pytest.mark.parametrize(
    "pixels",
    [
        SPOT,
        SPOT * np.uint8(1),
        SPOT * np.uint8(76),
        SPOT * np.uint16(65535),
        layers(255 * SPOT, 0, 0),
        layers(255 * SPOT, 0, 0, 255),
        layers(255, 255, 255, 255 * SPOT),
        layers(0, 0, 0, 255 * SPOT),
    ],
)
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_mask_reads_the_same_however_it_was_saved(tmp_path, pixels, suffix):
    assert (read_outline(save(tmp_path / f"a{suffix}", pixels), (400, 300)) == SPOT).all()


def test_a_mask_that_cannot_be_the_photograph_s_is_refused(tmp_path):
    file = save(tmp_path / "a.png", SPOT)
    with pytest.raises(RetigradeError, match="proportions"):
        read_outline(file, (300, 400))
    Image.fromarray(~SPOT).save(file)
    with pytest.raises(RetigradeError, match="white on black"):
        read_outline(file, (40, 30))
    file.write_bytes(file.read_bytes()[:40])
    with pytest.raises(RetigradeError, match="cannot be read"):
        read_outline(file, (40, 30))
