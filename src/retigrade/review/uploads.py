"""From a multipart request to a passing file, through a queue of bounded length."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import anyio
from python_multipart.exceptions import MultipartParseError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from retigrade.review.bodies import too_large
from retigrade.review.settings import WORKERS, Settings

T = TypeVar("T")

_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"|?*]' if os.name == "nt" else r"[\x00-\x1f]")
_MAX_NAME = 200  # bytes


class Uploads:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._workers = anyio.CapacityLimiter(WORKERS)
        self.queued = 0  # only the event loop changes it

    async def handle(self, request: Request, work: Callable[[Path, str], T]) -> T:
        """Call `work` with the file and its name as sent. The file is deleted afterwards."""
        if self.queued >= self._settings.max_queue:
            raise HTTPException(503, "The server is busy. Send it again.", {"Retry-After": "1"})
        self.queued += 1
        try:
            # With one file, and that spooled to disk, a request holds about a megabyte.
            async with request.form(max_files=1, max_fields=16) as form:
                upload = form.get("file")
                if not isinstance(upload, UploadFile):
                    raise HTTPException(422, "Send a photograph as the multipart file 'file'.")
                if (upload.size or 0) > self._settings.max_upload:
                    raise too_large(self._settings.max_upload)
                return await anyio.to_thread.run_sync(_on_disk, upload, work, limiter=self._workers)
        except ClientDisconnect as error:
            raise HTTPException(400, "The upload was cut short. Send it again.") from error
        except MultipartParseError as error:  # which only newer Starlettes answer themselves
            raise HTTPException(400, "The body is no multipart form.") from error
        finally:
            self.queued -= 1


def _on_disk(upload: UploadFile, work: Callable[[Path, str], T]) -> T:
    with tempfile.TemporaryDirectory(prefix="retigrade-") as folder:
        file = Path(folder) / _safe_name(upload.filename or "")
        with file.open("wb") as copy:
            shutil.copyfileobj(upload.file, copy)
        return work(file, upload.filename or "")


def _safe_name(sent: str) -> str:
    """The last part alone. Its ending is kept, since that tells a damaged picture from clutter."""
    name = _FORBIDDEN.sub("_", re.split(r"[/\\]", sent)[-1])
    name = name.encode(errors="replace")[-_MAX_NAME:].decode(errors="ignore")
    return name if name.strip(". ") else "upload"
