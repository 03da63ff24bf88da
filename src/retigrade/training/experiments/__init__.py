"""The papers' experiments, from data to a table beside their figures. See docs/reproduce.md."""

from retigrade.training.experiments import sections
from retigrade.training.experiments.planning import Plan, plan
from retigrade.training.experiments.reproducing import Outcome, reproduce
from retigrade.training.experiments.scale import Scale

__all__ = ["Outcome", "Plan", "Scale", "plan", "reproduce", "sections"]
