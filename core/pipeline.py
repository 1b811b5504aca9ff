"""Source -> estimator -> tracker -> store, for the window and the command line alike."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from core.errors import UserError
from core.inference.estimator import Estimator
from core.poses import Poses
from core.recording import Recording
from core.store import Store, open_live_results
from core.tracking import Tracker
from core.video.clip import Clip
from core.video.frame import Frame
from core.video.live import LiveSource
from core.video.recorder import Recorder

COMMIT_EVERY_S = 0.5
_POLL_S = 0.1
_DECODED_AHEAD = 4


@dataclass(frozen=True, eq=False)
class Result:
    """Tracked people, with the very frame that they were found in."""

    frame: Frame
    poses: Poses
    captured_at: float
    """The ``time.perf_counter`` at which a live frame arrived, or a clip's was analysed."""


OnResult = Callable[[Result], None]
"""Called on the pipeline's thread, once the result can be read from the store."""


def run_clip(
    clip: Clip,
    store: Store,
    get_estimator: Callable[[], Estimator],
    tracker: Tracker,
    link: Callable[[Recording], Any] | None,
    on_result: OnResult | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Analyse what ``store`` lacks, and at the end keep what ``link`` returns as ``links``.

    Stopping and carrying on gives the results of an unbroken run. While another thread or process
    is at work on the same results, this waits for it.
    """
    stop, get_estimator = stop or threading.Event(), cache(get_estimator)
    lock = FileLock(store.path.with_suffix(".lock"))
    while not (store.finished or stop.is_set()):
        with suppress(Timeout), lock.acquire(timeout=_POLL_S):
            if store.finished:
                return
            # A read ends early on damage, but also when a drive goes away. Another tells which.
            start = -1
            while start < store.next_frame < len(clip) and not stop.is_set():
                start = store.next_frame
                _analyse(clip, store, get_estimator(), tracker, on_result, stop)
            if not stop.is_set():
                _finish(clip, store, link)


def _analyse(
    clip: Clip,
    store: Store,
    estimator: Estimator,
    tracker: Tracker,
    on_result: OnResult | None,
    stop: threading.Event,
) -> None:
    if snapshot := store.snapshot:
        tracker.restore(snapshot)
    commit_timer = _Timer(COMMIT_EVERY_S)
    try:
        with closing(_read_ahead(clip.frames(store.next_frame))) as frames:
            for frame, found in estimator.estimate_all(frames):
                poses = tracker.update(found, frame.time_s, frame)
                store.append(frame.index, frame.time_s, poses)
                if commit_timer.due():
                    store.commit(tracker.snapshot())
                if on_result:
                    on_result(Result(frame, poses, time.perf_counter()))
                if stop.is_set():
                    break
        store.commit(tracker.snapshot())
    finally:
        store.rollback()


def _finish(clip: Clip, store: Store, link: Callable[[Recording], Any] | None) -> None:
    if link:
        store.write("links", link(store.recording()))
    lost = len(clip) - store.count_frames()
    damage = f"{clip.name} is damaged: {lost} of its {len(clip)} frames cannot be read"
    store.write("outcome", {"problem": clip.problem or (damage if lost else None)})


def _read_ahead(frames: Generator[Frame]) -> Generator[Frame]:
    """Decode a few frames ahead on another thread, while the model works on this one."""

    def read() -> Frame | None:
        return next(frames, None)

    with closing(frames), ThreadPoolExecutor(1, "decoder") as decoder:
        coming = deque(decoder.submit(read) for _ in range(_DECODED_AHEAD))
        while frame := coming.popleft().result():
            coming.append(decoder.submit(read))
            yield frame


class _Timer:
    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._last = time.monotonic()

    def due(self) -> bool:
        if time.monotonic() - self._last < self._period_s:
            return False
        self._last = time.monotonic()
        return True


class LiveRun:
    """Analyses the newest frame of a live source, again and again, and can record the source."""

    def __init__(
        self, source: LiveSource, store: Store, estimator: Estimator, tracker: Tracker
    ) -> None:
        self.source, self.store = source, store
        self._estimator, self._tracker = estimator, tracker
        self._take: _Take | None = None
        self._take_lock = threading.Lock()

    def run(self, on_result: OnResult | None = None, stop: threading.Event | None = None) -> None:
        """Work until ``stop`` is set or the source ends. The caller closes source and store."""
        stop = stop or threading.Event()
        commit_timer = _Timer(COMMIT_EVERY_S)
        sized = False
        try:
            while not (stop.is_set() or self.source.ended):
                if capture := self.source.take(_POLL_S):
                    frame = capture.frame
                    poses = self._tracker.update(
                        self._estimator.estimate(frame), frame.time_s, frame
                    )
                    if not sized:
                        self.store.write("size", frame.size)
                        sized = True
                    self._keep(frame, poses)
                    if on_result:
                        on_result(Result(frame, poses, capture.at))
                if commit_timer.due():
                    self._commit()
        finally:
            self._commit()

    @property
    def recording_problem(self) -> str | None:
        """Why the recording in progress has stopped growing, such as a full disk."""
        take = self._take
        return take.recorder.problem if take else None

    def start_recording(self, path: Path) -> None:
        """Write every frame from now on to a new .mkv or .mp4 file. Any thread may call."""
        with self._take_lock:
            if self._take:
                raise UserError(f"{self._take.recorder.path} is still being recorded")
            self._take = _Take(path, self.store.read("method", {}))
            self.source.listener = self._take.add_frame

    def stop_recording(self) -> Store:
        """Finish the file, and return results with its frame numbers and times, to be closed.

        Their ``problem`` says whether the recording was cut short. Any thread may call.
        """
        with self._take_lock:
            take, self._take, self.source.listener = self._take, None, None
        if take is None:
            raise UserError("Nothing is being recorded")
        return take.finish()

    def _keep(self, frame: Frame, poses: Poses) -> None:
        self.store.append(frame.index, frame.time_s, poses)
        with self._take_lock:
            if self._take:
                self._take.add_result(frame, poses)

    def _commit(self) -> None:
        self.store.commit()
        with self._take_lock:
            if self._take:
                self._take.store.commit()


class _Take:
    """A recording in progress, with a copy of the results under the file's numbers and times."""

    def __init__(self, path: Path, method: dict[str, Any]) -> None:
        self.recorder = Recorder(path)
        try:
            self.store = open_live_results(str(path.absolute()), method)
        except BaseException:
            self.recorder.close()
            raise
        self._places: deque[tuple[int, int, float]] = deque()
        self._sized = False

    def add_frame(self, frame: Frame) -> None:
        if place := self.recorder.add(frame):
            self._places.append((frame.index, *place))

    def add_result(self, frame: Frame, poses: Poses) -> None:
        while self._places and self._places[0][0] <= frame.index:
            captured_as, number, time_s = self._places.popleft()
            if captured_as == frame.index:
                if not self._sized:
                    self.store.write("size", frame.size)
                    self._sized = True
                self.store.append(number, time_s, poses)

    def finish(self) -> Store:
        self.recorder.close()
        self.store.commit()
        self.store.write("outcome", {"problem": self.recorder.problem})
        return self.store
