"""Any timm model, whole or as a source of one feature map."""

from typing import Any

import timm
from timm.models import get_pretrained_cfg, is_model, split_model_name_tag
from timm.models.efficientnet import EfficientNetFeatures
from timm.models.mobilenetv3 import MobileNetV3Features
from torch import Tensor, nn

from retigrade.nn import dinov2
from retigrade.nn.registry import REGISTERED


def create_timm_model(name: str, pretrained: bool, img_size: int, **options: Any) -> nn.Module:
    """`timm.create_model`, with `img_size` passed to the models that are built for one size."""
    config = get_pretrained_cfg(name) if is_model(name) else None
    if name in REGISTERED or (config is not None and config.fixed_input_size):
        options["img_size"] = img_size
    if pretrained and (repository := dinov2.repository(name)):
        options["pretrained_cfg_overlay"] = {"state_dict": dinov2.download(repository)}
    return timm.create_model(name, pretrained=pretrained, **options)


def weights_origin(name: str) -> str:
    """Where the pretrained weights of a timm model come from."""
    config = get_pretrained_cfg(name) if is_model(name) else None
    if config is None:
        return name
    tagged = ".".join(filter(None, (split_model_name_tag(name)[0], config.tag)))
    return dinov2.repository(name) or config.hf_hub_id or tagged


class Backbone(nn.Module):
    """(B, C, H, W) to one feature map, (B, channels, h, w). Later layers are left out.

    The map is the last of `depth` feature levels, which for a ViT are its blocks. By default it
    is the deepest one whose stride is at most `max_stride`.
    """

    def __init__(
        self,
        name: str,
        pretrained: bool,
        in_chans: int,
        img_size: int,
        max_stride: int,
        depth: int | None,
    ) -> None:
        super().__init__()
        options = {"features_only": True, "in_chans": in_chans}
        survey: Any = create_timm_model(name, False, img_size, **options)
        strides = [level["reduction"] for level in survey.feature_info.info]
        if depth is None:
            depth = sum(stride <= max(max_stride, min(strides)) for stride in strides)
        if not 1 <= depth <= len(strides):
            raise ValueError(f"stem_depth must be from 1 to {len(strides)} for {name}")
        features: Any = create_timm_model(
            name, pretrained, img_size, out_indices=(depth - 1,), **options
        )
        if isinstance(features, EfficientNetFeatures | MobileNetV3Features):
            # These two would run their later stages for nothing.
            features.blocks = features.blocks[: features.feature_info.info[depth - 1]["stage"]]
        self.features = features
        self.channels: int = features.feature_info.channels()[0]
        self.stride: int = strides[depth - 1]
        self.pretrained_cfg: dict[str, Any] = features.pretrained_cfg
        self.channels_last = getattr(features, "output_fmt", None) == "NHWC"

    def set_grad_checkpointing(self, enable: bool = True) -> None:
        # timm wraps a transformer whole, and takes a convolutional network apart.
        getattr(self.features, "model", self.features).set_grad_checkpointing(enable)

    def no_weight_decay(self) -> set[str]:
        model: Any = getattr(self.features, "model", None)
        names = model.no_weight_decay() if hasattr(model, "no_weight_decay") else ()
        return {f"features.model.{name}" for name in names}

    def forward(self, image: Tensor) -> Tensor:
        (features,) = self.features(image)
        return features.permute(0, 3, 1, 2) if self.channels_last else features
