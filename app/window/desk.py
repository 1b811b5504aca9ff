"""The window's state: the open source, the model, and the models that the views watch."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from app.estimators import Estimators
from app.window.player import Player
from app.window.results import Results
from app.window.scenes import TRAIL_S, make_scene
from app.window.screen import Screen, Shot
from app.window.sessions import ClipSession, KeptSession, LiveSession, Notice, Session, Setup
from app.window.worker import Worker
from core.errors import UserError, describe
from core.inference.estimator import DEFAULT_THRESHOLD, Estimator, ModelChoice
from core.inference.models import load_estimator
from core.pipeline import Result
from core.video.clip import Clip
from core.video.live import LiveSource
from core.video.sources import open_source

_POLL_MS = 250


class Desk(QObject):
    """Opens sources and keeps one session running. Call from the window's thread."""

    changed = Signal()
    """The source, the model, or how far they have got."""
    opened = Signal(str)
    """A source, as the user gave it."""
    noticed = Signal(object)
    _poked = Signal()
    _said = Signal(object)

    def __init__(
        self,
        choice: ModelChoice | None = None,
        threshold: float = DEFAULT_THRESHOLD,
        load: Callable[[ModelChoice], Estimator] = load_estimator,
        opener: Callable[[str, threading.Event], Clip | LiveSource] = open_source,
    ) -> None:
        super().__init__()
        self.choice, self.threshold = choice or ModelChoice(), threshold
        self.session: Session | None = None
        self.frozen = False
        """Whether a live picture is held still, while its tracking carries on."""
        self.screen, self.results = Screen(self), Results(self)
        self.player = Player(self, self.screen, self.results)
        self._estimators, self._open_source = Estimators(load), opener
        self._text = self._model_notice = ""
        self._ending: list[Session] = []
        self._status: tuple[object, ...] = ()
        self._live_result: Result | None = None
        self._opener, self._saver = Worker(self, "opener"), Worker(self, "saver")
        self._stop_opening = threading.Event()
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._follow)
        self._timer.start()
        self._poked.connect(self._follow, Qt.ConnectionType.QueuedConnection)
        self._said.connect(self.noticed, Qt.ConnectionType.QueuedConnection)
        for part in (self._opener, self._saver, self.results, self.player):
            part.failed.connect(self.warn)
        self.results.chosen_changed.connect(self._show_chosen)
        self.screen.look_changed.connect(self._show_live)

    @property
    def live(self) -> LiveSession | None:
        return self.session if isinstance(self.session, LiveSession) else None

    @property
    def opening(self) -> bool:
        return self._opener.busy

    @property
    def source_name(self) -> str:
        """For people to read. A stream's has no password in it."""
        source = self.live.source if self.live else self.player.clip
        return source.name if source else ""

    @property
    def playing(self) -> bool:
        return not self.frozen if self.live else bool(self.player.direction)

    @property
    def recording(self) -> bool:
        return bool(self.live and self.live.recording_to)

    @property
    def showing_kept(self) -> bool:
        """Whether the results on show are not those of the chosen model and threshold."""
        return isinstance(self.session, KeptSession)

    def warn(self, text: str) -> None:
        self.noticed.emit(Notice(text))

    def open(self, text: str) -> None:
        """Open what ``--source`` takes. If that fails, what is open stays open."""
        self._abandon_opening()
        work = partial(self._open_source, text, self._stop_opening)
        self._opener.submit(work, partial(self._switch, text))
        self._follow()

    def close_source(self) -> None:
        self._abandon_opening()
        self._begin(None)

    def use_model(self, choice: ModelChoice, threshold: float) -> None:
        """Start on the open source's results for this model. The others are kept.

        Choosing the same again retries an analysis that failed, or leaves earlier results.
        """
        same = (choice, threshold) == (self.choice, self.threshold)
        if same and not (self.showing_kept or (self.session and self.session.failed)):
            return
        self.choice, self.threshold = choice, threshold
        if self.player.clip:
            self._begin(self.player.clip)
        elif self.live and not self.opening:
            self.open(self._text)
        self.changed.emit()

    def show_kept(self, results: Path) -> None:
        """Work on other results of the open clip."""
        if self.player.clip:
            self._begin(self.player.clip, results)

    def toggle_playing(self) -> None:
        if self.live:
            self.frozen = not self.frozen
            self._show_live()
            self._follow()
        elif self.playing:
            self.player.pause()
        else:
            self.player.play()

    def start_recording(self, path: Path) -> None:
        try:
            if self.live:
                self.live.start_recording(path)
        except (UserError, OSError) as error:
            self.warn(describe(error))
        self._follow()

    def stop_recording(self) -> None:
        if self.live:
            self._saver.submit(self.live.finish_recording, lambda _: self._follow())

    def close(self) -> None:
        """Stop everything, and wait until it is on disk."""
        self._timer.stop()
        self.close_source()
        for part in (self._opener, self._saver, self.player, self.results):
            part.close()
        for session in self._ending:
            session.thread.join()

    def _abandon_opening(self) -> None:
        self._opener.forget()
        self._stop_opening.set()
        self._stop_opening = threading.Event()

    def _switch(self, text: str, source: Clip | LiveSource) -> None:
        self._text = text
        self.opened.emit(text)
        self._begin(source)

    def _begin(self, source: Clip | LiveSource | None, kept: Path | None = None) -> None:
        previous, previous_live = self.session, self.live
        setup = Setup(
            self.choice, self.threshold, self._estimators, self._poked.emit, self._said.emit
        )
        self.results.attach(None)
        if source is None or source is not self.player.clip:
            self.screen.show(None)
        self.frozen, self._live_result = False, None
        if isinstance(source, LiveSource):
            self.session = LiveSession(setup, source, previous_live)
        elif source is not None and kept:
            self.session = KeptSession(setup, source, kept)
        else:
            self.session = None if source is None else ClipSession(setup, source)
        self.player.attach(self.session if isinstance(self.session, ClipSession) else None)
        if previous:
            previous.stop()
            self._ending.append(previous)
        if self.session:
            self.session.thread.start()
        self._follow()

    def _follow(self) -> None:
        """Bring the models up to date with the session's thread."""
        self._ending = [session for session in self._ending if session.thread.is_alive()]
        session, live = self.session, self.live
        status: list[object] = [session, self.opening, self.frozen, self.recording]
        if session:
            analysing = session.analysing
            if session.bench is not self.results.bench:
                self.results.attach(session.bench, live.recent if live else None)
            if self.results.growing and not analysing:
                self.results.finish()
            status += [analysing, session.device]
            if (notice := session.notice) and notice != self._model_notice:
                self._model_notice = notice
                self.warn(notice)
        if live:
            status += [live.source.problem, live.source.ended, live.newest is None, live.run]
            if live.run and live.run.recording_problem and not self._saver.busy:
                self.stop_recording()
            if not self.frozen and live.newest is not self._live_result:
                self._live_result = live.newest
                self._show_live()
        if tuple(status) != self._status:
            self._status = tuple(status)
            self.changed.emit()

    def _show_live(self) -> None:
        result, look = self._live_result, self.screen.look
        if self.live and result:
            trailing = look.layers.trails and not self.frozen
            recent = self.live.recent(TRAIL_S).poses if trailing else result.poses
            scene = make_scene(result.poses, recent, self.results.names, look)
            in_sequence = self.live.tracking and not self.frozen
            self.screen.show(Shot(result.frame, result.captured_at, in_sequence, scene))

    def _show_chosen(self) -> None:
        self.screen.change_look(chosen=self.results.chosen)
