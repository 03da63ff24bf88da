"""What another lens, sensor and file do to one picture, (3, S, S) from 0 to 1, on any device."""

import io
import math
from functools import cache

import numpy as np
import torch
from PIL import Image
from scipy import fft
from torch import Tensor
from torch.nn import functional as F

from retigrade.training.recipe import Augmentation

_MOST_SPECKS = 24
_GREY = 128 / 255
_TO_YCBCR = ((0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))


def through_a_camera(picture: Tensor, settings: Augmentation, rng: np.random.Generator) -> Tensor:
    """Lens, sensor and file, in that order. Their traces tell one source from another."""
    side = picture.shape[-1]
    if rng.random() < settings.dust_share:
        picture = add_dust(picture, rng)
    if rng.random() < settings.blur_share:
        picture = blur(picture, rng.uniform(0.001, 0.005) * side)
    if rng.random() < settings.resample_share:
        picture = resize(resize(picture, round(rng.uniform(0.55, 0.95) * side)), side)
    if rng.random() < settings.noise_share:
        picture = add_noise(picture, rng.uniform(0.3, 2.5) / 255, rng)
    if rng.random() < settings.sharpen_share:
        picture = picture.lerp(blur(picture, 0.003 * side), -rng.uniform(0.2, 1.2))
    if rng.random() < settings.compress_share:
        stored = resize(picture, 16 * math.ceil(rng.uniform(0.9, 1.8) * side / 16))
        picture = resize(compress(stored, int(rng.integers(55, 96))), side)
    return picture


def tensor_like(values: np.ndarray, other: Tensor) -> Tensor:
    """As 32-bit floats on the device of `other`, without waiting for that device."""
    return torch.from_numpy(np.array(values, np.float32)).to(other.device, non_blocking=True)


def add_dust(picture: Tensor, rng: np.random.Generator) -> Tensor:
    """Soft shadows of dust, and a few pale reflections.

    A shadow dims every colour nearly alike. Blood, for which it is easily taken, spares the red.
    """
    count = int(rng.integers(1, _MOST_SPECKS + 1))
    pale = rng.random((count, 1)) < 0.12
    width = np.exp(rng.uniform(np.log(0.002), np.log(0.011), (count, 1))) * np.where(pale, 2.2, 1)
    tint = np.where(pale, (-0.5, -1, -1.8), (rng.uniform(0.75, 1), 1, 1))
    depth = rng.uniform(0.2, 1, (count, 1)) * rng.uniform(0.05, 0.22) * tint
    steps = np.linspace(0, 1, picture.shape[-1])
    offsets = (steps - rng.random((2, count, 1))) / (width * rng.uniform(0.85, 1.15, (2, count, 1)))
    down, across = tensor_like(np.exp(-np.minimum(offsets**2 / 2, 30)), picture)
    return picture * (-(tensor_like(depth.T, picture)[:, None] * down.T) @ across).exp()


def blur(picture: Tensor, sigma: float) -> Tensor:
    """A Gaussian of `sigma` pixels, which mirrors the picture at its edges."""
    reach = math.ceil(3 * sigma)
    weights = np.exp(-(np.arange(-reach, reach + 1) ** 2) / (2 * sigma**2))
    kernel = tensor_like(weights / weights.sum(), picture).expand(len(picture), 1, 1, -1)
    padded = F.pad(picture, (reach,) * 4, mode="reflect")
    return F.conv2d(F.conv2d(padded, kernel, groups=len(picture)), kernel.mT, groups=len(picture))


def resize(picture: Tensor, side: int) -> Tensor:
    shrinks = side < picture.shape[-1]
    return F.interpolate(picture[None], (side, side), mode="bicubic", antialias=shrinks)[0]


def add_noise(picture: Tensor, sigma: float, rng: np.random.Generator) -> Tensor:
    """Grain of deviation `sigma`, half of whose variance the channels share."""
    generator = torch.Generator(picture.device).manual_seed(int(rng.integers(2**63)))
    grain = torch.randn(4, *picture.shape[1:], generator=generator, device=picture.device)
    return picture.add(grain[:3] + grain[3], alpha=sigma / math.sqrt(2))


def compress(picture: Tensor, quality: int) -> Tensor:
    """The losses of a JPEG file with colour at half the size. The side is a multiple of 16."""
    planes = torch.einsum("kc,chw->khw", tensor_like(np.array(_TO_YCBCR), picture), picture - _GREY)
    luma_steps, chroma_steps = tensor_like(_quantisation(quality), picture)
    luma = _quantise(planes[:1], luma_steps)
    chroma = _quantise(F.avg_pool2d(planes[1:], 2), chroma_steps)
    planes = torch.cat([luma, F.interpolate(chroma[None], scale_factor=2, mode="bilinear")[0]])
    to_rgb = tensor_like(np.linalg.inv(_TO_YCBCR), picture)
    return torch.einsum("ck,khw->chw", to_rgb, planes) + _GREY


@cache
def _quantisation(quality: int) -> np.ndarray:
    """(2, 64): libjpeg's steps for luma and chroma."""
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "JPEG", quality=quality)
    return np.array(list(Image.open(file).quantization.values())) / 255  # type: ignore[attr-defined]


@cache
def _cosines(device: torch.device) -> Tensor:
    """(64, 64): the cosine transform of an 8 x 8 block."""
    waves = fft.dct(np.eye(8), axis=0, norm="ortho")
    return torch.tensor(np.kron(waves, waves), dtype=torch.float32, device=device)


def _quantise(planes: Tensor, steps: Tensor) -> Tensor:
    cosines = _cosines(planes.device)
    blocks = F.pixel_unshuffle(planes[:, None], 8).movedim(1, -1)
    rounded = (blocks @ cosines.T / steps).round() * steps @ cosines
    return F.pixel_shuffle(rounded.movedim(-1, 1), 8)[:, 0]
