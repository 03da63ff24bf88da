import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.measure import label
from synthetic import draw_retina

from retigrade.grading.anatomy import Anatomy, Landmarks, anatomy_of, landmarks_of
from retigrade.grading.outlines import Outline, find_outlines, signs_of
from retigrade.models.lesions import HARD_EXUDATES, Counting
from retigrade.retina import Crop, find_retina
from retigrade.retina.frame import Frame

COUNTING = Counting(lesions=(0.5, 0.5, 0.5, None), oedema=0.7)
WHOLE = Frame(np.zeros(2), np.ones(2))
CROP = find_retina(draw_retina()).crop(128)


def landmarks(disc=(0.9, 0.5), fovea=(0.5, 0.5), in_view=(1, 1), right=0.99):
    return Landmarks(np.array([disc, fovea]), np.ones(2), np.array(in_view), right)


def test_outlines_are_the_connected_regions_with_their_distance_in_discs():
    maps = np.zeros((4, 100, 100), np.float32)
    maps[0] = np.random.default_rng(0).random((100, 100)) * 0.33
    maps[HARD_EXUDATES, 49:51, 73:80] = 0.6
    maps[HARD_EXUDATES, 50, 79] = 0.9
    *specks, exudate = find_outlines(maps, landmarks())
    assert len(specks) == label(maps[0] >= 0.3, connectivity=2).max()
    assert (exudate.kind, exudate.strength, exudate.area) == (HARD_EXUDATES, pytest.approx(0.9), 14)
    assert exudate.to_fovea == pytest.approx(23.5 / 16, abs=0.01)
    assert find_outlines(maps, landmarks(in_view=(1, 0)))[-1].to_fovea == np.inf
    assert find_outlines(np.zeros((4, 8, 8), np.float32), None) == ()


@pytest.mark.parametrize(
    ("strength", "to_fovea", "macula", "risk"),
    [
        (0.4, 0.2, "seen", 0),
        (0.9, 1.1, "seen", 1),
        (0.6, 0.2, "seen", 1),
        (0.9, 1.0, "seen", 2),
        (0.9, 0.9, "in shadow", 2),
        (0.4, 0.2, "in shadow", None),
        (0.9, np.inf, "out of view", None),
    ],
)
def test_the_risk_of_oedema_follows_idrid_s_scale(strength, to_fovea, macula, risk):
    anatomy = Anatomy(None, None, "macula", None, macula)
    signs = signs_of([Outline(HARD_EXUDATES, strength, 9, to_fovea)], anatomy, COUNTING)
    assert signs.oedema == risk
    assert signs.counts == (0, 0, strength >= 0.5, None)
    assert signs.p_oedema is None if risk is None else (signs.p_oedema >= 0.5) == (risk == 2)


@pytest.mark.parametrize(
    ("found", "field", "eye", "macula"),
    [
        (landmarks(), "macula", "right", "seen"),
        (landmarks((0.5, 0.5), (0.87, 0.55), right=0.01), "disc", "left", "seen"),
        (landmarks(right=0.7), "macula", None, "seen"),
        (landmarks(right=0.01), "macula", None, "seen"),
        (landmarks((0.55, 0.1)), "macula", None, "seen"),
        (landmarks((0.15, 0.5), in_view=(1, 0.01)), "other", "right", "out of view"),
        (landmarks(in_view=(0, 0.3)), "other", None, "unsure"),
    ],
)
def test_the_field_and_side_follow_from_the_landmarks(found, field, eye, macula):
    anatomy = anatomy_of(found, CROP, WHOLE, (128, 128))
    assert (anatomy.field, anatomy.eye, anatomy.macula) == (field, eye, macula)
    assert (anatomy.fovea is None) == (macula != "seen")


@pytest.mark.parametrize(("light", "macula"), [(0.6, "seen"), (0.1, "in shadow")])
def test_a_macula_is_darker_by_nature_but_a_shadow_hides_it(light, macula):
    shade = cv2.circle(np.ones((128, 128)), (64, 64), 20, light, -1)[..., None]
    crop = Crop((CROP.pixels * shade).astype(np.uint8), CROP.inside)
    assert anatomy_of(landmarks(), crop, WHOLE, (128, 128)).macula == macula


def test_the_mirror_image_s_answer_is_turned_back():
    places = np.full((2, 2, 10, 10), -20.0)
    places[0, :, 3, 8] = places[1, :, 3, 1] = 0
    found = landmarks_of(places, np.zeros((2, 2)), np.array([3.0, -3.0]))
    assert found.points == pytest.approx(np.array([[0.85, 0.35]] * 2))
    assert found.right > 0.95


@settings(max_examples=25)
@given(
    width=st.integers(200, 500),
    squash=st.floats(0.75, 1.3),
    cut=st.integers(0, 40),
    size=st.sampled_from([96, 256]),
    place=st.tuples(st.floats(0.35, 0.65), st.floats(0.35, 0.65)),
)
def test_points_and_masks_land_where_the_crop_shows_them(width, squash, cut, size, place):
    height = round(width * squash)
    photo = draw_retina(shape=(height, width), radii=(0.45 * width, 0.45 * height))[cut:].copy()
    sides = np.array(photo.shape[1::-1])
    pixel = (place * sides).astype(int)
    mask = cv2.circle(np.zeros(photo.shape[:2], np.uint8), pixel.tolist(), 9, 255, -1)
    photo[mask > 0] = (170, 85, 255)
    retina = find_retina(photo)
    frame = Frame.of(retina, size)
    for weights in ((retina.crop(size).pixels[..., 2] - 45.0).clip(0), frame.crop_mask(mask, size)):
        centre = (np.indices(weights.shape)[::-1] * weights).sum(axis=(1, 2)) / weights.sum()
        assert frame.to_photo((centre + 0.5) / size) * sides == pytest.approx(pixel + 0.5, abs=0.7)
