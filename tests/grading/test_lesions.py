"""A lesion model in the pipeline."""

import numpy as np
import pydicom
import pytest
from colour_lesions import DISC, FAR, FOVEA, NEAR, draw
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from synthetic import dicom_of, read_csv, save, write_csv

import retigrade
from retigrade.grading import Findings, Verdict, load_all
from retigrade.grading.anatomy import Anatomy
from retigrade.grading.model import result_of
from retigrade.grading.outlines import Signs
from retigrade.models import open_model
from retigrade.models.lesions import LESIONS

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@pytest.fixture(scope="module")
def grader(colours):
    return retigrade.load(colours, gate=False)


@settings(max_examples=10)
@given(
    width=st.sampled_from([500, 900, 3300]),
    orientation=st.integers(1, 8),
    left=st.floats(0, 0.2),
    top=st.floats(0, 0.15),
)
def test_positions_and_maps_are_those_of_the_photograph_as_shown(
    grader, tmp_path_factory, width, orientation, left, top
):
    folder, whole = tmp_path_factory.mktemp("turned"), draw(width, [FAR])
    size = np.array(whole.shape[1::-1])
    corner = (size * (left, top)).astype(int)
    picture, exif = Image.fromarray(whole[corner[1] :, corner[0] :]), Image.Exif()
    exif[274] = orientation
    stored = picture.transpose(TURNS[orientation]) if orientation in TURNS else picture
    stored.save(folder / "a.jpg", exif=exif, quality=95, subsampling=0)
    (row,) = retigrade.screen(folder / "a.jpg", grader, maps=folder / "maps").results
    assert (row.disc_x, row.disc_y) == pytest.approx(DISC * size - corner, abs=0.01 * width)
    assert (row.fovea_x, row.fovea_y) == pytest.approx(FOVEA * size - corner, abs=0.01 * width)
    assert (row.hard_exudates, row.oedema, row.eye_seen, row.field) == (1, 1, "right", "macula")
    levels = np.asarray(Image.open(folder / "maps" / "a.hard_exudates.png"))
    zoom = np.array(picture.size) / levels.shape[::-1]
    assert zoom[0] == pytest.approx(zoom[1], rel=0.005)
    centre = (np.argwhere(levels > 127).mean(axis=0)[::-1] + 0.5) * zoom
    assert centre == pytest.approx(FAR * size - corner, abs=0.003 * width)


def test_a_dicom_file_that_is_decoded_smaller_has_its_own_pixels(grader, tmp_path):
    photo = draw(3300)
    dataset = dicom_of(photo, SOPInstanceUID="1.2.3")
    jpeg = save(tmp_path / "a.jpg", photo).read_bytes()
    dataset.PixelData = pydicom.encaps.encapsulate([jpeg])
    dataset["PixelData"].VR, dataset.PhotometricInterpretation = "OB", "YBR_FULL_422"
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    (row,) = grader.grade(tmp_path / "a.dcm")
    assert row.disc_x == pytest.approx(DISC[0] * 3300, abs=33)


def test_a_small_picture_has_landmarks_but_no_counts(grader):
    (row,) = grader.grade(draw(280, [NEAR]))
    assert [row.signs[name] for name in (*LESIONS, "oedema", "p_oedema")] == [None] * 6
    assert row.eye_seen == "right"


def test_a_day_s_list_with_maps_is_kept_current_and_can_be_scored(colours, cli, tmp_path):
    photos, maps, listed = tmp_path / "photos", tmp_path / "photos" / "maps", tmp_path / "list.csv"
    save(photos / "near.png", draw(exudates=[NEAR, FAR]))
    save(photos / "none.png", draw())
    (photos / "torn.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    command = ("grade", photos, "--model", colours, "--no-gate", "--maps", maps, "-o", listed)
    cli(*command)
    near, none, torn = read_csv(listed)
    assert (near["decision"], near["oedema"], near["soft_exudates"]) == ("refer", "2", "")
    assert near["reason"].endswith(
        "2 hard exudates; hard exudates within a disc's diameter of the fovea"
    )
    assert (none["hard_exudates"], none["oedema"], torn["hard_exudates"]) == ("0", "0", "")
    assert near["model"].startswith(f"{open_model('dr').identity}+colours-")
    assert not (maps / "near.soft_exudates.png").exists()

    (maps / "none.hard_exudates.png").unlink()
    assert "1 files were graded already" in cli(*command).err
    assert read_csv(listed) == [near, none, torn]
    assert (maps / "none.hard_exudates.png").exists()

    labels = write_csv(photos / "labels.csv", [("image", "grade"), ("near", 2), ("none", 0)])
    assert cli("evaluate", labels, "--predictions", listed, "-o", tmp_path / "scores").status == 0
    (photos / "near.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    cli(*command)
    assert not list(maps.glob("near.*"))


def test_it_goes_with_the_grader_of_retinopathy(colours):
    diseases, dr = load_all(["diseases", colours, "dr"], gate=False)
    assert (diseases.lesions, dr.lesions.folder.path) == (None, colours)


HEALTHY, MODERATE = np.array([0.9, 0.1, 0, 0, 0]), np.array([0, 0, 1.0, 0, 0])
POOR = Verdict("ungradable", 0.2, "it is blurred")
NEAR_FOVEA = "1 hard exudate; hard exudates within a disc's diameter of the fovea"


@pytest.mark.parametrize(
    ("verdict", "chances", "macula", "p_oedema", "decision", "reason"),
    [
        (Verdict("graded"), HEALTHY, "seen", 0.1, "no_refer", None),
        (Verdict("graded"), HEALTHY, "unsure", None, "no_refer", None),
        (Verdict("graded"), HEALTHY, "out of view", None, "retake", "the macula is out of view"),
        (Verdict("graded"), HEALTHY, "in shadow", None, "retake", "the macula is in shadow"),
        (Verdict("graded"), HEALTHY, "in shadow", 0.6, "refer", NEAR_FOVEA),
        (Verdict("graded"), MODERATE, "out of view", None, "refer", "(dr); 1 hard exudate"),
        (POOR, HEALTHY, "seen", 0.6, "retake", "it is blurred"),
        (POOR, HEALTHY, "seen", 0.95, "refer", f"{NEAR_FOVEA}: disease shows, though it is"),
    ],
)
def test_the_policy_on_lesions(dr, verdict, chances, macula, p_oedema, decision, reason):
    risk = p_oedema and (2 if p_oedema >= 0.5 else 1)
    signs = Signs((0, 0, 1, 0), risk, p_oedema, Anatomy(None, None, "other", None, macula))
    row = result_of(None, Findings(verdict, chances, signs=signs), dr.folder.description, "dr")
    assert row.decision == decision
    assert reason in row.reason if reason else row.reason is None
    assert (row.label is None) == (verdict is POOR)
    assert row.hard_exudates == (None if (verdict, decision) == (POOR, "retake") else 1)
