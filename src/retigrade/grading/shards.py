"""One of several machines' share of an archive."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.files import sha256
from retigrade.grading.identity import Identities
from retigrade.grading.photograph import Photograph
from retigrade.photos import Tags


class Shard:
    """Patients stay whole, and a file keeps its shard when others are added or the mount moves."""

    def __init__(self, text: str) -> None:
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise RetigradeError(
                f"--shard cannot be '{text}'. For the second of eight give 2/8, counting from 1."
            )
        self.number, self.count = int(match[1]), int(match[2])

    def holds(self, patient_or_place: str) -> bool:
        digest = hashlib.sha256(os.fsencode(patient_or_place)).digest()
        return int.from_bytes(digest) % self.count == self.number - 1

    def files(self, places: Mapping[str, Path], identities: Identities) -> list[str]:
        return [
            file
            for file, place in places.items()
            if self.holds(identities.tags.get(file, Tags()).patient or place.as_posix())
        ]


def from_other_shards(own: Iterable[Photograph], identities: Identities) -> Iterator[Photograph]:
    """The photographs elsewhere that cast a doubt on this shard's: disputed ones, and copies.

    Nothing elsewhere is decoded, so only a copy with the same bytes is found.
    """
    by_size = defaultdict(list)
    elsewhere = dict(identities.tags)
    for photograph in own:
        elsewhere.pop(photograph.path, None)
        if photograph.graded and photograph.tags.patient:
            with suppress(OSError):
                by_size[Path(photograph.path).stat().st_size].append(photograph)
    by_content: dict[str, Photograph] = {}
    for file, tags in elsewhere.items():
        twin = None
        with suppress(OSError):  # its own shard reports it
            size = Path(file).stat().st_size
            if tags.patient and size in by_size:
                while by_size[size]:
                    photograph = by_size[size].pop()
                    by_content[sha256(Path(photograph.path))] = photograph
                twin = by_content.get(sha256(Path(file)))
        dispute = identities.disputes.get(file)
        if twin:
            yield replace(twin, path=file, tags=tags, dispute=dispute)
        elif dispute:
            yield Photograph(path=file, tags=tags, dispute=dispute)
