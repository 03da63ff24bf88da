"""Specular highlights and the soft fundus mask: PyT-SORD++, Eq. 3."""

import cv2
import numpy as np

# Glare is white. The disc and exudates can be as bright, but they are yellow.
_MIN_VALUE = 0.92 * 255
_MAX_SATURATION = 0.12 * 255
_FAR = -20  # 1 - exp rounds to 1 from here on, and an exponential that underflows is slow


def highlights(pixels: np.ndarray) -> np.ndarray:
    """H_spec: (H, W, 3) uint8 RGB to (H, W) bool, true where it is bright and colourless."""
    _, saturation, value = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV))
    return (value >= _MIN_VALUE) & (saturation <= _MAX_SATURATION)


def soft_mask(hard: np.ndarray, sigma: float) -> np.ndarray:
    """M_hard (1 - exp(-D^2 / 2 sigma^2)), where the frame's edge counts as background."""
    padded = np.pad(hard.astype(np.uint8), 1)
    distance = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
    squared = np.rint(distance**2)  # a whole number; OpenCV's last bit varies from call to call
    return (1 - np.exp(np.maximum(-squared / (2 * sigma**2), _FAR))).astype(np.float32)
