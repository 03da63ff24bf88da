"""Carrying a trained network over to another size, or PyT-SORD++'s ViT over to SatFormer."""

from collections.abc import Mapping
from typing import Any

from retigrade.models import Description, ModelFolder, Network
from retigrade.nn.design import PLAIN_STEM, build
from retigrade.nn.satformer.plugin import load_host
from retigrade.nn.weights import load_weights


def design_from(
    parent: Description, arch: str | None, asked: Mapping[str, Any], size: int | None
) -> Network:
    """The parent's network, with as much of what is asked for as its weights allow."""
    stored = parent.network
    options = {"stem": PLAIN_STEM} | stored.options
    if stored.arch == "pytsord" and arch == "satformer_vit":  # only the stem carries over
        of_stem = {key: options[key] for key in ("stem", "stem_depth") if key in options}
        return Network(arch=arch, options={**asked, **of_stem})
    if stored.arch == "pytsord" and "patch_share" in asked:  # no weight depends on it
        options["patch_share"] = asked["patch_share"]
    elif "patch_share" in options and size:  # read no fewer patches than it is used to
        shrinkage = max(1, parent.preprocessing.size / size)
        options["patch_share"] = min(1.0, float(options["patch_share"]) * shrinkage**2)
    return Network(arch=stored.arch, options=options)


def network_from(parent: ModelFolder, design: Network, size: int, classes: int) -> Any:
    """With the parent's weights. Its classifier is kept, unless `design` has another `arch`."""
    described = parent.description
    stored_size, stored_classes = described.preprocessing.size, len(described.task.classes)
    same = design.arch == described.network.arch
    network = build(design if same else described.network, stored_size, stored_classes, False)
    load_weights(network, parent)
    if not same:
        stem, network = network.stem, build(design, stored_size, classes, False)
        load_host(network, stem.backbone.features.model, stem.norm)
    if size != stored_size:
        _resize(network, size)
    return network


def _resize(network: Any, size: int) -> None:
    """A transformer resamples its position embedding. The outermost such module does it all."""
    sized = next((part for part in network.modules() if hasattr(part, "set_input_size")), None)
    if sized is not None:
        # Swin would scale its windows too, and could then not be built again from its name.
        windows = (part.window_size for part in sized.modules() if hasattr(part, "window_size"))
        kept = {"window_size": window} if (window := next(windows, None)) else {}
        sized.set_input_size(img_size=(size, size), **kept)
