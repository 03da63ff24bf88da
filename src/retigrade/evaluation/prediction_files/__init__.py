"""Predictions as files: those that retigrade writes, and those of any other tool."""
