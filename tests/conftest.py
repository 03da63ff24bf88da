import os
from types import SimpleNamespace

import pytest
from synthetic import DEMO, draw_clinic

import retigrade
from retigrade.cli import main
from retigrade.photos import read_photo

# Two workers share the cores, and PyTorch's idle threads would spin on them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Small enough to train in seconds. Dropout and batch normalisation are there for resuming to get
# wrong.
QUICK_RECIPE = """
stem = "resnet10t"
pretrained = false
size = 64
epochs = 8
batch_size = 8
learning_rate = 3e-3

[network]
stem_depth = 2
width = 24
heads = 2
drop_rate = 0.1
"""


@pytest.fixture
def cli(capsys):
    """Call the command in this process."""

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return call


@pytest.fixture(scope="session")
def demo():
    return read_photo(DEMO)


@pytest.fixture(scope="session")
def dr():
    return retigrade.load("dr")


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    return draw_clinic(tmp_path_factory.mktemp("clinic"), patients=40)


@pytest.fixture(scope="session")
def quick_recipe(clinic):
    file = clinic.parent / "quick.toml"
    file.write_text(QUICK_RECIPE)
    return file


@pytest.fixture(scope="session")
def run(tmp_path_factory, clinic, quick_recipe):
    """The folder of a finished run. Tests must not change it."""
    from retigrade.training import load_recipe, train

    folder = tmp_path_factory.mktemp("runs") / "first"
    train(clinic, folder, recipe=load_recipe(quick_recipe))
    return folder
