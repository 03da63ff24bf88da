"""The HTTP API, and the page where graders confirm or override."""

from retigrade.review.server import serve
from retigrade.review.settings import Settings

__all__ = ["Settings", "serve"]
