"""Cameras and streams: the newest frame wins, and a lost connection is made again."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace

from core.errors import UserError
from core.video.clip import Clip
from core.video.decoding import fitted
from core.video.frame import Frame, Size

Connect = Callable[[], Generator[Frame]]
"""Opens a device and yields its frames as they come, with times on any steady clock.

It raises ``UserError`` to say why it cannot, and ``Ended`` if there will never be more.
"""

_TICK_S = 0.001
"""Times are whole milliseconds, which a recorded file can hold exactly."""


class Ended(Exception):
    """A source with a natural end has reached it."""


@dataclass(frozen=True)
class Patience:
    """How long a live source waits, in seconds."""

    retry_s: float = 1.0
    """Between attempts to connect."""
    frozen_s: float = 3.0
    """For a frame, before it gives a connection up."""
    connect_s: float = 20.0
    """For a connection's first frame."""


@dataclass(frozen=True)
class Capture:
    """A frame, and the ``time.perf_counter`` at which it arrived."""

    frame: Frame
    at: float


class LiveSource:
    """Captures on a thread of its own, from the first ``take`` on. Any thread may call.

    Frames are numbered as captured, so a dropped frame leaves a gap in the numbers and an outage
    leaves one in the times. All have the size of the first.
    """

    def __init__(self, name: str, connect: Connect, patience: Patience | None = None) -> None:
        self.name = name
        self.problem: str | None = None
        """Why no frames are coming, in one line, while that lasts."""
        self.size: Size | None = None
        self.dropped = 0
        """Frames that a newer one replaced before they were taken."""
        self.listener: Callable[[Frame], None] | None = None
        """Gets every frame, dropped or not, on the capturing thread. It must not block."""
        self._connect, self._patience = connect, patience or Patience()
        self._changed = threading.Condition()
        self._newest: Capture | None = None
        self._count = 0
        self._origin = self._last_time = self._deadline = 0.0
        self._ended = False
        self._connection: threading.Thread | None = None
        self._supervisor = threading.Thread(target=self._supervise, name="live", daemon=True)

    @property
    def ended(self) -> bool:
        """Whether there will never be another frame to take."""
        with self._changed:
            return self._ended and self._newest is None

    def take(self, timeout_s: float) -> Capture | None:
        """The newest frame that has not been taken, or None if none comes in time."""
        with self._changed:
            if self._supervisor.ident is None and not self._ended:
                self._supervisor.start()
            self._changed.wait_for(lambda: self._newest or self._ended, timeout_s)
            capture, self._newest = self._newest, None
            return capture

    def close(self) -> None:
        """Release the device. One that hangs is left to its thread, which cannot block exit."""
        with self._changed:
            self._ended = True
            threads = [self._supervisor, self._connection]
            self._changed.notify_all()
        for thread in threads:
            if thread and thread.is_alive():
                thread.join(1.0)

    def _supervise(self) -> None:
        with self._changed:
            while not self._ended:
                self._deadline = time.perf_counter() + self._patience.connect_s
                self._connection = threading.Thread(target=self._read, name="capture", daemon=True)
                self._connection.start()
                while self._connection and not self._ended:
                    left = self._deadline - time.perf_counter()
                    if left <= 0:
                        self.problem = f"{self.name} has stopped sending pictures"
                        self._connection = None
                    else:
                        self._changed.wait(left)
                self._changed.wait_for(lambda: self._ended, self._patience.retry_s)

    def _read(self) -> None:
        problem, ended, offset = f"{self.name} was disconnected", False, None
        try:
            with closing(self._connect()) as frames:
                for frame in frames:
                    with self._changed:
                        if self._ended or self._connection is not threading.current_thread():
                            return
                        offset = self._publish(frame, offset)
        except Ended:
            ended = True
        except UserError as error:
            problem = str(error)
        finally:
            with self._changed:
                if self._connection is threading.current_thread() and not self._ended:
                    self._connection = None
                    self._ended, self.problem = ended, None if ended else problem
                    self._changed.notify_all()

    def _publish(self, frame: Frame, offset: float | None) -> float:
        """Offer a frame, and return the offset from its connection's clock to this source's."""
        now = time.perf_counter()
        if self.size is None:
            self.size, self._origin, self._last_time = frame.size, now, -_TICK_S
        if offset is None or frame.time_s + offset < self._last_time - 1:
            offset = max(now - self._origin, self._last_time + _TICK_S) - frame.time_s
        self._last_time = round(max(frame.time_s + offset, self._last_time + _TICK_S), 3)
        frame = fitted(replace(frame, index=self._count, time_s=self._last_time), self.size)
        self._count += 1
        self.dropped += self._newest is not None
        self._newest, self.problem = Capture(frame, now), None
        self._deadline = now + self._patience.frozen_s
        if self.listener:
            self.listener(frame)
        self._changed.notify_all()
        return offset


def wait_until(moment: float) -> None:
    """Sleep until ``time.perf_counter`` reaches a value."""
    time.sleep(max(moment - time.perf_counter(), 0))


def looping(clip: Clip) -> LiveSource:
    """A clip that plays for ever at its own speed, as a stand-in for a camera."""

    def connect() -> Generator[Frame]:
        start = time.perf_counter()
        while True:
            for frame in clip.frames():
                wait_until(start + frame.time_s)
                yield replace(frame, time_s=start + frame.time_s)
            start += len(clip) / clip.frame_rate

    return LiveSource(clip.name, connect)
