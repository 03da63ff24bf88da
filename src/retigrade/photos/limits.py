"""How large a file may be, and the words for one that is refused."""

from retigrade.errors import UnreadablePhotoError

MAX_PIXELS = 150_000_000
MAX_BYTES = 1_000_000_000
DAMAGED = "is cut short or damaged; copy or export it again"

_REMEDY = "export it at the camera's own size"


def too_many_pixels() -> UnreadablePhotoError:
    limit = f"{MAX_PIXELS // 1_000_000} megapixels"
    return UnreadablePhotoError(f"the picture is past the limit of {limit}; {_REMEDY}")


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise too_many_pixels()


def check_bytes(size: int) -> None:
    if not size:
        raise UnreadablePhotoError("the file is empty; copy or export it again")
    if size > MAX_BYTES:
        raise UnreadablePhotoError(f"the file is past the limit of {MAX_BYTES:,} bytes; {_REMEDY}")


def not_read(name: str) -> UnreadablePhotoError:
    return UnreadablePhotoError(
        f"the file's format, {name}, is not read; export it as an ordinary JPEG, PNG or TIFF"
    )
