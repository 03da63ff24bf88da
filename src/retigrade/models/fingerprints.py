"""`fingerprints.bin`: the fingerprints of the photographs that a model has seen, 32 bytes each.

They lie split after split, the splits in alphabetical order. `model.json` says how many each has.
"""

from collections.abc import Mapping, Sequence
from itertools import islice

FINGERPRINTS_FILE = "fingerprints.bin"
_BYTES = 32


def pack(fingerprints: Mapping[str, Sequence[str]]) -> bytes:
    return b"".join(bytes.fromhex("".join(fingerprints[split])) for split in sorted(fingerprints))


def unpack(packed: bytes, counts: Mapping[str, int]) -> dict[str, tuple[str, ...]]:
    """In hex, by split. Raises ValueError if the counts are not those of `packed`."""
    if any(count < 0 for count in counts.values()) or sum(counts.values()) * _BYTES != len(packed):
        raise ValueError(f"it does not count the content of {FINGERPRINTS_FILE}")
    each = (packed[start : start + _BYTES].hex() for start in range(0, len(packed), _BYTES))
    by_split = {split: tuple(islice(each, counts[split])) for split in sorted(counts)}
    return {split: by_split[split] for split in counts}
