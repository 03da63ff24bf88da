"""Batches as a pure function of seed, epoch and step, which is what makes resuming exact."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from retigrade.models import Preprocessing
from retigrade.retina import Crop, network_image, network_priors, perturb_low_frequencies
from retigrade.training.augmentation import augment
from retigrade.training.parallel.share import Share
from retigrade.training.recipe import Recipe
from retigrade.training.samples import Sample, true_labels


class Batch(NamedTuple):
    """B photographs, followed by the Fourier views of the first K of them.

    Of images and priors, a process holds only its share.
    """

    images: Tensor  # (B + K, 3, S, S)
    priors: Tensor | None  # (B + K, 2, S, S)
    labels: Tensor  # (B,), or (B, findings)
    views: int  # K


class _Loaded(NamedTuple):
    image: np.ndarray
    view: np.ndarray | None
    priors: np.ndarray | None


def draw_epoch(samples: Sequence[Sample], recipe: Recipe, epoch: int) -> list[Sample]:
    """The samples of one epoch, shuffled: `source_passes` times through each source.

    A part of a pass goes on in the next epoch, so every photograph is seen equally often.
    """
    drawn = []
    for number, (members, count) in enumerate(_strata(samples, recipe)):
        first_pass, start = divmod(epoch * count, len(members))
        passes = range(first_pass, math.ceil((epoch + 1) * count / len(members)))
        order = np.concatenate(
            [_rng(recipe, 0, number, each).permutation(len(members)) for each in passes]
        )
        drawn += [members[i] for i in order[start : start + count]]
    return [drawn[i] for i in _rng(recipe, 1, epoch).permutation(len(drawn))]


def _strata(samples: Sequence[Sample], recipe: Recipe) -> Iterator[tuple[list[Sample], int]]:
    """Each source, or with `draw_balance` each label within it, and its draws in an epoch."""
    sources: dict[str, dict[object, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        label = sample.example.label if recipe.draw_balance else None
        sources[sample.example.source][label].append(sample)
    for source, strata in sources.items():
        sizes = np.array([len(members) for members in strata.values()])
        shares = sizes ** (1 - recipe.draw_balance)
        counts = np.ceil(shares / shares.sum() * sizes.sum() * recipe.source_passes.get(source, 1))
        yield from zip(strata.values(), counts.astype(int).tolist(), strict=True)


def _rng(recipe: Recipe, *place: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(recipe.seed, spawn_key=place))


class Batches(Dataset[Batch]):
    """With an `epoch`, its shuffled and augmented draw; without, the samples as they are graded."""

    def __init__(
        self,
        samples: Sequence[Sample],
        recipe: Recipe,
        preprocessing: Preprocessing,
        with_priors: bool,
        epoch: int | None = None,
        share: Share | None = None,
    ) -> None:
        self.samples = samples if epoch is None else draw_epoch(samples, recipe, epoch)
        self.recipe = recipe
        self.preprocessing = preprocessing
        self.with_priors = with_priors
        self.epoch = epoch
        self.share = share or Share()

    def __len__(self) -> int:
        return math.ceil(len(self.samples) / self.recipe.batch_size)

    def __getitem__(self, step: int) -> Batch:
        if step >= len(self):
            raise IndexError(step)
        # Batches of nearly one size: a last batch of one would upset batch normalisation.
        start, end = (len(self.samples) * i // len(self) for i in (step, step + 1))
        samples = self.samples[start:end]
        # With nothing of its own, a process keeps in step on a stand-in that counts for nothing.
        own = self.share.of(len(samples)) or range(1)
        loss, count = self.recipe.loss, 0
        if self.epoch is not None and loss.fourier_weight:
            count = math.ceil(loss.fourier_share * len(samples))
        viewed = own[: len(self.share.of(count))]
        # The network's cores wait for this batch anyway. A loader's worker has one thread.
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            loaded = list(pool.map(lambda i: self._load(samples[i], step, i, i in viewed), own))
        images = [each.image for each in loaded]
        images += [each.view for each in loaded if each.view is not None]
        priors = None
        if clean := [each.priors for each in loaded if each.priors is not None]:
            priors = torch.from_numpy(np.stack(clean + clean[: len(viewed)]))
        labels = torch.from_numpy(true_labels(samples))
        return Batch(torch.from_numpy(np.stack(images)), priors, labels, count)

    def _load(self, sample: Sample, step: int, place: int, with_view: bool) -> _Loaded:
        crop, view = sample.crop.read(), None
        if self.epoch is not None:
            # A stream for each photograph, so that a batch is the same on any number of processes.
            rng = _rng(self.recipe, 2, self.epoch, step, place)
            crop = augment(crop, self.recipe.augmentation, rng)
            view = self._fourier_view(crop, rng) if with_view else None
        priors = network_priors(crop, self.preprocessing) if self.with_priors else None
        return _Loaded(network_image(crop, self.preprocessing), view, priors)

    def _fourier_view(self, crop: Crop, rng: np.random.Generator) -> np.ndarray:
        loss = self.recipe.loss
        perturb = partial(
            perturb_low_frequencies,
            scale=1 + loss.fourier_scale * rng.uniform(-1, 1),
            noise=loss.fourier_noise,
            band=loss.fourier_band,
            rng=rng,
        )
        return network_image(crop, self.preprocessing, perturb)
