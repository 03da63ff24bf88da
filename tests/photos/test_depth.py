"""A deep picture gives the pixels of the same picture at 8 bits."""

import zlib

import cv2
import numpy as np
import pytest

from retigrade.photos import from_array, read_photo


@pytest.fixture(scope="module")
def light(demo):
    """From 0 to 1, in steps as fine as a sensor's."""
    return cv2.resize(np.float32(demo[::2, ::2] / 255), (240, 240), interpolation=cv2.INTER_AREA)


def quantised(light, white):
    return np.rint(light * white).astype(np.uint16)


def read_back(file, deep):
    cv2.imwrite(file, deep[..., ::-1])
    return read_photo(file)


MARKS = {
    "one level over": lambda deep: cv2.circle(deep, (120, 100), 0, (4096,) * 3),
    "a hot pixel": lambda deep: cv2.circle(deep, (120, 100), 0, (30000, 900, 400)),
    "a white label": lambda deep: cv2.rectangle(deep, (0, 0), (90, 40), (65535,) * 3, -1),
    "a grey label": lambda deep: cv2.rectangle(deep, (0, 0), (90, 40), (50000,) * 3, -1),
    "a yellow label": lambda deep: cv2.rectangle(deep, (0, 0), (90, 40), (65535, 65535, 0), -1),
    "a white frame": lambda deep: cv2.rectangle(deep, (0, 0), (239, 239), (65535,) * 3, 80),
}


@pytest.mark.parametrize("mark", MARKS)
@pytest.mark.parametrize(("white", "suffix"), [(1023, "png"), (4095, "png"), (4095, "tif")])
def test_a_bright_mark_does_not_darken_the_rest(tmp_path, light, mark, white, suffix):
    plain = quantised(light, white)
    marked = MARKS[mark](plain.copy())
    pixels = read_back(tmp_path / f"a.{suffix}", marked)
    assert np.abs(pixels - 255 * light)[marked == plain].max() < 0.7
    assert (pixels[marked > white] == 255).all()


@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize("exposure", [0.2, 0.05])
def test_a_dark_picture_stretched_from_8_bits_stays_dark(tmp_path, light, white, exposure):
    dark = np.rint(255 * exposure * light)
    assert (read_back(tmp_path / "a.png", quantised(dark / 255, white)) == dark).all()


@pytest.mark.parametrize(("bits", "shift"), [(12, 0), (12, 4), (16, 0)])
@pytest.mark.parametrize("exposure", [1, 0.2, 0.05])
def test_a_png_s_significant_bits_count_whether_scaled_or_not(
    tmp_path, light, bits, shift, exposure
):
    deep = quantised(exposure * light, 2**bits - 1) << shift
    png = cv2.imencode(".png", deep[..., ::-1])[1].tobytes()
    chunk = b"sBIT" + bytes([bits] * 3)
    stated = png[:33] + (3).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) + png[33:]
    (tmp_path / "a.png").write_bytes(stated)
    assert np.abs(read_photo(tmp_path / "a.png") - 255 * exposure * light).max() < 0.7


def test_floats_that_overshoot_in_one_pixel_are_still_from_0_to_1(light):
    overshot = light.copy()
    overshot[100, 120, 0] = 1.02
    assert np.abs(from_array(overshot) - 255 * overshot.clip(0, 1)).max() < 0.51
