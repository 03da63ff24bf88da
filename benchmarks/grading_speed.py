"""From camera file to decision, gate included, beside the usual script and the bare parts (Linux).

python benchmarks/grading_speed.py speed FOLDER    # of large JPEGs
python benchmarks/grading_speed.py memory FOLDER --counts 30 3000
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import onnxruntime
import simplejpeg
from PIL import Image

import retigrade

ROUNDS = 5


def usual_script(files):
    """Pillow, a resize to 512 and an eager ResNet-50 in batches of 8."""
    import timm
    import torch

    network = timm.create_model("resnet50", num_classes=5).eval()

    def run():
        for start in range(0, len(files), 8):
            pictures = [Image.open(f).convert("RGB").resize((512, 512)) for f in files[start:][:8]]
            batch = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2).contiguous() / 255
            with torch.inference_mode():
                network(batch).softmax(dim=1)

    return run


def bare_parts(files, model):
    """The reduced decode, and each session on a ready tensor."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    graphs = [g for f in (model.gate.folder, *model.folders) for g in f.path.glob("*.onnx")]
    graphs = [g for g in graphs if g.stem != "model" or not g.with_stem("int8").exists()]
    sessions = [onnxruntime.InferenceSession(graph, options) for graph in graphs]
    rng = np.random.default_rng(0)
    feeds = [
        {i.name: rng.random(_shape(i), np.float32) for i in session.get_inputs()}
        for session in sessions
    ]
    for session, feed in zip(sessions, feeds, strict=True):  # no evidence, as in grading
        feed |= {i.name: np.array(False) for i in session.get_overridable_initializers()}
    side = model.lesions.size if model.lesions else model.runtime.size

    def run():
        for file in files:
            simplejpeg.decode_jpeg(file.read_bytes(), min_height=side, min_width=side)
            for session, feed in zip(sessions, feeds, strict=True):
                session.run([session.get_outputs()[0].name], feed)

    return run


def _shape(graph_input):
    return [side if isinstance(side, int) else 1 for side in graph_input.shape]


def command(path, model):
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    call = [sys.executable, "-m", "retigrade", "grade", path, "--model", model]
    process = subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def speed(files, arguments):
    cold = statistics.median(command(files[0], arguments.model)[0] for _ in range(ROUNDS))
    print(f"One photograph from a cold start: {cold:.2f} s")
    files = list(islice(cycle(files), 16))
    model = retigrade.load(arguments.model)
    grader_alone = retigrade.load(arguments.model, lesions=False)
    rivals = [
        lambda: model.grade(files),
        lambda: grader_alone.grade(files),
        usual_script(files),
        bare_parts(files, model),
    ]
    rounds = [[timeit.timeit(run, number=1) / len(files) for run in rivals] for _ in range(ROUNDS)]
    own, alone, usual, bare = np.median(rounds, axis=0)
    print(f"retigrade: {1000 * own:.0f} ms a photograph")
    print(f"Without lesions: {1000 * alone:.0f} ms; they make it {own / alone:.2f} times as long")
    print(f"The usual script: {1000 * usual:.0f} ms; retigrade is {usual / own:.2f} times as fast")
    print(f"The bare parts: {1000 * bare:.0f} ms; retigrade costs {own / bare:.2f} times that")


def memory(files, arguments):
    peaks = []
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as folder:
            for i, file in enumerate(islice(cycle(files), count)):
                Path(folder, f"{i}.jpg").symlink_to(file.resolve())
            peaks.append(command(folder, arguments.model)[1])
        print(
            f"{count} photographs: {peaks[-1]:.0f} MB, {peaks[-1] / peaks[0]:.2f} times the first"
        )


def main():
    measures = {each.__name__: each for each in (speed, memory)}
    parser = argparse.ArgumentParser()
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="dr")
    parser.add_argument("--counts", type=int, nargs="+", default=[30, 3000])
    arguments = parser.parse_args()
    measures[arguments.measure](sorted(arguments.folder.iterdir()), arguments)


if __name__ == "__main__":
    main()
