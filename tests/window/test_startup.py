import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="X11 and its libraries")


def run(*words, **variables):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    return subprocess.run(
        [sys.executable, *words],
        cwd=ROOT,
        env=environment | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )


def refusal(**variables):
    outcome = run("main.py", "--source", "demo", **variables)
    assert outcome.returncode == 1
    [line] = outcome.stderr.splitlines()
    return line


@linux_only
def test_no_display_points_to_track():
    assert "track command" in refusal()


@pytest.mark.parametrize("option", ["--source", "--model"])
def test_a_mistyped_path_gives_one_line(option):
    outcome = run("main.py", option, "missing.file", QT_QPA_PLATFORM="offscreen")
    assert (outcome.returncode, outcome.stderr.count("\n")) == (1, 1)
    assert "missing.file" in outcome.stderr


def test_a_platform_that_cannot_start_gives_one_line():
    assert "no-such-platform" in refusal(QT_QPA_PLATFORM="no-such-platform")


@linux_only
def test_a_missing_library_is_named_with_its_cure(tmp_path):
    (tmp_path / "libEGL.so.1").touch()
    line = refusal(LD_LIBRARY_PATH=str(tmp_path))
    assert "libEGL.so.1" in line and "apt install libegl1" in line


@linux_only
def test_a_clashing_opencv_is_named_with_its_cure(tmp_path):
    (tmp_path / "cv2" / "qt").mkdir(parents=True)
    (tmp_path / "cv2" / "__init__.py").touch()
    (tmp_path / "sitecustomize.py").write_text(
        "import sys, cv2; sys.path.pop(0); stand_in = sys.modules.pop('cv2');"
        "import cv2; cv2.__spec__ = stand_in.__spec__"
    )
    assert "pip uninstall" in refusal(PYTHONPATH=str(tmp_path))


def test_the_window_is_up_before_anything_heavy_is_loaded():
    script = """
import sys
from app.window.startup import start_qt
start_qt(display=True)
from app.window.desk import Desk
from app.window.launch import open_window
window = open_window(Desk(), "demo")
heavy = {"torch", "openvino", "scipy", "pyqtgraph", "matplotlib"} & set(sys.modules)
print(window.isVisible(), sorted(heavy))
window.shut_down()
"""
    outcome = run("-c", script, QT_QPA_PLATFORM="offscreen")
    assert (outcome.returncode, outcome.stdout) == (0, "True []\n")
