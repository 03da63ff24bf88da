import gc
import os
from types import SimpleNamespace

import hypothesis
import pytest
from filelock import FileLock
from synthetic import DEMO, draw_clinic

import retigrade
from retigrade.cli import main
from retigrade.photos import read_photo

# Two workers share the cores, and PyTorch's idle threads would spin on them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Imports and ONNX exports make millions of objects, and would go a tenth slower.
gc.set_threshold(100_000)

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")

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


def pytest_collection_modifyitems(items):
    """Long files go first, so that neither worker is left alone with one at the end."""
    long = ("tests/training/", "tests/experiments/", "tests/test_")
    items.sort(key=lambda item: not item.nodeid.startswith(long))


@pytest.fixture(autouse=True)
def _own_data_folder(tmp_path_factory, monkeypatch):
    """The station keeps its record in the user's data folder, which no test may write to."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))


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
    """The grader alone: drawn retinas have no anatomy for a lesion model to find."""
    return retigrade.load("dr", lesions=False)


@pytest.fixture(scope="session")
def dr_without_gate():
    return retigrade.load("dr", gate=False, lesions=False)


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """Makes a file or folder for all workers together."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent

    def path_of(name, make):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / name).exists():
                make(shared / name)
        return shared / name

    return path_of


@pytest.fixture(scope="session")
def clinic(once):
    return once("clinic", lambda folder: draw_clinic(folder, patients=40)) / "clinic.csv"


@pytest.fixture(scope="session")
def quick_recipe(once):
    return once("quick.toml", lambda file: file.write_text(QUICK_RECIPE))


@pytest.fixture(scope="session")
def run(once, clinic, quick_recipe):
    """The folder of a finished run. Tests must not change it."""
    from retigrade.training import load_recipe, train

    return once("first", lambda folder: train(clinic, folder, recipe=load_recipe(quick_recipe)))


@pytest.fixture(scope="session")
def colours(once):
    """The folder of a lesion model whose answers are known."""
    from colour_lesions import write_model

    return once("colours", write_model)
