"""How this package's networks join timm's registry, and take the options that timm's take."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models import register_model
from timm.models._features import FeatureGetterNet
from torch import nn

_HUB_OPTIONS = ("pretrained_cfg", "pretrained_cfg_overlay", "cache_dir")

REGISTERED: set[str] = set()


def register_network(builder: Callable[..., nn.Module]) -> Callable[..., nn.Module]:
    """As timm's `register_model`, and with `features_only` and `out_indices` seen to."""

    @wraps(builder)
    def create(
        pretrained: bool = False,
        *,
        features_only: bool = False,
        out_indices: int | Sequence[int] | None = None,
        **options: Any,
    ) -> nn.Module:
        options = {key: value for key, value in options.items() if key not in _HUB_OPTIONS}
        network: Any = builder(pretrained, **options)
        if not features_only:
            return network
        levels: Any = len(network.feature_info) if out_indices is None else out_indices
        features: Any = FeatureGetterNet(network, levels)
        features.pretrained_cfg = features.default_cfg = network.pretrained_cfg
        return features

    REGISTERED.add(builder.__name__)
    return register_model(create)


def describe_for_timm(
    network: Any, name: str, input_size: tuple[int, int, int], stem: dict[str, Any] | None = None
) -> None:
    """Give a network the `pretrained_cfg` that timm's tools read, with its `stem`'s statistics."""
    network.pretrained_cfg = network.default_cfg = {
        "architecture": name,
        "input_size": input_size,
        "mean": stem["mean"] if stem else IMAGENET_DEFAULT_MEAN,
        "std": stem["std"] if stem else IMAGENET_DEFAULT_STD,
        "num_classes": network.num_classes,
        "classifier": "head",
    }
