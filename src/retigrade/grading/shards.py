"""One of several machines' share of an archive."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.grading.identity import Identities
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

    def _holds(self, key: str) -> bool:
        digest = hashlib.sha256(os.fsencode(key)).digest()
        return int.from_bytes(digest) % self.count == self.number - 1

    def select(
        self, places: Mapping[str, Path], identities: Identities
    ) -> tuple[list[str], Identities]:
        """Its files, and the identities without the missing photographs of other shards."""
        files = [
            file
            for file, place in places.items()
            if self._holds(identities.tags.get(file, Tags()).patient or place.as_posix())
        ]
        expected = [tags for tags in identities.expected if self._holds(tags.patient or "")]
        return files, replace(identities, expected=expected)
