"""The low-frequency style perturbation: PyT-SORD++, Eq. 14."""

import numpy as np
from numpy import fft


def perturb_low_frequencies(
    image: np.ndarray, scale: float, noise: float, band: float, rng: np.random.Generator
) -> np.ndarray:
    """Scale the low amplitudes of (H, W, C) floats by s = `scale`, and add noise to them.

    M_lf is a box whose half-width is the share `band` of each side. `noise` is the standard
    deviation of each wave's amplitude, in the image's units. Phases and all higher frequencies stay
    as they were, so the result may leave the image's range.
    """
    height, width = image.shape[:2]
    reach = min(int(band * height), (height - 1) // 2)
    rows = np.arange(-reach, reach + 1)
    columns = min(int(band * width), (width - 1) // 2) + 1
    # The band is narrow, so only its columns are transformed downwards, and only its change back.
    narrow = fft.rfft(image, axis=1, norm="forward")[:, :columns]
    low = fft.fft(narrow, axis=0, norm="forward")[rows]
    epsilon = rng.normal(0, noise, low.shape)
    # The first column holds each wave and its conjugate, which must keep one amplitude.
    epsilon[:reach, 0] = epsilon[:reach:-1, 0]
    amplitude = np.maximum(np.abs(low) * scale + epsilon, 0)
    change = np.zeros_like(narrow)
    change[rows] = amplitude * np.exp(1j * np.angle(low)) - low
    added = fft.irfft(fft.ifft(change, axis=0, norm="forward"), width, axis=1, norm="forward")
    return (image + added).astype(image.dtype, copy=False)
