import csv
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from app.cli import main
from core.inference.catalogue import MODELS
from core.network.checkpoints import load_network

MAIN = Path(__file__).parents[2] / "main.py"


@pytest.fixture
def words(make_set, tmp_path):
    files = [
        "--annotations",
        str(make_set()),
        "--output",
        str(tmp_path / "run"),
        "--model",
        "blaze",
    ]
    return [
        "train",
        *files,
        "--initial",
        "random",
        "--size",
        "64",
        "--batch",
        "4",
        "--device",
        "cpu",
    ]


def last_row(folder):
    with (folder / "run" / "losses.csv").open() as file:
        return list(csv.DictReader(file))[-1]


def test_a_run_resumes_and_refuses_other_settings(words, tmp_path, capsys):
    assert main([*words, "--epochs", "1"]) == 0
    first = load_network(tmp_path / "run" / "model.safetensors")
    assert main([*words, "--epochs", "2"]) == 0
    second = load_network(tmp_path / "run" / "model.safetensors")
    assert (last_row(tmp_path)["step"], last_row(tmp_path)["crops"]) == ("2", "8")
    assert not torch.equal(first.backbone.reduce[0].weight, second.backbone.reduce[0].weight)
    assert (tmp_path / "run" / "losses.png").read_bytes().startswith(b"\x89PNG")

    assert main([*words, "--epochs", "2"]) == 0
    assert last_row(tmp_path)["step"] == "2"
    assert main([*words, "--epochs", "3", "--no-two-hop"]) == 1
    assert "another two_hop" in capsys.readouterr().err


def test_tuning_the_embedded_model_leaves_its_first_stages_alone(words, tmp_path):
    assert main([*words, "--model", "lite", "--initial", "trained", "--epochs", "2"]) == 0
    before, after = (
        load_network(path).backbone.encoder.stages.state_dict()
        for path in (MODELS["lite"].path, tmp_path / "run" / "model.safetensors")
    )
    changed = {key[0] for key, value in before.items() if not torch.equal(value, after[key])}
    assert changed == set("345")


def test_a_time_budget_ends_the_run_and_switches_are_saved(words, tmp_path):
    assert main([*words, "--minutes", "0.0001", "--no-auxiliary-heatmap"]) == 0
    assert float(last_row(tmp_path)["minutes"]) >= 0.0001
    assert load_network(tmp_path / "run" / "model.safetensors").head.heatmap is None


def test_a_damaged_checkpoint_is_left_alone(words, tmp_path, capsys):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "checkpoint.pt").write_bytes(b"cut short")
    assert main([*words, "--epochs", "1"]) == 1
    assert "checkpoint.pt is damaged" in capsys.readouterr().err
    assert (tmp_path / "run" / "checkpoint.pt").read_bytes() == b"cut short"


def test_two_processes_share_each_batch(words, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    local = [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    subprocess.run([*torchrun, *local, MAIN, *words, "--epochs", "2"], check=True, timeout=300)
    assert (last_row(tmp_path)["step"], last_row(tmp_path)["crops"]) == ("2", "8")


def test_the_part_model_refuses_a_budget_that_it_would_not_keep(words, capsys):
    assert main([*words, "--model", "dpm", "--minutes", "1"]) == 1
    assert "--minutes does not apply" in capsys.readouterr().err
