"""The networks and their losses. Importing this registers them with timm."""

from retigrade.nn.class_activation import grad_cam
from retigrade.nn.gate import QualityGate
from retigrade.nn.loading import load
from retigrade.nn.pytsord.model import PytSord
from retigrade.nn.satformer.attention import recorded_groups
from retigrade.nn.satformer.donor import load_donor
from retigrade.nn.satformer.model import SatFormer
from retigrade.nn.satformer.plugin import plug_in
from retigrade.nn.satformer.swin import satformer_swin

__all__ = [
    "PytSord",
    "QualityGate",
    "SatFormer",
    "grad_cam",
    "load",
    "load_donor",
    "plug_in",
    "recorded_groups",
    "satformer_swin",
]
