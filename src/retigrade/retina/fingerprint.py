"""A hash by which a photograph is known again after it was renamed, resized or saved anew."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from retigrade.retina.crop import Crop
from retigrade.retina.illumination import local_contrast

# Over nine in ten resized and recompressed copies from APTOS, DeepDRiD and ODIR were within this
# many bits. So are a few nearly featureless photographs, which show little but their camera.
_COPY_DISTANCE = 24


def fingerprint(crop: Crop) -> str:
    """256 bits in hex. Copies differ in few of them, and different eyes in about half.

    The bits are signs of the cosine transform of the green contrast. Its lowest frequencies are
    left out: every retina has much the same.
    """
    small = cv2.resize(local_contrast(crop)[..., 1], (64, 64), interpolation=cv2.INTER_AREA)
    taper = np.outer(np.hanning(64), np.hanning(64))  # the rim is the camera's, not the eye's
    return np.packbits(cv2.dct(small * taper)[4:20, 4:20] > 0).tobytes().hex()


def find_copies(fingerprints: Sequence[str], among: Sequence[str]) -> Iterator[np.ndarray]:
    """For each fingerprint, the positions in `among` of those that show the same photograph."""
    known = _words(among).T.copy()
    for words in _words(fingerprints):
        distances = np.bitwise_count(known ^ words[:, None]).sum(axis=0, dtype=np.uint16)
        yield np.flatnonzero(distances <= _COPY_DISTANCE)


def is_copy(one: str, other: str) -> bool:
    return (int(one, 16) ^ int(other, 16)).bit_count() <= _COPY_DISTANCE


def bands(fingerprint: str) -> list[int]:
    """Sixteen numbers, by which copies are looked up without comparing every pair.

    Fingerprints up to 15 bits apart always share one, and nearly all other copies do.
    """
    return [place << 16 | int(fingerprint[4 * place : 4 * place + 4], 16) for place in range(16)]


def group_copies(fingerprints: Iterable[str]) -> dict[str, list[str]]:
    """For each fingerprint, those that show the same photograph, itself included."""
    distinct = sorted(set(fingerprints))
    sharing = defaultdict(list)
    for each in distinct:
        for band in bands(each):
            sharing[band].append(each)
    groups = {}
    for each in distinct:
        candidates = {other for band in bands(each) for other in sharing[band]}
        groups[each] = sorted(other for other in candidates if is_copy(each, other))
    return groups


def _words(fingerprints: Sequence[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(fingerprints)), np.uint64).reshape(-1, 4)
