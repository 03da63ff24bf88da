"""Fit a model to a clinic: its probabilities, and the threshold at which it refers."""
