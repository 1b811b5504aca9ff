import subprocess
import sys

import pytest

from tests.helpers import ROOT

SCRIPT = """
import gc, signal, sys, threading
from app.terminal import stop_on_interrupt
from core.inference.estimator import ModelChoice
from core.inference.models import load_estimator
from core.video.frame import Frame
from tests.helpers import numbered_picture

def used_model():
    model = load_estimator(ModelChoice(device="cpu", quality="fast"))
    model.estimate(Frame.from_picture(numbered_picture(0)))
    return model

def free_on_another_thread():
    used_model()
    collector = threading.Thread(target=gc.collect)
    collector.start()
    collector.join()

def free_the_older_first():
    models = [used_model(), used_model()]
    while models:
        del models[0]
        gc.collect()

gc.disable()
globals()[sys.argv[1]]()
with stop_on_interrupt() as stop:
    signal.raise_signal(signal.SIGINT)
    assert stop.wait(20)
"""


@pytest.mark.parametrize("freeing", ["free_on_another_thread", "free_the_older_first"])
def test_ctrl_c_works_after_a_model_is_freed(freeing):
    command = [sys.executable, "-c", SCRIPT, freeing]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
