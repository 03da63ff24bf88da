"""A small square of retina with its labels, and what is done to it before the network sees it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from retigrade.models.lesions import LESIONS
from retigrade.retina.illumination import even_light_under
from retigrade.training.outlines.samples import Sample

_ZOOM = 1.25
_RINGING = np.ones((5, 5), np.uint8)  # how far interpolation carries the rim
_GRAFT_MARGIN = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Patch:
    pixels: np.ndarray  # (P, P, 3) floats from 0 to 1
    light: np.ndarray  # (P, P, 3), the background of those pixels
    inside: np.ndarray  # (P, P) bool
    target: np.ndarray  # (P, P, kinds) floats from 0 to 1
    known: np.ndarray  # (P, P, kinds) bool: where the target can be trusted
    detail: float  # the photograph's own pixels for each of the patch's, at most 1

    def image(self) -> np.ndarray:
        even = even_light_under(self.pixels, self.light)
        return np.where(self.inside[..., None], even, np.float32(0.5))


def cut(
    sample: Sample,
    point: np.ndarray,
    side: int,
    size: int,
    rng: np.random.Generator,
    lesion: int | None = None,
) -> Patch:
    """A patch that holds `point`, turned and zoomed at random, of a crop `size` pixels wide.

    `point` is in shares of the crop. `lesion` is a kind that is known to lie at that very point.
    """
    own = sample.cached.side
    scale, angle = own / size * _ZOOM ** rng.uniform(-1, 1), rng.uniform(0, 2 * np.pi)
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) * (rng.choice([-1, 1]), 1)
    place = rng.integers(side // 6, side - side // 6, 2)
    origin = point * own - 0.5 - linear @ place

    def warp(layers: np.ndarray, method: int, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        shrink = len(layers) / own
        matrix = np.column_stack([linear * shrink, (origin + 0.5) * shrink - 0.5])
        flags = method | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(layers, matrix, (side, side), flags=flags, borderMode=border)

    layers = warp(sample.cached.layers(), cv2.INTER_CUBIC)
    light = warp(sample.cached.light(), cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)
    target = np.zeros((side, side, len(LESIONS)), np.float32)
    masked = np.array([mask is not None for mask in sample.photo.masks])
    known = np.tile(masked | [has is False for has in sample.photo.has], (side, side, 1))
    if sample.outlined:
        target = warp(sample.read_masks(), cv2.INTER_LINEAR) / np.float32(255)
    elif sample.masks:
        # Graders who circle regions often disagree on the kind.
        known &= ~warp(sample.read_masks(), cv2.INTER_LINEAR).any(axis=2, keepdims=True)
    if lesion is not None:
        core = np.s_[place[1] - 1 : place[1] + 2, place[0] - 1 : place[0] + 2, lesion]
        target[core], known[core] = 1, True
    pixels = layers[..., :3] / np.float32(255)
    inside = cv2.erode(layers[..., 3], _RINGING) == 255
    return Patch(pixels, light, inside, target, known, min(1.0, scale))


def graft(host: Patch, donor: Patch, rng: np.random.Generator) -> Patch:
    """The donor's lesions, in the host's retina and at the host's sharpness.

    Outlines come from few cameras and healthy eyes from many. Without this, the network could
    learn to see lesions only in the pictures of those few.
    """
    both = host.inside & donor.inside
    lesions = cv2.dilate((donor.target.max(axis=2) > 0.1).astype(np.uint8), _GRAFT_MARGIN)
    around = (donor.inside & (lesions == 0)).astype(np.float32)[..., None]
    layers = np.dstack([donor.pixels * around, around])
    near = cv2.GaussianBlur(layers, (0, 0), 4)
    # Deep in a large lesion no healthy pixel is near, and the patch's mean stands in.
    near += 1e-3 * (layers.mean(axis=(0, 1)) + 1e-3 * np.append(donor.light[0, 0], 1))
    retina = near[..., :3] / near[..., 3:]
    cover = cv2.GaussianBlur(lesions.astype(np.float32), (0, 0), 1) * both
    contrast = (donor.pixels - retina) / (retina + 0.08) * cover[..., None]
    if host.detail < donor.detail:
        contrast = _through(contrast, host.detail / donor.detail)
    pixels = host.pixels + rng.uniform(0.6, 1.2) * contrast * (host.pixels + 0.08)
    return replace(
        host,
        pixels=pixels.clip(0, 1).astype(np.float32),
        target=np.maximum(host.target, donor.target * both[..., None]),
        known=host.known & donor.known,
    )


def recolour(patch: Patch, rng: np.random.Generator) -> Patch:
    """Another exposure, colour balance and haze."""
    contrast = np.exp(rng.uniform(-0.4, 0.35) + rng.normal(0, (0.2, 0.08, 0.35)))
    mixing = np.diag(contrast) + rng.uniform(-0.04, 0.12, (3, 3)) * (1 - np.eye(3))
    gain = np.exp(rng.uniform(-0.3, 0.3) + rng.normal(0, (0.1, 0.1, 0.2))).astype(np.float32)
    pixels = patch.light + cv2.transform(patch.pixels - patch.light, mixing)
    pixels, light = ((layer * gain).clip(0, 1) for layer in (pixels, patch.light))
    return replace(patch, pixels=pixels, light=light)


def degrade(patch: Patch, rng: np.random.Generator) -> Patch:
    """Through another camera: its focus, sensor, noise, sharpening and compression."""
    side = len(patch.pixels)
    # A black rim would bleed into the retina.
    pixels = np.where(patch.inside[..., None], patch.pixels, patch.light)
    if rng.random() < 0.35:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.5))
    sensor = round(side * rng.uniform(0.45, 1)) if rng.random() < 0.5 * patch.detail else side
    pixels = cv2.resize(pixels, (sensor, sensor), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.6:
        grain: np.ndarray = rng.standard_normal((sensor, sensor, 4), np.float32)
        grain = cv2.GaussianBlur(grain[..., :3] + grain[..., 3:], (0, 0), rng.uniform(0.2, 0.9))
        pixels = pixels + grain * (rng.uniform(0.3, 1.8) / 255 / grain.std())
    if rng.random() < 0.35:
        soft = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.7, 2.5))
        pixels = pixels + rng.uniform(0.2, 1.2) * (pixels - soft)
    levels = cv2.cvtColor(np.rint(255 * pixels.clip(0, 1)).astype(np.uint8), cv2.COLOR_RGB2BGR)
    if rng.random() < 0.6:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(72, 98))]
        levels = cv2.imdecode(cv2.imencode(".jpg", levels, quality)[1], cv2.IMREAD_COLOR)
    levels = cv2.resize(levels, (side, side), interpolation=cv2.INTER_CUBIC)
    return replace(patch, pixels=levels[..., ::-1] / np.float32(255))


def _through(layers: np.ndarray, detail: float) -> np.ndarray:
    side = len(layers)
    small = cv2.resize(layers, (max(1, round(side * detail)),) * 2, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, (side, side), interpolation=cv2.INTER_CUBIC)
