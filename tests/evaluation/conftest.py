import json
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax

from retigrade.evaluation.reporting import plots
from retigrade.tables import write_table


@pytest.fixture
def study():
    """Labels and predictions of both eyes of some patients, as rows, with their arrays."""

    def draw(count=200, seed=0, noise=0.9):
        truth = np.random.default_rng(0).choice(5, count, p=[0.4, 0.15, 0.2, 0.15, 0.1])
        seen = truth + np.random.default_rng(seed + 1).normal(0, noise, count)
        p = softmax(-((np.arange(5) - seen[:, None]) ** 2), axis=1)
        refer = p[:, 2:].sum(axis=1) >= 0.4
        labels = [
            {"image": f"{i}", "grade": g, "patient": f"P{i // 2}", "eye": ("OS", "OD")[i % 2]}
            for i, g in enumerate(truth.tolist())
        ]
        rows = [
            {"path": f"C:\\exports\\{i}.JPG", "status": "graded", "label": int(own.argmax())}
            | {f"p_{grade}": float(own[grade]) for grade in range(5)}
            | {"decision": "refer" if refer[i] else "no_refer"}
            for i, own in enumerate(p)
        ]
        return SimpleNamespace(labels=labels, rows=rows, truth=truth, p=p, refer=refer)

    return draw


@pytest.fixture
def scored(cli, tmp_path, monkeypatch):
    """Run `evaluate --predictions` on rows, and read what it wrote. Plots are slow."""

    def call(labels, rows, *options, name="out", suffix=".csv", drawn=False):
        table, file = tmp_path / f"{name}-labels.csv", tmp_path / f"{name}-rows{suffix}"
        write_table(table, labels)
        write_table(file, rows)
        with monkeypatch.context() as patch:
            if not drawn:
                patch.setattr(plots, "roc", lambda *_: "")
                patch.setattr(plots, "reliability", lambda *_: "")
            done = cli("evaluate", table, "--predictions", file, "-o", tmp_path / name, *options)
        done.folder = tmp_path / name
        if done.status == 0:
            done.json = json.loads((done.folder / "metrics.json").read_text())
            done.page = (done.folder / "report.html").read_text(encoding="utf-8")
            done.values = {
                key: own["value"]
                for key, own in done.json.items()
                if isinstance(own, dict) and "value" in own
            }
        return done

    return call
