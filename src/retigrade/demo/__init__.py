"""A made-up clinic, on which the walk-throughs can be followed without any data."""

from retigrade.demo.clinic import write_demo

__all__ = ["write_demo"]
