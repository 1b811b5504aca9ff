"""Playing, stepping and seeking in a clip."""

import math
import time
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from app.window.results import Results, last_analysed
from app.window.scenes import make_scene, scene_at
from app.window.screen import Screen, Shot
from app.window.sessions import ClipSession
from app.window.worker import Worker
from core.analysis.view import Analysis
from core.errors import Cancelled
from core.poses import Poses
from core.video.clip import Clip, FrameReader, Passing
from core.video.frame import Frame

SPEEDS = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)

_WAIT_FOR_ANALYSIS_MS = 15
_PATIENCE_S, _NEARLY_THERE = 0.04, 15
"""A seek that has taken this long, and has more than this many frames to go, is a slow one."""

_MOVED_ON = 30
"""A slow seek is abandoned once the playhead is this many frames from its target."""


class Player(QObject):
    """Decodes off the window's thread, and shows each picture together with its own poses.

    Playback that catches up with the analysis keeps pace with it. A frame further ahead is given
    to the model on its own, and its people have no IDs yet. A slow seek shows a frame that it
    passes, marked as a stand-in and with no poses, until its own is decoded.
    """

    changed = Signal()
    """The clip, the marks, the speed, or whether it is playing."""
    moved = Signal()
    failed = Signal(str)
    _passed = Signal(object, object)

    def __init__(self, parent: QObject, screen: Screen, results: Results) -> None:
        super().__init__(parent)
        self.clip: Clip | None = None
        self.index = 0
        """The frame that is on show, or on its way."""
        self.direction = 0
        """1 or -1 while playing."""
        self.speed = 1.0
        self.looping = True
        self.marks: tuple[int, int] | None = None
        self._screen, self._results = screen, results
        self._session: ClipSession | None = None
        self._started = (0.0, 0.0)
        self._preview: tuple[int, Poses] | None = None
        self._reader: tuple[Clip, FrameReader] | None = None
        self._decoder, self._previewer = Worker(self, "player"), Worker(self, "preview")
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance)
        for worker in (self._decoder, self._previewer):
            worker.failed.connect(self._give_up)
        self._passed.connect(self._show_stand_in, Qt.ConnectionType.QueuedConnection)
        results.changed.connect(self._redraw)
        screen.look_changed.connect(self._redraw)

    @property
    def time_s(self) -> float:
        return float(self.clip.times[self.index]) if self.clip else 0.0

    @property
    def settled(self) -> bool:
        """Whether all that was asked for is on show."""
        return not (self._decoder.busy or self._previewer.busy)

    def attach(self, session: ClipSession | None) -> None:
        """Play a session's clip. If that is the clip already open, keep the place and the marks."""
        self._decoder.forget()
        self._previewer.forget()
        self._session, self._preview = session, None
        clip = session.clip if session else None
        if clip is not self.clip:
            self.clip, self.index, self.marks, self.speed = clip, 0, None, 1.0
            self.direction = int(clip is not None and not clip.stills)
        if clip:
            self.seek(self.index)
        else:
            self._decoder.submit(self._close_reader)
        self.changed.emit()

    def seek(self, index: int) -> None:
        if self.clip:
            self.index = min(max(int(index), 0), len(self.clip) - 1)
            self._restart_clock()
            self._previewer.forget()
            if self._session and not self.direction:
                self._session.give_way()
            self._request()
            self.moved.emit()

    def seek_time(self, time_s: float) -> None:
        """Pause at the frame of that time."""
        if self.clip:
            self.pause()
            self.seek(self.clip.index_at(time_s))

    def step(self, frames: int) -> None:
        self.pause()
        self.seek(self.index + frames)

    def pause(self) -> None:
        if self.direction:
            self.direction = 0
            self._redraw()
            self.changed.emit()

    def play(self, direction: int = 1) -> None:
        if self.clip and len(self.clip) > 1:
            start, end = self._range()[::direction]
            self.direction = direction
            self.seek(start if self.index == end else self.index)
            self.changed.emit()

    def shuttle(self, direction: int) -> None:
        """Play one way, and faster each time that it already does."""
        faster = next((speed for speed in SPEEDS if speed > self.speed), self.speed)
        self.set_speed(faster if self.direction == direction else min(self.speed, 1))
        self.play(direction)

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self._restart_clock()
        self.changed.emit()

    def mark(self, marks: tuple[int, int] | None) -> None:
        self.marks = marks if self.clip else None
        self.changed.emit()

    def mark_in(self) -> None:
        if self.clip:
            keeps_out = self.marks and self.marks[1] >= self.index
            self.mark(
                (self.index, self.marks[1] if self.marks and keeps_out else len(self.clip) - 1)
            )

    def mark_out(self) -> None:
        self.mark((self.marks[0] if self.marks and self.marks[0] <= self.index else 0, self.index))

    def close(self) -> None:
        self.attach(None)
        self._decoder.close(self._close_reader)
        self._previewer.close()

    def _range(self) -> tuple[int, int]:
        """What playback stays inside."""
        assert self.clip
        if self.marks and self.marks[0] <= self.index <= self.marks[1] != self.marks[0]:
            return self.marks
        return 0, len(self.clip) - 1

    def _restart_clock(self) -> None:
        self._started = time.perf_counter(), self.time_s

    def _advance(self) -> None:
        if not (self.clip and self.direction and self.settled):
            return
        start, end = self._range()[:: self.direction]
        if self.index == end:
            self.play(self.direction) if self.looping and start != end else self.pause()
            return
        elapsed = (time.perf_counter() - self._started[0]) * self.speed
        due = self._started[1] + self.direction * elapsed
        following = self.index + self.direction
        early_s = self.direction * (self.clip.times[following] - due) / self.speed
        if early_s > 0.001:
            self._timer.start(min(100, max(1, int(1000 * early_s))))
            return
        target = sorted((following, self.clip.index_at(due), end))[1]
        reached = last_analysed(self._results.analysis)
        if self._session and self._session.analysing and self.index - 1 <= reached < target:
            self._results.refresh()
            if reached <= self.index:
                self._timer.start(_WAIT_FOR_ANALYSIS_MS)
                return
            self.index = following
            self._restart_clock()
        else:
            self.index = target
        self._request(in_sequence=True)
        self.moved.emit()

    def _redraw(self) -> None:
        shot = self._screen.shot
        waiting = self.index >= last_analysed(self._results.analysis) - 1 or self.index == 0
        if not self.direction or (waiting and self.settled and shot and not len(shot.scene.poses)):
            self._request()

    def _request(self, in_sequence: bool = False) -> None:
        if self.clip:
            read = partial(
                self._read,
                self.clip,
                self.index,
                self._results.analysis,
                time.perf_counter(),
                in_sequence,
            )
            self._decoder.submit(read, self._arrive)

    def _read(
        self, clip: Clip, index: int, analysis: Analysis | None, since: float, in_sequence: bool
    ) -> tuple[Shot, bool]:
        """On the decoder's thread: a shot, and whether the analysis had reached it."""
        if self._reader is None or self._reader[0] is not clip:
            self._close_reader()
            self._reader = clip, clip.reader()
        passing = None if in_sequence else self._watch_seek(clip, index, since)
        frame = self._reader[1].frame(index, passing)
        shot = Shot(frame, since, in_sequence, picture=self._screen.scaled(frame))
        if analysis and frame.index <= last_analysed(analysis):
            return replace(shot, scene=scene_at(analysis, frame, self._screen.look)), True
        return shot, False

    def _watch_seek(self, clip: Clip, index: int, since: float) -> Passing:
        """What the decoder's thread does with the frames on the way to ``index``."""
        started, offered = time.perf_counter(), False

        def passing(frame: Frame) -> None:
            nonlocal offered
            if session := self._session:
                session.give_way()
            if time.perf_counter() - started < _PATIENCE_S or index - frame.index <= _NEARLY_THERE:
                return
            if not offered:
                offered, picture = True, self._screen.scaled(frame)
                self._passed.emit(clip, Shot(frame, since, False, picture=picture))
            if clip is not self.clip or abs(self.index - index) > _MOVED_ON:
                raise Cancelled

        return passing

    def _show_stand_in(self, clip: Clip, shot: Shot) -> None:
        """Unless an exact frame on show is nearer to the playhead."""
        shown = self._screen.shot
        distance = (
            abs(shown.frame.index - self.index)
            if shown and shown.stands_in_for is None
            else math.inf
        )
        if clip is self.clip and abs(shot.frame.index - self.index) < distance:
            self._screen.show(replace(shot, stands_in_for=self.index))

    def _close_reader(self) -> None:
        if self._reader:
            self._reader[1].close()
        self._reader = None

    def _arrive(self, outcome: tuple[Shot, bool]) -> None:
        shot, analysed = outcome
        session = self._session
        if analysed or not (session and session.device and shot.frame.index):
            self._previewer.forget()
            self._show(shot)
        elif self._preview and self._preview[0] == shot.frame.index:
            self._show_preview(shot, self._preview[1])
        else:
            if not shot.in_sequence:
                self._screen.show(shot)
            if shot.frame.index == self.index:
                work = partial(session.preview, shot.frame)
                self._previewer.submit(work, partial(self._show_preview, shot))
            self._advance()

    def _show_preview(self, shot: Shot, poses: Poses) -> None:
        self._preview = shot.frame.index, poses
        look = replace(self._screen.look, chosen=None)
        self._show(replace(shot, scene=make_scene(poses, Poses.empty(), {}, look)))

    def _show(self, shot: Shot) -> None:
        self._screen.show(shot)
        self._advance()

    def _give_up(self, problem: str) -> None:
        self.direction = 0
        self.changed.emit()
        self.failed.emit(problem)
