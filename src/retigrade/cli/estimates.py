"""A figure as the commands print it."""

from retigrade.models import Estimate


def with_interval(estimate: Estimate | None) -> str:
    return estimate.text(between="-") if estimate else "undefined"
