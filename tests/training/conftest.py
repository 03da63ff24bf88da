"""An export takes far longer than the training of these networks, so tests avoid or share one."""

from unittest.mock import patch

import pytest
import torch

from retigrade.training import load_recipe, train

SMALL_RECIPE = """
arch = "test_resnet"
pretrained = false
size = 32
epochs = 8
batch_size = 8
learning_rate = 5e-3
mixed_precision = false
"""


class TrainedError(Exception):
    pass


@pytest.fixture(scope="session")
def small_recipe(once):
    return once("small.toml", lambda file: file.write_text(SMALL_RECIPE))


@pytest.fixture(scope="session")
def small_run(once, clinic, small_recipe):
    """A finished run of a tiny ResNet. Tests must not change it."""
    return once("small", lambda folder: train(clinic, folder, recipe=load_recipe(small_recipe)))


@pytest.fixture
def train_only():
    """As `train`, up to the export. It returns what the checkpoint keeps of the epochs."""

    def call(labels, output, **options):
        stop = patch("retigrade.training.run.write_model", side_effect=TrainedError)
        with stop, pytest.raises(TrainedError):
            train(labels, output, **options)
        return torch.load(output / "checkpoint.ckpt")["retigrade"]

    return call
