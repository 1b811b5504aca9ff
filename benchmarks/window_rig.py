"""Drives the real window from a script."""

import itertools
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from PySide6.QtCore import QEventLoop, QObject, Qt, QTimer

from app.window.desk import Desk
from app.window.launch import open_window
from app.window.main_window import MainWindow
from app.window.startup import start_qt
from core.video.clip import Clip
from core.video.frame import Size
from core.video.live import LiveSource, looping
from core.video.sources import DEMO, open_clip, open_source

CAMERA = "looping:"
"""Before a clip's path, it makes ``open_or_loop`` play that clip as a camera."""


def open_or_loop(text: str, stop: threading.Event) -> Clip | LiveSource:
    if text.startswith(CAMERA):
        return looping(open_clip(Path(text.removeprefix(CAMERA))))
    return open_source(text, stop)


@contextmanager
def scratch_home() -> Iterator[Path]:
    """Keep results and preferences away from the user's own. No display is needed."""
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory(prefix="adaptivepose-") as folder:
        os.environ["ADAPTIVEPOSE_HOME"] = folder
        yield Path(folder)


@contextmanager
def window_on(make_desk: Callable[[], Desk], size: Size = (1440, 900)) -> Iterator[MainWindow]:
    start_qt(display=True)
    window = open_window(make_desk(), None)
    window.resize(*size)
    try:
        yield window
    finally:
        window.shut_down()
        window.deleteLater()


def run_for(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop, loop.quit)
    loop.exec()


def run_until(condition: Callable[[], object], timeout_s: float = 300) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The window did not get there in time")
        run_for(0.01)


def run_until_analysed(desk: Desk) -> None:
    run_until(lambda: not desk.opening and desk.session and not desk.session.analysing)
    run_until(lambda: desk.results.bench is (desk.session and desk.session.bench))
    run_until(lambda: desk.results.settled)


class StallMeter(QObject):
    """The longest time for which the window's thread has not got round to a timer."""

    def __init__(self) -> None:
        super().__init__()
        self._longest_s, self._last = 0.0, time.perf_counter()
        timer = QTimer(self, interval=5, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(self._tick)
        timer.start()

    def take_ms(self) -> float:
        """The longest since the last call."""
        self._tick()
        longest_s, self._longest_s = self._longest_s, 0.0
        return 1000 * longest_s

    def _tick(self) -> None:
        now = time.perf_counter()
        self._longest_s, self._last = max(self._longest_s, now - self._last), now


def write_demo(path: Path, size: Size, frames: int, key_every: int = 60) -> Path:
    """The demo clip, stretched and repeated, as H.264 at 30 frames/s."""
    demo = open_clip(DEMO)
    repeated = itertools.chain.from_iterable(demo.frames() for _ in itertools.count())
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "g": str(key_every), "sc_threshold": "0"}
        stream = container.add_stream("libx264", 30, options)
        assert isinstance(stream, av.VideoStream)
        stream.cctx.width, stream.cctx.height = size
        for frame in itertools.islice(repeated, frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.render(size), "bgr24")))
        container.mux(stream.encode(None))
    return path
