"""The networks and their losses. Importing this registers `pytsord` with timm."""

from retigrade.nn.pytsord.model import PytSord

__all__ = ["PytSord"]
