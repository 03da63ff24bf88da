"""Batches as a pure function of seed, epoch and step, which is what makes resuming exact."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from lightning.fabric.utilities import suggested_max_num_workers
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from retigrade.models import Preprocessing
from retigrade.retina import Crop, network_image, network_priors
from retigrade.training.recipe import Recipe
from retigrade.training.samples import Sample, true_labels
from retigrade.training.shards import Shard


class Inputs(NamedTuple):
    images: Tensor  # (B, 3, S, S)
    priors: Tensor | None  # (B, 2, S, S)


class Batch(NamedTuple):
    """B photographs to train on. Of crops, priors and seeds, a process holds only its shard."""

    crops: Tensor  # (B, 4, S, S) bytes: the colours and the field of view
    priors: Tensor | None  # (B, 2, S, S)
    seeds: Sequence[int]  # of each one's augmentation
    labels: Tensor  # (B,), or (B, findings)
    sources: Sequence[str]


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


class _Steps:
    def __init__(
        self,
        samples: Sequence[Sample],
        recipe: Recipe,
        preprocessing: Preprocessing,
        with_priors: bool,
        shard: Shard | None = None,
    ) -> None:
        self.samples = samples
        self.recipe = recipe
        self.preprocessing = preprocessing
        self.with_priors = with_priors
        self.shard = shard or Shard()

    def __len__(self) -> int:
        return math.ceil(len(self.samples) / self.recipe.batch_size)

    def members(self, step: int) -> tuple[Sequence[Sample], range]:
        """The whole batch, and this process's places in it."""
        if step >= len(self):
            raise IndexError(step)
        # Batches of nearly one size: a last batch of one would upset batch normalisation.
        start, end = (len(self.samples) * i // len(self) for i in (step, step + 1))
        # With nothing of its own, a process keeps in step on a stand-in that counts for nothing.
        return self.samples[start:end], self.shard.of(end - start) or range(1)

    def _read(
        self, samples: Sequence[Sample], as_planes: Callable[[Crop], np.ndarray]
    ) -> tuple[Tensor, Tensor | None]:
        # The network's cores wait for this batch anyway. A loader's worker has one thread.
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            crops = list(pool.map(lambda sample: sample.crop.read(), samples))
            planes = torch.from_numpy(np.stack(list(pool.map(as_planes, crops))))
            if not self.with_priors:
                return planes, None
            priors = pool.map(lambda crop: network_priors(crop, self.preprocessing), crops)
            return planes, torch.from_numpy(np.stack(list(priors)))


class HeldOutBatches(_Steps, Dataset[tuple[Inputs, int]]):
    """The samples as they are graded, with the size of each whole batch."""

    def __getitem__(self, step: int) -> tuple[Inputs, int]:
        samples, own = self.members(step)
        read = self._read(
            [samples[i] for i in own], lambda crop: network_image(crop, self.preprocessing)
        )
        return Inputs(*read), len(samples)


class Batches(_Steps, Dataset[Batch]):
    """One epoch's shuffled draw."""

    def __init__(
        self,
        samples: Sequence[Sample],
        recipe: Recipe,
        preprocessing: Preprocessing,
        with_priors: bool,
        epoch: int,
        shard: Shard | None = None,
    ) -> None:
        drawn = draw_epoch(samples, recipe, epoch)
        super().__init__(drawn, recipe, preprocessing, with_priors, shard)
        self.epoch = epoch

    def __getitem__(self, step: int) -> Batch:
        samples, own = self.members(step)
        crops, priors = self._read([samples[i] for i in own], _planes)
        seeds = [int(_rng(self.recipe, 2, self.epoch, step, i).integers(2**63)) for i in own]
        labels = torch.from_numpy(true_labels(samples))
        return Batch(crops, priors, seeds, labels, [sample.example.source for sample in samples])


def _planes(crop: Crop) -> np.ndarray:
    return np.concatenate([crop.pixels.transpose(2, 0, 1), crop.inside[None]])


def loader(batches: Dataset[Any], device: torch.device, devices: int) -> DataLoader[Any]:
    """For one of a node's `devices`."""
    workers = _workers(device, devices)
    return DataLoader(
        batches,
        batch_size=None,
        num_workers=workers,
        # Started otherwise, as Python 3.14 would, each runs the caller's script again.
        multiprocessing_context="fork" if workers else None,
        pin_memory=device.type == "cuda",
        worker_init_fn=_one_thread,
    )


def _workers(device: torch.device, devices: int) -> int:
    """None on a CPU, whose cores the network needs, and none where forking is not safe."""
    if device.type != "cuda" or sys.platform != "linux":
        return 0
    return min(12, suggested_max_num_workers(devices))


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork
