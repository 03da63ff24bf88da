"""On IDRiD, where a copy lies beside the checkout."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from synthetic import ROOT, SHARED, read_csv, write_csv

import retigrade
from retigrade.models.lesions import LANDMARKS
from retigrade.photos import read_photo
from retigrade.retina import (
    crop_retina,
    find_copies,
    find_field_of_view,
    fingerprint,
    read_crop,
    read_retina,
)

IDRID = SHARED / "idrid"
pytestmark = pytest.mark.skipif(not IDRID.is_dir(), reason=f"needs {IDRID}")


def test_the_model_card_s_figures_come_from_the_bundled_weights(cli, tmp_path):
    marked = read_csv(SHARED / "splits" / "idrid-full.csv")
    grades = {row["image"]: int(row["grade"]) for row in marked if row["split"] == "test"}
    files = (IDRID / "images" / name for name in grades)
    assert cli("grade", *files, "--no-lesions", "-o", tmp_path / "rows.csv").status == 0
    rows = read_csv(tmp_path / "rows.csv")
    truth = np.array([grades[row["path"].rpartition("/")[2]] for row in rows])
    labels = [int(row["label"]) for row in rows]
    found = [
        cohen_kappa_score(truth, labels, weights="quadratic"),
        roc_auc_score(truth >= 2, [float(row["p_refer"]) for row in rows]),
    ]
    card = (ROOT / "docs" / "model-dr.md").read_text(encoding="utf-8")
    line = next(line for line in card.splitlines() if line.startswith("| IDRiD at 768 px"))
    stated = [float(cell.split()[0]) for cell in line.split("|")[4:6]]
    assert found == pytest.approx(stated, abs=0.005)


def test_the_diseases_model_finds_retinopathy_at_a_clinic_that_it_has_not_seen():
    rows = read_csv(IDRID / "labels.csv")[::4]
    model = retigrade.load("diseases", gate=False)
    results = model.grade(IDRID / "images" / row["image"] for row in rows)
    ill = [row["grade"] != "0" for row in rows]
    for column in ("p_dr", "p_refer"):
        assert roc_auc_score(ill, [getattr(result, column) for result in results]) > 0.85


def test_the_lesion_model_finds_the_landmarks_and_oedema_that_idrid_s_graders_marked():
    marked = {row["image"]: row for row in read_csv(SHARED / "splits" / "idrid-full.csv")}
    files = _large_and_small()[0]
    risks = []
    for file, found in zip(files, retigrade.load("dr").grade(files), strict=True):
        row = marked[file.name]
        assert row["split"] == "test"
        disc, fovea = (np.array([int(row[f"{p}_x"]), int(row[f"{p}_y"])]) for p in LANDMARKS)
        radius = np.linalg.norm(disc - fovea) / 5
        assert np.linalg.norm(disc - (found.disc_x, found.disc_y)) < radius, file.name
        assert np.linalg.norm(fovea - (found.fovea_x, found.fovea_y)) < radius, file.name
        assert found.eye_seen == ("right" if disc[0] > fovea[0] else "left"), file.name
        risks.append((int(row["oedema_risk"]), found.oedema))
    assert {risk for true, risk in risks if true == 2} == {2}
    assert np.mean([(true == 2) == (risk == 2) for true, risk in risks]) >= 0.8


def test_the_lesion_model_is_scored_on_no_photograph_that_it_learnt_from(cli, tmp_path):
    """The first 54 are IDRiD's training set. These copies are a fifth of their size."""
    marked, names = SHARED / "idrid-lesions", [f"IDRiD_{i}.jpg" for i in (10, 20, *range(55, 63))]
    labels = write_csv(tmp_path / "labels.csv", [("image",), *zip(names)])
    folders = ("--images", marked / "images", "--masks", marked / "masks")
    assert cli("evaluate", labels, *folders, "-o", tmp_path).status == 0
    scored = [row["path"][-12:] for row in read_csv(tmp_path / "lesion_findings.csv")]
    assert scored == names[2:]
    figures = {row["name"]: row["value"] for row in read_csv(tmp_path / "lesion_metrics.csv")}
    assert float(figures["aupr_hard_exudates"]) > 0.6


def test_the_field_of_view_is_the_camera_s_circle_cut_at_top_and_bottom():
    for file in sorted((IDRID / "images").iterdir())[::10]:
        photo = read_photo(file)
        field = find_field_of_view(photo)
        lit = (photo[len(photo) // 2].max(axis=1) > 20).sum()
        assert field.radii == pytest.approx((lit / 2, lit / 2), rel=0.03), file.name
        assert field.box[1::2] == pytest.approx((0, len(photo)), abs=3), file.name


def _large_and_small():
    large = sorted((IDRID / "full-size").iterdir())
    return large, [IDRID / "images" / file.name for file in large]


def test_a_12_megapixel_file_and_its_small_copy_give_one_crop_and_count_as_copies():
    large, small = ([read_crop(file, 224) for file in files] for files in _large_and_small())
    for a, b in zip(large, small, strict=True):
        assert np.abs(a.pixels.astype(int) - b.pixels).mean() < 2
    found = find_copies(list(map(fingerprint, large)), list(map(fingerprint, small)))
    assert [copies.tolist() for copies in found] == [[i] for i in range(len(large))]


@pytest.mark.parametrize("size", [224, 504])
def test_a_reduced_decode_gives_the_crop_of_a_full_one(size):
    for file in _large_and_small()[0][:3]:
        retina, whole = read_retina(file, size), read_photo(file)
        assert retina.photo.size < whole.size / 6
        difference = retina.crop(size).pixels.astype(int) - crop_retina(whole, size).pixels
        assert np.abs(difference).mean() < 1


def test_a_12_megapixel_file_and_its_small_copy_are_graded_alike():
    model = retigrade.load("dr")
    large, small = ([r.p_refer for r in model.grade(files)] for files in _large_and_small())
    assert large == pytest.approx(small, abs=0.15)
