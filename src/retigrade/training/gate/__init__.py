"""Making the bundled quality gate: `python -m retigrade.training.gate --help`."""
