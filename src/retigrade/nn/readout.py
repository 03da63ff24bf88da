"""One interface over every network with timm's methods, for training and for export.

Beside those, a network may set `takes_priors`. Any of its modules may have `added_modules()`, which
gives the parts that pretraining does not fill.
"""

from typing import Any

from torch import Tensor, nn


class Readout(nn.Module):
    """Gives a network's logits, its penultimate embedding and its class map."""

    outputs: tuple[str, ...] = ("logits", "embedding", "class_map")

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network: Any = network
        self.takes_priors: bool = getattr(network, "takes_priors", False)

    def backbone_layers(self) -> list[nn.Module]:
        """The modules with weights of their own that pretraining fills, first to last."""
        classifier = self.network.get_classifier()
        added = list(classifier) if isinstance(classifier, tuple) else [classifier]
        for module in self.network.modules():
            if hasattr(module, "added_modules"):
                added += module.added_modules()
        new = {module for part in added for module in part.modules()}
        return [
            module
            for module in self.network.modules()
            if module not in new and list(module.parameters(recurse=False))
        ]

    def classify(self, image: Tensor, priors: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Logits (B, classes) and embedding (B, d)."""
        return self._heads(self._features(image, priors))

    def forward(self, image: Tensor, priors: Tensor | None = None) -> tuple[Tensor, ...]:
        """Logits, embedding and class map (B, classes, h, w)."""
        features = self._features(image, priors)
        logits, embedding = self._heads(features)
        try:
            class_map = self._class_map(features)
        except (AttributeError, IndexError, RuntimeError):
            # Some heads, such as CrossViT's, cannot take one token. Their map has a single cell.
            class_map = logits[..., None, None]
        return logits, embedding, class_map

    def _features(self, image: Tensor, priors: Tensor | None) -> Tensor:
        inputs = (image, priors) if self.takes_priors else (image,)
        return self.network.forward_features(*inputs)

    def _heads(self, features: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.network.forward_head(features, pre_logits=True)
        return self.network.forward_head(features), embedding.flatten(1)

    def _class_map(self, features: Tensor) -> Tensor:
        """The head applied to each token alone.

        Where the head is an average and a linear layer, the map's mean is exactly the logits.
        """
        if features.ndim == 3:  # a sequence of tokens, perhaps after a class token
            prefix = getattr(self.network, "num_prefix_tokens", 0)
            height = width = int((features.shape[1] - prefix) ** 0.5)
            patches = features[:, -height * width :]
            alone = patches.reshape(-1, 1, features.shape[2]).expand(-1, prefix + 1, -1)
        elif features.shape[1] == self.network.num_features:
            channels, height, width = features.shape[1:]
            alone = features.permute(0, 2, 3, 1).reshape(-1, channels, 1, 1)
        else:  # channels last, as in Swin
            height, width, channels = features.shape[1:]
            alone = features.reshape(-1, 1, 1, channels)
        logits = self.network.forward_head(alone)
        return logits.reshape(-1, height, width, logits.shape[-1]).permute(0, 3, 1, 2)
