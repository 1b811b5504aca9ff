"""What is on show, and how smoothly it gets there."""

import statistics
import time
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from app.window.overlay import Scene
from app.window.scenes import Look
from core.video.frame import Frame, Picture, Size, resize

_METERED_S = 2.0


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame, with the scene that was found in it."""

    frame: Frame
    since: float
    """The ``time.perf_counter`` at which it was captured or asked for."""
    in_sequence: bool
    """Whether frames skipped since the last shot count as dropped."""
    scene: Scene = field(default_factory=Scene)
    picture: Picture | None = None
    """From ``Screen.scaled``, if another thread had the time to make it."""
    stands_in_for: int | None = None
    """The frame that a slow seek is on its way to, if this is only one that it passed."""


class Screen(QObject):
    """Holds the shot and the look. The video view paints them, and reports back."""

    shown = Signal()
    look_changed = Signal()
    painted = Signal(object)
    """A shot, the first time that it is painted."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.shot: Shot | None = None
        self.look = Look()
        self.room = (640.0, 360.0)
        """The view's size in device pixels."""
        self.zoom = 1.0
        self.dropped = 0
        self._last_painted: Shot | None = None
        self._paints: deque[tuple[float, float]] = deque(maxlen=256)

    def fitted_size(self, frame: Frame) -> Size:
        width, height = frame.size
        scale = min(self.room[0] / width, self.room[1] / height)
        # FFmpeg scales to odd sizes several times more slowly.
        return max(2, int(width * scale) // 2 * 2), max(2, int(height * scale) // 2 * 2)

    def pixel_size(self, frame: Frame) -> Size:
        """The size at which painting a frame is a plain copy, or its own while zoomed in."""
        return self.fitted_size(frame) if self.zoom == 1 else frame.size

    def scaled(self, frame: Frame) -> Picture:
        """A frame's pixels at ``pixel_size``. Any thread may call."""
        size = self.pixel_size(frame)
        # Converting colour is cheapest at the smaller of the two sizes.
        return resize(frame.render(min(size, frame.size)), size)

    def show(self, shot: Shot | None) -> None:
        if shot is None:
            self.zoom, self.dropped, self._last_painted = 1.0, 0, None
            self._paints.clear()
        self.shot = shot
        self.shown.emit()

    def change_look(self, **changes: Any) -> None:
        self.look = replace(self.look, **changes)
        self.look_changed.emit()

    def note_painted(self) -> None:
        shot, last = self.shot, self._last_painted
        if shot is None or shot is last:
            return
        self._last_painted = shot
        if shot.stands_in_for is None and (last is None or last.frame.index != shot.frame.index):
            now = time.perf_counter()
            self._paints.append((now, now - shot.since))
            if last and last.in_sequence and shot.in_sequence:
                self.dropped += max(0, shot.frame.index - last.frame.index - 1)
        self.painted.emit(shot)

    def pace(self) -> tuple[float, float] | None:
        """Frames painted a second and their median delay in seconds, of late."""
        now = time.perf_counter()
        recent = [paint for paint in self._paints if paint[0] > now - _METERED_S]
        if len(recent) < 2:
            return None
        rate = (len(recent) - 1) / max(recent[-1][0] - recent[0][0], 1e-3)
        return rate, statistics.median(delay for _, delay in recent)
