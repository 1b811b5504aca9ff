"""A checkpoint through the CPU runtime, the cache, and the fall back from a GPU."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.baseline import seeded_network, seeded_picture
from core.errors import UserError
from core.inference import gpu, graphs
from core.inference.cpu import CpuRuntime
from core.inference.estimator import ModelChoice
from core.inference.models import fingerprint, load_estimator
from core.inference.network_estimator import NetworkEstimator
from core.network.checkpoints import load_network
from core.network.decoding import Decoder
from core.network.weights import save_weights
from core.video.frame import Frame


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """Weights, in a home folder whose cache already holds their graph."""
    path = tmp_path_factory.mktemp("converted") / "seeded.safetensors"
    save_weights(seeded_network("blaze"), path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ADAPTIVEPOSE_HOME", str(path.parent))
        graphs.load_graph(path)
    return path


@pytest.fixture
def weights(converted, home, monkeypatch):
    monkeypatch.setenv("ADAPTIVEPOSE_HOME", str(converted.parent))
    monkeypatch.delattr(graphs, "convert")
    return converted


def frames(*widths):
    return [Frame.from_picture(seeded_picture(w, 64, i), i) for i, w in enumerate(widths)]


def guesser(weights, device="cpu"):
    return NetworkEstimator(weights, ModelChoice(device=device, quality="fast"), guesses=True)


@pytest.mark.parametrize(
    ("size", "people", "flip"), [((224, 128), 6, False), ((128, 160), 1, True)]
)
def test_one_graph_matches_torch_at_any_size_limit_and_flip(weights, size, people, flip):
    picture = seeded_picture(*size)
    decoder = Decoder(load_network(weights), people, flip)
    wanted = decoder(torch.from_numpy(picture).permute(2, 0, 1)[None]).rows()[0]
    rows = CpuRuntime(graphs.load_graph(weights), people, flip).run(picture)
    np.testing.assert_allclose(rows, wanted, atol=0.02)


def test_many_frames_come_in_order_as_they_would_alone(weights):
    estimator, given = guesser(weights), frames(*[256] * 6, 160, 256, 160, 160, 256)
    found = list(estimator.estimate_all(given))
    assert [frame for frame, _ in found] == given
    for frame, poses in found:
        np.testing.assert_allclose(
            poses.joints[:3], estimator.estimate(frame).joints[:3], atol=0.02
        )


def test_an_abandoned_run_leaves_the_estimator_fit_for_use(weights):
    estimator, given = guesser(weights), frames(*[256] * 8)
    abandoned = estimator.estimate_all(given)
    _, first = next(abandoned)
    abandoned.close()
    np.testing.assert_array_equal(next(estimator.estimate_all(given))[1].joints, first.joints)


def test_a_missing_gpu_gives_the_cpu_and_a_notice(weights):
    estimator = load_estimator(ModelChoice(str(weights), "cuda:99"))
    assert estimator.device == "CPU (float32)"
    assert estimator.notice.startswith("Running on the CPU, because")


def test_running_out_of_memory_midway_loses_no_frame(weights, monkeypatch):
    real, batches = gpu.GpuRuntime, []

    def decode(launcher):
        batches.append(launcher)
        if len(batches) == 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return torch.zeros(8, 20, 68)

    monkeypatch.setattr(gpu, "GpuRuntime", lambda network, _, *rest: real(network, "cpu", *rest))
    monkeypatch.setattr(gpu._Launcher, "_decode", decode)
    estimator, given = guesser(weights, "cuda"), frames(*[256] * 26)
    found = list(estimator.estimate_all(given))
    assert [frame for frame, _ in found] == given
    assert [len(poses) > 0 for _, poses in found] == [False] * 8 + [True] * 18
    assert "out of memory" in estimator.notice
    assert estimator.device == "CPU (float32)"


def test_a_damaged_cache_is_made_again(converted, home, monkeypatch):
    shutil.copytree(converted.parent / "cache", home / "cache")
    (cached,) = home.glob("cache/graphs/*/graph.xml")
    graph = graphs.read_graph(cached)
    monkeypatch.setattr(graphs, "convert", lambda _: graph)
    os.truncate(cached.with_suffix(".bin"), 1000)
    with pytest.raises(UserError, match="damaged"):
        graphs.read_graph(cached)
    assert graphs.load_graph(converted) is graph
    assert graphs.architecture_of(graphs.read_graph(cached)) == "blaze"


def test_the_fingerprint_follows_contents_and_settings_alone(tmp_path):
    for name, contents in (("a", b"1"), ("b", b"1"), ("c", b"2")):
        (tmp_path / name).write_bytes(contents)
    choice = ModelChoice(str(tmp_path / "a"))
    same = [choice, replace(choice, model=str(tmp_path / "b")), replace(choice, device="cuda")]
    others = [
        replace(choice, model=str(tmp_path / "c")),
        replace(choice, quality="fast"),
        replace(choice, max_people=3),
    ]
    assert len(set(map(fingerprint, same))) == 1
    assert len(set(map(fingerprint, [choice, *others]))) == 4
    before = fingerprint(choice)
    (tmp_path / "a").write_bytes(b"retrained")
    assert fingerprint(choice) != before


@pytest.mark.parametrize(
    ("model", "message"), [("dla34", "models --download dla34"), ("dla43", "neither a file nor")]
)
def test_a_model_that_is_not_there_says_what_to_do(model, message):
    with pytest.raises(UserError, match=message):
        load_estimator(ModelChoice(model))
