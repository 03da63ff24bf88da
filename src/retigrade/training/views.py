"""A batch of crops as the network and its teacher see it in one step."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from retigrade.models import Preprocessing
from retigrade.retina import perturb_low_frequencies
from retigrade.training.augmentation import (
    Pictures,
    augment_appearance,
    augment_geometry,
    flip_and_turn,
)
from retigrade.training.batches import Batch, Inputs
from retigrade.training.camera import tensor_like
from retigrade.training.recipe import Loss, Recipe


class Views(NamedTuple):
    student: Inputs  # B photographs, followed by a second view of the first ones
    scenes: Pictures  # the B as they were aimed, before any camera touched them


def draw_views(batch: Batch, recipe: Recipe, preprocessing: Preprocessing, second: int) -> Views:
    """The first `second` photographs get a second view."""
    rngs = [np.random.default_rng(seed) for seed in batch.seeds]
    settings = recipe.augmentation
    pictures = Pictures.of(batch.crops, batch.priors)
    scenes = augment_geometry(pictures, settings, preprocessing.mask_softness, rngs)
    images = [augment_appearance(scenes, settings, rngs).for_network(preprocessing)]
    priors = [scenes.priors]
    if second and recipe.loss.consistency_weight:
        again = augment_appearance(flip_and_turn(scenes, settings, rngs), settings, rngs)
        images.append(again.for_network(preprocessing))
        priors.append(again.priors)
    elif second:
        each = zip(images[0][:second], rngs, strict=False)
        images.append(torch.stack([_fourier_view(image, recipe.loss, rng) for image, rng in each]))
        priors.append(None if scenes.priors is None else scenes.priors[:second])
    known = [part for part in priors if part is not None]
    standardised = _standardised(torch.cat(images), preprocessing)
    return Views(Inputs(standardised, torch.cat(known) if known else None), scenes)


def inputs_of(pictures: Pictures, preprocessing: Preprocessing) -> Inputs:
    images = pictures.for_network(preprocessing)
    return Inputs(_standardised(images, preprocessing), pictures.priors)


def _standardised(images: Tensor, preprocessing: Preprocessing) -> Tensor:
    statistics = np.array([preprocessing.mean, preprocessing.std])
    mean, std = tensor_like(statistics, images)[..., None, None]
    return ((images - mean) / std).contiguous(memory_format=torch.channels_last)


def _fourier_view(image: Tensor, loss: Loss, rng: np.random.Generator) -> Tensor:
    scale = 1 + loss.fourier_scale * rng.uniform(-1, 1)
    pixels = image.permute(1, 2, 0).cpu().numpy()
    perturbed = perturb_low_frequencies(pixels, scale, loss.fourier_noise, loss.fourier_band, rng)
    return tensor_like(perturbed, image).permute(2, 0, 1)
