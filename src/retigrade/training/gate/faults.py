"""Real photographs spoilt in the ways that real shots fail, with how ungradable that makes them.

Each fault returns a share from 0 to 1. Where it passes one half was set roughly, where the smaller
vessels can no longer be followed.
"""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.special import expit

from retigrade.retina import Crop, changes

Fault = Callable[[Crop, np.random.Generator], tuple[Crop, float]]


def another_camera(crop: Crop, rng: np.random.Generator) -> Crop:
    """Colour, framing and resolution that differ between clinics and spoil nothing."""
    pixels, inside = crop.pixels, crop.inside
    if rng.random() < 0.5:
        pixels, inside = pixels[:, ::-1], inside[:, ::-1]
    side = len(inside)
    if rng.random() < 0.3:  # an export that cuts into the circle, at most to a square inside it
        cut = int(rng.uniform(0.02, 0.16) * side)
        pixels, coverage = (
            cv2.resize(layer[cut:-cut, cut:-cut].astype(np.float32), (side, side))
            for layer in (pixels, inside)
        )
        pixels, inside = changes.undim(pixels, coverage), coverage > 0.5
    inside = inside.copy()
    if rng.random() < 0.3:
        rows = int(rng.uniform(0.03, 0.13) * side)
        inside[:rows] = inside[-rows:] = False
    crop = changes.repaint(Crop(pixels, inside), pixels)
    mean = _mean_colour(crop)
    if rng.random() < 0.6:  # white balances run from deep orange to bluish grey
        green = rng.uniform(0.45, 0.95)
        colour = np.array([1, green, green * rng.uniform(0.15, 1.05)]) * rng.uniform(55, 205)
        gain = (colour / np.maximum(mean, 1)).clip(0, 1.4)
        crop = changes.repaint(crop, (crop.pixels - mean) * gain + colour)
    if rng.random() < 0.3:
        crop = changes.sharpen(crop, rng.uniform(0.2, 1))
    return crop


def _mean_colour(crop: Crop) -> np.ndarray:
    return np.array(cv2.mean(crop.pixels, crop.inside.astype(np.uint8))[:3], np.float32)


def _past(value: float, limit: float, softness: float = 0.5) -> float:
    """A gentle slope, which teaches the order among mild faults too. Most real ones are mild."""
    return float(expit(np.log(max(value, 1e-6) / limit) / softness))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def coordinates(side: int) -> tuple[np.ndarray, np.ndarray]:
    """x and y, from -1 to 1."""
    steps = np.linspace(-1, 1, side, dtype=np.float32)
    return steps[None, :], steps[:, None]


def _veiled(crop: Crop, clear: np.ndarray | float, veil: np.ndarray) -> Crop:
    """Only the share `clear` of the light comes from the retina."""
    clear = np.asarray(clear, np.float32)[..., None]
    return changes.repaint(crop, crop.pixels * clear + veil.astype(np.float32) * (1 - clear))


def darken(crop: Crop, rng: np.random.Generator) -> tuple[Crop, float]:
    crop = changes.vignette(crop, rng.uniform(0, 0.5))
    level = log_uniform(rng, 4, 50)
    clear = min(1.0, level / max(float(_mean_colour(crop)[:2].mean()), 1))
    stray = rng.uniform(0, 35) * rng.uniform(0.6, 1.2, 3) * (rng.random() < 0.6)
    dim = changes.add_noise(_veiled(crop, clear, stray), rng.uniform(0.3, 1.5), rng)
    return dim, _past(20, level, 0.35)


def defocus(crop: Crop, rng: np.random.Generator) -> tuple[Crop, float]:
    sigma = log_uniform(rng, 0.003, 0.035)
    if rng.random() < 0.75:
        return changes.blur(crop, sigma), _past(sigma, 0.009)
    reach = max(1, round(2.5 * sigma * len(crop.inside)))
    streak = np.zeros((2 * reach + 1,) * 2, np.float32)
    step = reach * np.exp(1j * rng.uniform(0, np.pi))
    ends = [(round(reach + s * step.real), round(reach + s * step.imag)) for s in (-1, 1)]
    cv2.line(streak, ends[0], ends[1], 1.0)
    shaken = changes.filtered(crop, lambda layer: cv2.filter2D(layer, -1, streak / streak.sum()))
    return shaken, _past(sigma, 0.01)


def wash_out(crop: Crop, rng: np.random.Generator) -> tuple[Crop, float]:
    mean = _mean_colour(crop)
    if rng.random() < 0.3:
        level = rng.uniform(170, 400)
        burnt = changes.amplify(crop, level / max(mean[1], 1))
        return burnt, _past(float((burnt.pixels[..., 1][crop.inside] > 250).mean()), 0.24, 0.75)
    clear = log_uniform(rng, 0.08, 0.85)
    white = rng.uniform(150, 255) * rng.uniform(0.85, 1.05, 3)
    veil = mean + rng.uniform(0, 1) * (white - mean)
    x, y = coordinates(len(crop.inside))
    tilt = rng.uniform(-0.4, 0.4, 2)
    uneven = (clear * (1 + tilt[0] * x + tilt[1] * y)).clip(0, 1)
    return _veiled(crop, uneven, veil), _past(0.3, clear)


def hide(crop: Crop, rng: np.random.Generator) -> tuple[Crop, float]:
    """By a lid, the shadow of a small pupil, or the glare of a camera that is off its axis."""
    x, y = coordinates(len(crop.inside))
    shade = rng.uniform(0, 70) * rng.uniform(0.6, 1.2, 3)
    glare = rng.uniform(190, 280) * rng.uniform(0.8, 1.05, 3)
    kind = rng.integers(3)
    if kind == 0:
        angle = rng.uniform(0, 2 * np.pi)
        along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        depth = along + rng.uniform(0, 0.4) * across**2 - rng.uniform(-0.6, 0.9)
        clear, veil = expit(-depth / log_uniform(rng, 0.02, 0.25)), (shade, glare)[rng.integers(2)]
    else:
        centre = rng.uniform(-0.35, 0.35, 2)
        radius = np.hypot(x - centre[0], (y - centre[1]) * rng.uniform(0.7, 1.2))
        if kind == 1:
            clear, veil = expit((radius - rng.uniform(0.1, 0.9)) / rng.uniform(0.07, 0.2)), shade
        else:
            clear = expit((rng.uniform(0.3, 1.1) - radius) / rng.uniform(0.04, 0.2))
            veil = (shade, glare)[rng.integers(2)]
    matters = np.exp(-(x**2 + y**2) / 0.5) * crop.inside  # the macula and disc count most
    lost = float(((clear < 0.4) * matters).sum() / matters.sum())
    return _veiled(crop, clear, veil), _past(lost, 0.17, 0.6)


FAULTS: dict[str, Fault] = {
    "dark": darken,
    "blurred": defocus,
    "washed_out": wash_out,
    "hidden": hide,
}
