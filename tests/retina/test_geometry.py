"""Properties of the ellipse's fit, and of the way between a photograph and its crop."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retigrade.retina import FieldOfView, Retina
from retigrade.retina.ellipse import fit_ellipse
from retigrade.retina.frame import Frame

RADII = st.tuples(st.floats(90, 150), st.floats(90, 150))
CUT = st.floats(0.7, 1)  # the share of the height that a camera keeps


@settings(max_examples=40)
@given(centre=st.tuples(st.floats(150, 900), st.floats(150, 900)), radii=RADII, cut=CUT, notch=CUT)
def test_an_ellipse_is_found_whatever_is_cut_from_it(centre, radii, cut, notch):
    angles = np.linspace(0, 2 * np.pi, 600, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles).clip(-cut, cut)])
    circle[40:70] *= notch
    found_centre, found_radii = fit_ellipse(centre + circle * radii)
    assert found_centre == pytest.approx(centre, abs=0.5)
    assert found_radii == pytest.approx(radii, abs=0.5)


@settings(max_examples=40)
@given(radii=RADII, cut=CUT, size=st.integers(64, 200), place=st.tuples(CUT, CUT))
def test_a_map_goes_back_to_where_the_frame_says(radii, cut, size, place):
    (rx, ry), (cx, cy) = radii, (170, 155)
    field = FieldOfView((cx, cy), radii, (cx - rx, cy - cut * ry, cx + rx, cy + cut * ry))
    retina = Retina(np.zeros((310, 400, 3), np.uint8), field)
    frame, pixel = Frame.of(retina, size), np.multiply(place, 200).astype(int)
    # Each cell of this map holds its own position, so any pixel tells where it came from.
    positions = ((np.indices((size, size))[::-1] + 0.5) / size).astype(np.float32)
    found = [retina.uncrop(axis, 400, 310)[pixel[1], pixel[0]] for axis in positions]
    expected = frame.to_crop((pixel + 0.5) / (400, 310))
    assert found == pytest.approx(expected, abs=0.1 / size)
    assert frame.to_photo(expected) * (400, 310) == pytest.approx(pixel + 0.5)
