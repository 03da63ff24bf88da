"""Too little memory, and too few rights."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from synthetic import DEMO, dicom_of, read_csv, save

# Reads each file with no limit, and then with 8 MB to spare.
SHORT_OF_MEMORY = """
import resource, sys
from pathlib import Path
from retigrade.errors import UnreadablePhotoError
from retigrade.photos import read_photo

for file in map(Path, sys.argv[1:]):
    read_photo(file)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _, most = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + 8_000_000, most))
    try:
        read_photo(file)
    except UnreadablePhotoError as error:
        print(error)
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space")
def test_a_lack_of_memory_is_not_called_damage(tmp_path):
    large = np.zeros((2400, 2400, 3), np.uint8)
    files = [save(tmp_path / f"a.{suffix}", large) for suffix in ("jpg", "png", "bmp")]
    files.append(save(tmp_path / "a.webp", large, method=0))
    files += [tmp_path / "deep.tif", tmp_path / "a.dcm"]
    cv2.imwrite(files[-2], large.astype(np.uint16))
    dicom_of(large).save_as(files[-1], enforce_file_format=True)
    child = subprocess.run(
        [sys.executable, "-c", SHORT_OF_MEMORY, *files],
        env=os.environ | {"MALLOC_MMAP_THRESHOLD_": "100000", "MALLOC_ARENA_MAX": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert child.stdout.count("not enough memory") == len(files), child.stdout


def test_a_folder_that_cannot_be_entered_does_not_stop_the_others(cli, tmp_path, monkeypatch):
    exports, closed = tmp_path / "exports", tmp_path / "exports" / "closed"
    (closed / "deeper").mkdir(parents=True)
    for file in (exports / "a.jpg", closed / "b.jpg"):
        file.write_bytes(DEMO.read_bytes())

    def refusing(call):
        def unless_closed(path, *arguments, **options):
            if not isinstance(path, int) and closed in Path(os.fsdecode(path)).parents:
                raise PermissionError(errno.EACCES, "Permission denied", path)
            return call(path, *arguments, **options)

        return unless_closed

    # Simulated, as root may enter any folder.
    for owner, name in ((os, "stat"), (os, "lstat"), (os, "scandir"), (Path, "open")):
        monkeypatch.setattr(owner, name, refusing(getattr(owner, name)))
    assert cli("grade", exports, "-o", tmp_path / "list.csv").status == 1
    rows = {Path(row["path"]).name: row for row in read_csv(tmp_path / "list.csv")}
    assert rows.pop("a.jpg")["status"] == "graded"
    assert rows.keys() == {"b.jpg", "deeper"}
    for row in rows.values():
        assert row["status"] == "unreadable"
        assert "Permission denied" in row["reason"]
