import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from app.batch import job
from app.cli import main
from core.inference import models
from tests.helpers import ROOT, FakeEstimator


@pytest.fixture
def estimator(monkeypatch, tmp_path):
    """The fake model that commands in this process get. They run in ``tmp_path``."""
    fake = FakeEstimator()
    monkeypatch.setattr(models, "load_estimator", lambda choice: fake)
    monkeypatch.setattr(models, "fingerprint", lambda choice: f"fake {choice.quality}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(job._estimators, "_idle", [])
    return fake


@pytest.fixture
def track(estimator, capsys):
    """Runs ``track`` here, and gives its status, its output and its errors."""

    def run(*words):
        return main(["track", *map(str, words)]), *capsys.readouterr()

    return run


@pytest.fixture
def start(tmp_path):
    """Starts ``python -m`` something in ``tmp_path``, and kills it after the test."""
    with ExitStack() as stack:

        def run(*words, delay_s=0):
            environment = os.environ | {"PYTHONPATH": str(ROOT), "FRAME_DELAY_S": str(delay_s)}
            process = subprocess.Popen(
                [sys.executable, "-m", *map(str, words)],
                cwd=tmp_path,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield run
