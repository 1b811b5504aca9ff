"""The int8 graph in assets, against the weights that it was made from."""

import os
import subprocess
import sys

import numpy as np
import torch

from benchmarks.baseline import joint_distances
from core.inference.catalogue import LITE_GRAPH, MODELS
from core.inference.cpu import CpuRuntime
from core.inference.graphs import read_graph
from core.inference.models import digest
from core.inference.sizing import place
from core.network.checkpoints import load_network
from core.network.decoding import Decoder
from core.video.sources import DEMO, open_clip
from tests.helpers import ROOT

WEIGHTS = MODELS["lite"].path
ONE_FRAME = """
import sys, numpy
from core.inference.estimator import ModelChoice
from core.inference.models import load_estimator
from core.video.frame import Frame
estimator = load_estimator(ModelChoice(device="cpu"))
people = estimator.estimate(Frame.from_picture(numpy.zeros((720, 1280, 3), "uint8")))
print(estimator.device, len(people), "torch" in sys.modules, sys.modules["openvino_telemetry"])
"""


def test_the_graph_is_small_and_made_from_these_weights():
    assert read_graph(LITE_GRAPH).get_rt_info("weights_sha256").astype(str) == digest(WEIGHTS)
    assert sum(path.stat().st_size for path in LITE_GRAPH.parent.iterdir()) < 40e6


def test_int8_finds_the_joints_that_float32_does():
    runtime, decoder = (
        CpuRuntime(read_graph(LITE_GRAPH), 2, False),
        Decoder(load_network(WEIGHTS), 2),
    )
    reader, distances = open_clip(DEMO).reader(), []
    for frame in map(reader.frame, (0, 40, 80, 120)):
        picture = place(frame.size, runtime.architecture, "balanced").draw(frame)
        wanted = decoder(torch.tensor(picture).permute(2, 0, 1)[None])
        rows = runtime.run(picture)
        distances += list(
            joint_distances(rows, wanted.centers[0].numpy(), wanted.joints[0].numpy())
        )
    reader.close()
    assert len(distances) >= 4
    assert np.median(distances) < 1.5


def test_it_needs_no_torch_has_no_telemetry_and_writes_no_file(home):
    folders = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(home))
    command = [sys.executable, "-c", ONE_FRAME]
    said = subprocess.check_output(command, cwd=ROOT, env=os.environ | folders, text=True)
    assert said.strip() == "CPU (int8) 0 False None"
    assert list(home.iterdir()) == []
