"""What is on show, and how smoothly it gets there."""

from __future__ import annotations

import statistics
import time
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from app.window.overlay import Scene, image_over
from app.window.scenes import Look
from core.video.frame import Frame, Size

_METERED_S = 2.0


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame, its pixels as the screen wants them, and the scene that was found in it."""

    frame: Frame
    image: QImage
    since: float
    """The ``time.perf_counter`` at which it was captured or asked for."""
    scene: Scene = field(default_factory=Scene)
    in_sequence: bool = False
    """Whether frames skipped since the last shot count as dropped."""


def render(frame: Frame, size: Size) -> QImage:
    return image_over(cv2.cvtColor(frame.render(size), cv2.COLOR_BGR2BGRA))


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
        return max(2, int(width * scale)), max(2, int(height * scale))

    def pixel_size(self, frame: Frame) -> Size:
        """The size at which painting a frame is a plain copy, or its own while zoomed in."""
        return self.fitted_size(frame) if self.zoom == 1 else frame.size

    def prepare(self, frame: Frame, since: float, in_sequence: bool) -> Shot:
        """A shot with nobody in it yet. Any thread may call."""
        return Shot(frame, render(frame, self.pixel_size(frame)), since, in_sequence=in_sequence)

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
        if last is None or last.frame.index != shot.frame.index:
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
