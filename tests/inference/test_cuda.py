"""The GPU runtime against float32 on the CPU. Its eager half runs on the CPU as well."""

import copy

import numpy as np
import pytest
import torch

from benchmarks.baseline import joint_distances, seeded_network, seeded_picture
from core.inference.gpu import GpuRuntime
from core.inference.runtime import DeviceError
from core.network.decoding import Decoder

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no mps device")
CUDA, MPS = pytest.param("cuda", marks=needs_cuda), pytest.param("mps", marks=needs_mps)


def assert_matches(rows, decoder, picture):
    with torch.no_grad():
        wanted = decoder(torch.from_numpy(picture).permute(2, 0, 1)[None])
    apart = joint_distances(rows, wanted.centers[0].numpy(), wanted.joints[0].numpy())
    assert len(apart) >= 3
    assert np.median(apart) < 0.25
    ours, theirs = np.nonzero((rows[:, None, 1:3] == wanted.centers[0].numpy()).all(2))
    assert rows[ours, 0] == pytest.approx(wanted.scores[0].numpy()[theirs], rel=0.15)


def load(architecture, device, flip=False):
    network = seeded_network(architecture)
    return Decoder(copy.deepcopy(network), 5, flip), GpuRuntime(network, device, 5, flip)


@pytest.mark.parametrize("device", [CUDA, MPS])
@pytest.mark.parametrize(
    ("architecture", "flip"),
    [("blaze", False), ("blaze", True), ("dla34", True), ("hrnet-w32", False)],
)
def test_eager_runs_and_replays_match_the_cpu(device, architecture, flip):
    decoder, runtime = load(architecture, device, flip)
    for seed in range(5):
        picture = seeded_picture(256, 192, seed)
        assert_matches(runtime.run(picture), decoder, picture)


@pytest.mark.parametrize("device", [CUDA, MPS, "cpu"])
def test_batches_keep_their_order_across_sizes(device):
    decoder, runtime = load("blaze", device)
    widths = [160] * (38 if device == "cuda" else 9) + [128, 192, 160]
    pictures = [seeded_picture(width, 128, seed) for seed, width in enumerate(widths)]
    for rows, picture in zip(list(runtime.run_all(pictures)), pictures, strict=True):
        assert_matches(rows, decoder, picture)


@pytest.mark.parametrize("device", [CUDA, MPS, "cpu"])
def test_a_single_picture_between_batches_disturbs_neither(device):
    decoder, runtime = load("blaze", device)
    pictures = [seeded_picture(width, 128, width) for width in (128, 160, 192)]
    many, single = runtime.run_all(pictures), seeded_picture(160, 128, 1)
    first = next(many)
    assert_matches(runtime.run(single), decoder, single)
    for rows, picture in zip([first, *many], pictures, strict=True):
        assert_matches(rows, decoder, picture)


@needs_cuda
def test_a_steady_size_is_replayed_without_running_python(monkeypatch):
    decoder, runtime = load("blaze", "cuda")
    for _ in range(3):
        runtime.run(seeded_picture(160, 128))
    picture = seeded_picture(160, 128, 1)
    with monkeypatch.context() as patch:
        patch.delattr(Decoder, "decode")
        rows = runtime.run(picture)
    assert_matches(rows, decoder, picture)


def test_a_device_that_is_not_there_is_a_device_error():
    with pytest.raises(DeviceError, match="PyTorch"):
        GpuRuntime(seeded_network("blaze"), "cuda:99", 5, False)
