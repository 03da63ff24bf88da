"""A picture of several retinas is refused, and one retina never is."""

import cv2
import numpy as np
import pytest
from synthetic import draw_retina, ellipse, read_csv, save, write_csv

from retigrade import RetigradeError
from retigrade.datasets.checking import check
from retigrade.errors import NotFundusError
from retigrade.retina import find_field_of_view

# The page's height and width, and each retina's left, top and diameter.
LAYOUTS = {
    "side by side": ((340, 700), [(20, 20, 300), (380, 20, 300)]),
    "stacked": ((700, 340), [(20, 20, 300), (20, 380, 300)]),
    "touching": ((300, 600), [(0, 0, 300), (300, 0, 300)]),
    "overlapping": ((320, 580), [(10, 10, 300), (270, 10, 300)]),
    "unequal": ((320, 480), [(10, 10, 300), (310, 90, 150)]),
    "an inset": ((420, 560), [(10, 10, 400), (440, 10, 100)]),
    "four": ((600, 600), [(x, y, 300) for x in (0, 300) for y in (0, 300)]),
    "a page": ((1100, 800), [(x, y, 140) for x in (150, 500) for y in (200, 500)]),
}


@pytest.fixture(scope="module")
def photo(demo):
    return cv2.resize(demo, (400, 400), interpolation=cv2.INTER_AREA)


def montage(photo, shape, places, ground=0, tiles=False):
    page = np.full((*shape, 3), ground, np.uint8)
    for left, top, side in places:
        shown = ellipse((side, side), (side / 2,) * 2, (0.495 * side,) * 2) | tiles
        tile = cv2.resize(photo, (side, side), interpolation=cv2.INTER_AREA)
        page[top : top + side, left : left + side][shown] = tile[shown]
        photo = (0.8 * photo[:, ::-1]).astype(np.uint8)
    return page


def assert_refused(picture):
    with pytest.raises(NotFundusError, match="two retinas"):
        find_field_of_view(np.ascontiguousarray(picture))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("ground", "tiles"), [(0, False), (255, False), (255, True), ((190, 210, 240), True)]
)
def test_several_retinas_are_refused(photo, layout, ground, tiles):
    assert_refused(montage(photo, *LAYOUTS[layout], ground, tiles))


@pytest.mark.parametrize("join", [np.hstack, np.vstack])
def test_so_are_retinas_that_are_cut_off_grey_dark_or_drawn(photo, join):
    assert_refused(join([photo[35:-35]] * 2))
    assert_refused(join([np.pad(photo[80:-80, 80:-80], ((9, 9), (9, 9), (0, 0)))] * 2))
    assert_refused(join([photo, photo[..., [1, 1, 1]]]))
    assert_refused(join([photo, photo // 14]))
    assert_refused(join([draw_retina(0, 0), draw_retina(1, 3)]))


@pytest.mark.parametrize("blur", [0.1, 8])
@pytest.mark.parametrize(
    "ends", [((0, 200), (400, 200)), ((170, 0), (170, 400)), ((0, 0), (400, 400))]
)
def test_a_retina_that_a_shadow_divides_is_one(photo, ends, blur):
    light = cv2.GaussianBlur(cv2.line(np.ones((400, 400)), *ends, 0, 50), (0, 0), blur)
    find_field_of_view((photo * light[..., None]).astype(np.uint8))


def test_a_retina_that_is_warm_only_above_and_below_is_one(photo):
    pale = photo.copy()
    for x in (20, 380):
        haze = ellipse((400, 400), (x, 200), (110, 70))
        pale[haze] = photo[haze][:, [1, 1, 1]]
    assert find_field_of_view(pale).centre == pytest.approx((200, 200), abs=3)


@pytest.mark.parametrize("colour", [(255, 255, 255), (230, 120, 30), (40, 80, 200)])
def test_a_label_a_logo_and_a_notch_are_no_retina(photo, colour):
    framed = np.pad(photo, ((0, 0), (160, 0), (0, 0)))
    cv2.rectangle(framed, (5, 5), (150, 180), colour, -1)
    cv2.circle(framed, (70, 320), 45, colour, -1)
    cv2.circle(framed, (505, 55), 14, (170, 85, 40), -1)
    for text, place in (("ID 0417", (12, 55)), ("OD", (45, 330))):
        cv2.putText(framed, text, place, 0, 1, (0, 0, 0), 2)
    assert find_field_of_view(framed).centre == pytest.approx((360, 200), abs=3)


def test_grade_embed_and_check_give_the_reason(dr, photo, tmp_path):
    both = save(tmp_path / "both.png", np.hstack([photo, photo[:, ::-1]]))
    for result in dr.grade([both, np.hstack([photo, photo])]):
        assert (result.status, result.decision, result.label) == ("not_fundus", "retake", None)
        assert "two retinas" in result.reason
    with pytest.raises(RetigradeError, match=r"both\.png has no embedding.*two retinas"):
        dr.embed(both)

    rows = [("image", "grade"), ("both.png", 3)]
    rows += [(save(tmp_path / f"{i}.png", draw_retina(i, i % 5)).name, i % 5) for i in range(10)]
    findings = check(write_csv(tmp_path / "labels.csv", rows), tmp_path / "checked")
    assert len(findings.manifest) == 10
    problems = read_csv(tmp_path / "checked" / "problems.csv")
    (problem,) = (each for each in problems if "two retinas" in each["detail"])
    assert problem["severity"] == "error"
