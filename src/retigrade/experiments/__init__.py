"""The papers' experiments, from data to a table beside their figures. See docs/reproduce.md."""

from retigrade.experiments import sections
from retigrade.experiments.planning import Plan, plan
from retigrade.experiments.reproducing import Outcome, reproduce
from retigrade.experiments.scale import Scale

__all__ = ["Outcome", "Plan", "Scale", "plan", "reproduce", "sections"]
