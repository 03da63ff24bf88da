"""`onnx_inputs` against what is really fed, and against the steps in docs/formats.md."""

import cv2
import numpy as np
import onnxruntime
import pytest
from scipy import ndimage
from synthetic import DEMO, draw_retina, save

from retigrade import RetigradeError, load, onnx_inputs
from retigrade.grading import load_all
from retigrade.retina import read_crop


def test_they_are_what_grade_feeds_and_ask_for_no_evidence(run, colours, tmp_path, monkeypatch):
    fed, real = [], onnxruntime.InferenceSession.run

    def recording(session, names, feed):
        fed.append(feed)
        assert "evidence" not in (names or ())
        return real(session, names, feed)

    large = cv2.resize(draw_retina(), (2100, 2100))  # so that it is decoded at a reduced scale
    file, model = save(tmp_path / "a.jpg", large), load_all([run, colours], gate=False)[0]
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", recording)
    model.grade(file)
    for given, expected in ((model, fed[0]), (run, fed[0]), (colours, fed[-1])):
        np.testing.assert_equal(onnx_inputs(given, file), expected)
    assert not fed[0]["explain"]
    with pytest.raises(RetigradeError, match="No photograph"):
        onnx_inputs(model, [])


def soft(area, sigma):
    distance = ndimage.distance_transform_edt(np.pad(area, 1))[1:-1, 1:-1]
    return 1 - np.exp(-(distance**2) / (2 * sigma**2))


def ridges(plane, sigma):
    t = np.arange(-np.ceil(4 * sigma), np.ceil(4 * sigma) + 1) / sigma
    gauss = np.exp(-(t**2) / 2) / np.exp(-(t**2) / 2).sum()
    slope, bend = t * gauss, (t**2 - 1) * gauss
    bend -= bend.sum() * gauss
    pairs = [[(bend, gauss), (slope, slope)], [(slope, slope), (gauss, bend)]]
    hessian = [[ndimage.correlate(plane, np.outer(*pair)) for pair in row] for row in pairs]
    b, a = np.linalg.eigvalsh(np.transpose(hessian, (2, 3, 0, 1))).transpose(2, 0, 1)
    ridge = a + b > 0
    return (
        ridge * np.exp(-2 * b**2 / np.where(ridge, a, 1) ** 2) * -np.expm1(-(a**2 + b**2) / 0.0032)
    )


def test_the_documented_steps_give_them(run):
    model = load(run, gate=False)
    settings = model.folder.description.preprocessing
    side, crop = settings.size, read_crop(DEMO, settings.size)
    pixels, mask = crop.pixels / 255, crop.inside

    def blur(x):
        return cv2.GaussianBlur(cv2.resize(x, (64, 64), interpolation=cv2.INTER_AREA), (0, 0), 2.56)

    light = cv2.resize(blur(pixels) / blur(mask * 1.0).clip(1e-4)[..., None], (side, side))
    contrast = mask[..., None] * (pixels - light) / (light + 0.08)
    image = (0.5 + 0.5 * np.tanh(2.4 * contrast) - settings.mean) / settings.std
    value = pixels.max(axis=2)
    glare = (value >= 0.92) & (value - pixels.min(axis=2) <= 0.12 * value)
    scales = [ridges(contrast[..., 1], max(0.8, share * side)) for share in (0.004, 0.008)]
    vessels = np.maximum(*scales) * soft(mask, 0.03 * side) ** 2
    vessels = (vessels / max(np.percentile(vessels, 99), 0.02)).clip(max=1)

    found = onnx_inputs(model, DEMO)
    np.testing.assert_allclose(found["image"][0], image.transpose(2, 0, 1), atol=1e-4)
    priors = [soft(mask & ~glare, settings.mask_softness * side), vessels]
    np.testing.assert_allclose(found["priors"][0], priors, atol=1e-4)
