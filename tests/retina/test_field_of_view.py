import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import draw_retina, ellipse

from retigrade.errors import NotFundusError
from retigrade.retina import (
    NoFieldOfViewError,
    crop_retina,
    find_field_of_view,
    find_retina,
    fingerprint,
)


def overlap(field, truth):
    y, x = np.indices(truth.shape) + 0.5
    found = field.contains(x, y)
    return (found & truth).sum() / (found | truth).sum()


@pytest.mark.parametrize("seed", range(40))
def test_any_ellipse_is_found_whole_or_cut_off_on_any_surround(seed):
    rng = np.random.default_rng(seed)
    height = int(rng.integers(200, 500))
    ry = height * rng.uniform(0.3, 0.65)
    radii = (ry * rng.uniform(0.65, 1.2), ry)
    shape = (height, int(radii[0] * rng.uniform(2.1, 3.5)))
    centre = tuple(np.array(shape[::-1]) * rng.uniform(0.48, 0.52, 2))
    photo = draw_retina(seed, 2, shape, centre, radii, surround=[0, 12, 128, 255][seed % 4])
    field = find_field_of_view(photo)
    assert overlap(field, ellipse(shape, centre, radii)) > 0.98
    assert field.radii == pytest.approx(radii, rel=0.02)


def test_a_shadow_on_the_rim_and_a_notch_do_not_move_the_ellipse():
    photo = draw_retina(shape=(300, 400), radii=(140, 140))
    cv2.circle(photo, (100, 60), 55, (0, 0, 0), -1)
    cv2.circle(photo, (302, 250), 10, (170, 85, 40), -1)
    assert overlap(find_field_of_view(photo), ellipse((300, 400), (200, 150), (140, 140))) > 0.98


def test_a_retina_that_fills_the_frame_is_kept():
    photo = draw_retina(shape=(200, 260), radii=(400, 400))
    assert overlap(find_field_of_view(photo), np.ones((200, 260), bool)) > 0.99


@pytest.mark.parametrize("cut", [0, 30])
def test_a_squashed_retina_is_round_again_and_keeps_its_orientation(cut):
    photo = draw_retina(shape=(300, 400), radii=(100, 140))
    cv2.ellipse(photo, (250, 80), (10, 14), 0, 0, 360, (0, 255, 0), -1)
    crop = crop_retina(photo[cut : 300 - cut], 200)
    y, x = np.nonzero(crop.pixels[..., 1] > 200)
    assert (x.mean(), y.mean()) == pytest.approx((150, 50), abs=2)
    assert np.ptp(x) == pytest.approx(np.ptp(y), abs=2)
    assert not crop.pixels[~crop.inside].any()


def test_frame_surround_and_text_do_not_reach_the_crop(demo):
    photo = cv2.resize(demo, (600, 600), interpolation=cv2.INTER_AREA)
    clean = crop_retina(photo, 224)
    framed = np.pad(photo, ((40, 90), (300, 200), (0, 0)))
    lettered = cv2.putText(framed.copy(), "DOE 1970", (10, 60), 0, 1.5, (255, 255, 255), 3)
    white = np.where(framed.max(axis=2, keepdims=True) < 20, np.uint8(255), framed)
    bordered = np.pad(photo, ((30, 30), (30, 30), (0, 0)), constant_values=255)
    for variant in (framed, lettered, white, bordered):
        crop = crop_retina(variant, 224)
        assert np.abs(crop.pixels.astype(int) - clean.pixels).mean() < 3


@pytest.mark.parametrize("colour", [(255, 255, 255), (255, 255, 0), (0, 255, 0)])
@pytest.mark.parametrize(("scale", "stroke", "row"), [(0.7, 2, 50), (1.2, 3, 110), (1, 2, 770)])
def test_text_that_runs_onto_the_retina_is_erased_and_a_lesion_is_not(
    demo, colour, scale, stroke, row
):
    photo = cv2.resize(demo, (800, 800), interpolation=cv2.INTER_AREA)
    cv2.circle(photo, (420, 300), 5, (255, 250, 170), -1)
    lettered = cv2.putText(
        photo.copy(), "ID 00417 1970-01-31 OD F", (8, row), 0, scale, colour, stroke
    )
    clean, crop = crop_retina(photo, 392), crop_retina(lettered, 392)
    written = cv2.resize(cv2.absdiff(photo, lettered), (392, 392), interpolation=cv2.INTER_AREA)
    assert (written[clean.inside] > 60).sum() > 50
    lesion = np.zeros((392, 392), bool)
    lesion[140:155, 198:213] = True  # its sharp rim differs if the crop moves by a pixel
    left = cv2.absdiff(crop.pixels, clean.pixels)[crop.inside & clean.inside & ~lesion]
    assert (left > 60).sum() < 5
    assert crop.pixels[lesion, 1].max() > 230


