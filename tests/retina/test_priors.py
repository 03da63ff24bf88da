import cmath
import math
from itertools import product

import cv2
import numpy as np
import pytest
from skimage.filters import frangi as reference_frangi
from synthetic import draw_retina

from retigrade.models import Preprocessing
from retigrade.retina import (
    Crop,
    crop_retina,
    frangi,
    network_priors,
    perturb_low_frequencies,
    soft_mask,
    vesselness,
)
from retigrade.retina.illumination import even_light

PREPROCESSING = Preprocessing(
    size=200, mean=(0, 0, 0), std=(1, 1, 1), even_light=False, mask_softness=0.02
)


@pytest.mark.parametrize("seed", range(3))
def test_equation_3(seed):
    hard = np.random.default_rng(seed).random((14, 17)) < 0.96
    background = np.argwhere(~np.pad(hard, 1)) - 1
    found = soft_mask(hard, 2.5)
    for point in product(range(14), range(17)):
        distance = min(math.dist(point, other) for other in background)
        expected = hard[point] * (1 - math.exp(-(distance**2) / (2 * 2.5**2)))
        assert found[point] == pytest.approx(expected, abs=1e-5)


def test_the_mask_drops_white_glare_and_keeps_a_yellow_exudate():
    photo = draw_retina(shape=(200, 200), radii=(100, 100))
    cv2.circle(photo, (60, 100), 8, (252, 250, 245), -1)
    cv2.circle(photo, (140, 100), 8, (255, 240, 130), -1)
    mask = network_priors(crop_retina(photo, 200), PREPROCESSING)[0]
    assert (mask[100, 60], mask[100, 140], mask[0, 0]) == pytest.approx((0, 1, 0), abs=1e-3)


def test_frangi_equals_scikit_image(demo):
    green = crop_retina(demo, 448).pixels[100:350, 100:350, 1] / 255
    sigmas, gamma = (2, 3.5), 0.02
    # scikit-image does not scale its Hessian by sigma^2, which comes to the same as this gamma.
    expected = np.max([reference_frangi(green, [s], gamma=gamma / s**2) for s in sigmas], axis=0)
    inner = np.s_[15:-15, 15:-15]
    found, expected = frangi(green, sigmas, gamma)[inner], expected[inner]
    assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 0.999
    assert np.abs(found - expected).mean() < 0.01 * expected.mean()


def test_vesselness_is_on_dark_green_lines_and_not_on_the_rim():
    photo = draw_retina(shape=(200, 200), radii=(100, 100))
    photo[photo.any(axis=2)] = (170, 85, 40)
    photo[40:160, 69:72, 1] = 55
    photo[40:160, 99:102, 0] = 110
    photo[40:160, 129:132, 1] = 115
    vessels = vesselness(crop_retina(photo, 200))
    assert vessels[100, 70] > 0.9
    assert vessels[100, [100, 130]].max() < 0.01
    assert vessels[:, :55].max() < 0.01


def test_vesselness_of_a_photograph_is_near_zero_on_the_rim_and_ignores_a_bright_spot(demo):
    crop = crop_retina(demo, 224)
    vessels = vesselness(crop)
    rim_and_outside = cv2.erode(crop.inside.astype(np.uint8), np.ones((5, 5))) == 0
    assert vessels[rim_and_outside].max() < 0.1
    assert (vessels.min(), vessels.max()) == (0, 1)
    spotted = Crop(cv2.circle(crop.pixels.copy(), (170, 112), 2, (255, 255, 255), -1), crop.inside)
    assert vesselness(spotted)[:, :120].mean() == pytest.approx(vessels[:, :120].mean(), rel=0.01)


def test_even_light_hardly_depends_on_exposure(demo):
    crop = crop_retina(demo, 224)
    bright, dim = even_light(crop), even_light(Crop(crop.pixels // 2, crop.inside))
    assert np.abs(bright - dim).mean() < 0.3 * np.abs(bright - 0.5).mean()


def test_equation_14_against_a_plain_fourier_sum():
    height, width, scale = 9, 12, 1.3
    image = np.random.default_rng(0).random((height, width, 1))
    expected = image[..., 0].astype(complex)
    points = list(product(range(height), range(width)))
    for u, v in product(range(-1, 2), range(-2, 3)):  # a fifth of each side
        wave = {
            (y, x): cmath.exp(2j * math.pi * (u * y / height + v * x / width)) for y, x in points
        }
        amplitude, phase = cmath.polar(sum(image[p][0] / wave[p] for p in points) / len(points))
        for point in points:
            expected[point] += cmath.rect((scale - 1) * amplitude, phase) * wave[point]
    found = perturb_low_frequencies(image, scale, 0, 0.2, np.random.default_rng(0))
    np.testing.assert_allclose(found[..., 0], expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_fourier_noise_leaves_phases_and_higher_frequencies_alone(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(20, 40, 2)
    image = rng.random((height, width, 3))
    before = np.fft.fft2(image, axes=(0, 1))
    after = np.fft.fft2(perturb_low_frequencies(image, 1, 0.02, 0.11, rng), axes=(0, 1))
    low = np.outer(*(np.abs(np.fft.fftfreq(n)) <= 0.11 for n in (height, width)))
    np.testing.assert_allclose(after[~low], before[~low], atol=1e-9)
    ratio = after[low] / before[low]
    np.testing.assert_allclose(ratio.imag, 0, atol=1e-9)
    assert ratio.real.min() == pytest.approx(0, abs=1e-9)  # clamped, never turned over
    assert (np.abs(ratio - 1) > 1e-6).all()
