"""The bundled lesion model: who brings it, and what it makes of the example photograph."""

import shutil

import cv2
import numpy as np
import pytest
from synthetic import save, write_csv

import retigrade
from retigrade.grading import load_all
from retigrade.grading.session import open_session
from retigrade.models import open_lesion_model, open_model
from retigrade.retina import crop_retina

# Read off the picture: the middle of the bright disc, and of the dark spot beside it.
DISC, FOVEA, DISC_RADIUS = (225, 640), (705, 705), 100


@pytest.fixture(scope="module")
def grader():
    return retigrade.load("dr", gate=False)


def test_a_healthy_left_eye_has_its_anatomy_and_no_lesion(grader, demo):
    left, right = grader.grade([demo, demo[:, ::-1]])
    assert (left.eye_seen, right.eye_seen, left.field) == ("left", "right", "macula")
    assert np.hypot(left.disc_x - DISC[0], left.disc_y - DISC[1]) < DISC_RADIUS / 2
    assert np.hypot(left.fovea_x - FOVEA[0], left.fovea_y - FOVEA[1]) < DISC_RADIUS / 2
    assert right.fovea_x == pytest.approx(demo.shape[1] - left.fovea_x, abs=5)
    assert (left.haemorrhages, left.hard_exudates, left.soft_exudates) == (0, 0, 0)
    assert (left.oedema, left.decision) == (0, "no_refer")


def test_an_eye_whose_macula_is_in_shadow_is_not_cleared(grader, demo):
    shade = cv2.circle(np.ones(demo.shape[:2]), FOVEA, 220, 0.08, -1)
    dark = demo * cv2.GaussianBlur(shade, (0, 0), 40)[..., None]
    (row,) = grader.grade(dark.astype(np.uint8))
    assert row.decision != "no_refer"
    assert row.oedema in (None, 2)


def test_one_eye_photographed_twice_does_not_clear_a_visit(grader, demo, tmp_path):
    turned = cv2.warpAffine(demo, cv2.getRotationMatrix2D((705, 705), 12, 1), demo.shape[1::-1])
    save(tmp_path / "a.jpg", demo)
    save(tmp_path / "b.jpg", turned)
    rows = [("image", "patient", "eye"), ("a.jpg", "P", "left"), ("b.jpg", "P", "right")]
    roster = write_csv(tmp_path / "day.csv", rows)
    photos = [tmp_path / "a.jpg", tmp_path / "b.jpg"]
    (visit,) = retigrade.screen(photos, grader, roster=roster, by="patient").rows
    assert visit["decision"] != "no_refer"
    assert "left eye" in visit["reason"]


def test_dr_and_what_was_made_from_it_bring_it_and_other_graders_do_not(tmp_path):
    def brought(model, **options):
        (loaded,) = load_all([model], gate=False, **options)
        return loaded.lesions and loaded.lesions.folder.identity

    def started_from(weights, name):
        folder = shutil.copytree(dr.path, tmp_path / name)
        provenance = dr.description.provenance.model_copy(update={"starting_weights": weights})
        described = dr.description.model_copy(update={"name": name, "provenance": provenance})
        (folder / "model.json").write_text(described.model_dump_json(), encoding="utf-8")
        return folder

    dr, bundled = open_model("dr"), open_lesion_model("lesions").identity
    child, stranger = started_from(dr.identity, "own"), started_from("random", "our-dr")
    assert [brought("dr"), brought(child)] == [bundled, bundled]
    assert [brought(stranger), brought("diseases"), brought("dr", lesions=False)] == [None] * 3


def test_its_8_bit_network_outlines_what_its_float_network_does(grader, demo):
    spotted = demo.copy()
    for x, y in np.random.default_rng(0).integers(450, 1000, (30, 2)).tolist():
        cv2.circle(spotted, (x, y), 4 + x % 9, (235, 200, 90) if y % 2 else (120, 30, 20), -1)
    crop = crop_retina(cv2.GaussianBlur(spotted, (0, 0), 2), grader.lesions.size)
    session = open_session(grader.lesions.folder.path / "model.onnx")
    exact = session.run(None, grader.lesions.inputs([crop]))[0][0] * crop.inside
    quick = grader.lesions.maps(crop)
    outlined = np.maximum(exact, quick) > 0.3
    assert outlined.sum() > 1000
    assert 0 < np.abs(quick - exact)[outlined].mean() < 0.05