@settings(max_examples=25)
@given(
    radii=st.tuples(st.integers(90, 140), st.integers(90, 140)),
    margins=st.tuples(*[st.integers(4, 120)] * 4),
    mark=st.tuples(st.floats(-0.5, 0.5), st.floats(-0.5, 0.5)),
    surround=st.sampled_from([0, 128, 255]),
    size=st.integers(96, 300),
)
def test_a_mark_lies_in_the_crop_where_it_lies_in_the_ellipse(radii, margins, mark, surround, size):
    left, top, right, bottom = margins
    centre = (left + radii[0], top + radii[1])
    shape = (centre[1] + radii[1] + bottom, centre[0] + radii[0] + right)
    photo = draw_retina(0, 0, shape, centre, radii, surround)
    photo[ellipse(shape, np.add(centre, np.multiply(mark, radii)), (8, 8))] = (0, 255, 0)
    y, x = np.nonzero(crop_retina(photo, size).pixels[..., 1] > 170)
    found = (np.array([x.mean(), y.mean()]) + 0.5) / size
    assert found == pytest.approx((1 + np.array(mark)) / 2, abs=0.01)


@pytest.mark.parametrize("seed", range(12))
def test_a_mark_in_a_crop_goes_back_to_its_place_in_the_photograph(seed):
    rng = np.random.default_rng(seed)
    shape = (int(rng.integers(260, 400)), int(rng.integers(450, 700)))
    centre = np.array(shape[::-1]) * rng.uniform(0.47, 0.53, 2)
    photo = draw_retina(seed, 0, shape, tuple(centre), tuple(rng.uniform(130, 200, 2)))
    mark = (centre + rng.uniform(-70, 70, 2)).astype(int)
    cv2.circle(photo, mark.tolist(), 8, (0, 255, 0), -1)
    retina = find_retina(photo)
    green = (retina.crop(200).pixels[..., 1] > 170).astype(np.float32)
    back = retina.uncrop(green, 2 * shape[1], 2 * shape[0])
    y, x = np.nonzero(back > 0.5)
    assert (x.mean(), y.mean()) == pytest.approx(2 * mark + 0.5, abs=1)


@pytest.mark.parametrize(
    "photo",
    [
        np.zeros((200, 200, 3), np.uint8),
        np.random.default_rng(0).integers(0, 8, (200, 200, 3), np.uint8),
        draw_retina() // 20,
        np.full((200, 300, 3), 255, np.uint8),
        np.full((200, 300, 3), (170, 85, 40), np.uint8),
        np.full((1, 1, 3), 200, np.uint8),
        draw_retina(shape=(400, 400), radii=(12, 12)),
    ],
    ids=["black", "noise", "nearly black", "white", "orange", "one pixel", "a dot"],
)
def test_a_picture_of_nothing_has_no_field_of_view(photo):
    with pytest.raises(NoFieldOfViewError):
        find_field_of_view(photo)


@pytest.mark.parametrize("seed", range(30))
def test_any_picture_gives_a_crop_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    blotches = rng.integers(0, 256, (*rng.integers(1, 9, 2), 3), np.uint8)
    blotches *= rng.random((*blotches.shape[:2], 1)) < 0.6
    photo = cv2.resize(blotches, np.exp(rng.uniform(3, 7.5, 2)).astype(int), interpolation=seed % 2)
    try:
        crop = crop_retina(photo, 64)
    except (NoFieldOfViewError, NotFundusError):
        return
    assert crop.pixels.shape == (64, 64, 3)
    assert crop.inside.any()


def test_a_fingerprint_survives_saving_anew_but_tells_eyes_apart(demo):
    def bits_apart(photo):
        one, other = (int(fingerprint(crop_retina(p, 224)), 16) for p in (demo, photo))
        return (one ^ other).bit_count()

    small = cv2.resize(demo, (500, 400), interpolation=cv2.INTER_AREA)
    copy = cv2.imdecode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], 1)
    assert bits_apart(copy) <= 24  # what counts as a copy
    assert bits_apart(np.ascontiguousarray(demo[::-1, ::-1])) > 90
