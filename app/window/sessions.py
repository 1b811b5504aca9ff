"""The thread that runs the pipeline for one source with one model. Nothing here knows of Qt."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app import runs
from app.estimators import Estimators
from core.analysis.workbench import Workbench
from core.errors import UserError, describe
from core.export.formats import export
from core.export.job import Job
from core.inference.estimator import Estimator, ModelChoice
from core.pipeline import LiveRun, Result
from core.poses import Poses
from core.recording import Recording
from core.store import Store, repaired_elsewhere
from core.video.clip import Clip
from core.video.frame import Frame
from core.video.live import LiveSource

RECENT_S = 10.0
"""How much of a live run stays in memory. All of it is on disk."""

_GIVE_WAY_S = 0.3
"""Long enough to span the pause between two seeks of somebody who is scrubbing."""

_WARM_AFTER, _WARM_IF_LEFT = 10, 200
"""A first preview takes seconds, so rehearse one after some frames, if this many are left."""


@dataclass(frozen=True)
class Notice:
    """Something to tell the user, and perhaps a file that it offers."""

    text: str
    warning: bool = True
    live_run: Path | None = None
    video: Path | None = None
    repaired: Path | None = None
    """Other results of the open clip."""


@dataclass(frozen=True)
class Setup:
    """What a session works with. It calls ``changed`` and ``say`` on its own thread."""

    choice: ModelChoice
    threshold: float
    estimators: Estimators
    changed: Callable[[], None]
    say: Callable[[Notice], None]


class Session(ABC):
    """Keeps its store open until it is stopped. Any thread may read the public attributes."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.bench: Workbench | None = None
        self._estimator: Estimator | None = None
        self.analysing = True
        self.failed = False
        self._stop = threading.Event()
        self.thread = threading.Thread(target=self._run, name="session")

    @property
    def device(self) -> str:
        """Where the model runs. Empty until it is loaded, and if no frame needs it."""
        return self._estimator.device if self._estimator else ""

    @property
    def notice(self) -> str | None:
        return self._estimator.notice if self._estimator else None

    def stop(self) -> None:
        """Ask the thread to end, without waiting for it."""
        self._stop.set()

    @abstractmethod
    def _work(self, resources: ExitStack) -> None: ...

    def _run(self) -> None:
        with ExitStack() as resources:
            try:
                self._work(resources)
            except (UserError, OSError) as error:
                self._fail(describe(error))
            except Exception as error:
                self._fail(f"Tracking stopped ({type(error).__name__}: {describe(error)})")
                raise
            finally:
                self.analysing = False
                self.setup.changed()
                self._stop.wait()
        self.setup.changed()

    def _open_results(self, source: Clip | LiveSource) -> Store:
        return runs.open_results(source, self.setup.choice, self.setup.threshold)

    def _offer(self, store: Store) -> None:
        self.bench = Workbench(store)
        self.setup.changed()

    def _borrow_estimator(self, resources: ExitStack) -> Estimator:
        estimator = resources.enter_context(self.setup.estimators.borrow(self.setup.choice))
        self._estimator = estimator
        return estimator

    def _fail(self, problem: str) -> None:
        self.failed, self.analysing = True, False
        self._warn(problem)

    def _warn(self, problem: str | None) -> None:
        if problem and not self._stop.is_set():
            self.setup.say(Notice(problem))


class ClipSession(Session):
    """Analyses what is left of a clip."""

    def __init__(self, setup: Setup, clip: Clip) -> None:
        super().__init__(setup)
        self.clip = clip
        self._arrivals: deque[float] = deque(maxlen=60)
        self._resumes_at = 0.0
        self._previewing = threading.Lock()
        self._rehearser = ThreadPoolExecutor(1, "rehearsal")

    @property
    def rate(self) -> float:
        """Frames analysed a second, of late."""
        times = self._arrivals.copy()
        return len(times) / (time.perf_counter() - times[0] + 1e-3) if len(times) > 4 else 0.0

    def give_way(self) -> None:
        """Leave the processor to a seek for a moment. Any thread may call."""
        self._resumes_at = time.perf_counter() + _GIVE_WAY_S

    def preview(self, frame: Frame) -> Poses:
        """The people of a frame that the analysis has not reached, with no IDs. This blocks."""
        with self._previewing, self.setup.estimators.borrow(self.setup.choice) as estimator:
            poses = estimator.estimate(frame)
        return poses[poses.scores >= self.setup.threshold]

    def _work(self, resources: ExitStack) -> None:
        store = resources.enter_context(self._open_results(self.clip))
        self._offer(store)
        if (repaired := repaired_elsewhere(store)) and not self._stop.is_set():
            text = "This video has repairs that were made with another model, quality or threshold."
            self.setup.say(Notice(text, warning=False, repaired=repaired))
        with self._rehearser, ExitStack() as loan:
            runs.analyse_clip(
                self.clip,
                store,
                lambda: self._borrow_estimator(loan),
                self._between_frames,
                self._stop,
            )
        self._warn(store.problem)

    def _between_frames(self, result: Result) -> None:
        self._arrivals.append(result.captured_at)
        left = len(self.clip) - result.frame.index
        if len(self._arrivals) == _WARM_AFTER and left >= _WARM_IF_LEFT:
            self._rehearser.submit(self.preview, result.frame)
        while (left_s := self._resumes_at - time.perf_counter()) > 0:
            if self._stop.wait(left_s):
                return


class KeptSession(ClipSession):
    """Shows a clip's results by another method, whose model may be gone. It analyses nothing."""

    def __init__(self, setup: Setup, clip: Clip, results: Path) -> None:
        super().__init__(setup, clip)
        self._results = results

    def _work(self, resources: ExitStack) -> None:
        store = resources.enter_context(Store(self._results))
        if store.read("source", {}).get("identity") != self.clip.identity:
            raise UserError(f"Those repairs are not of {self.clip.name}")
        self._offer(store)
        text = "These are the earlier results. To leave them, choose a model in the Model tab."
        self.setup.say(Notice(text, warning=False))


class LiveSession(Session):
    """Follows a camera or a stream, which it shows bare until the model is ready."""

    def __init__(self, setup: Setup, source: LiveSource, previous: LiveSession | None) -> None:
        super().__init__(setup)
        self.source = source
        self.newest: Result | None = None
        self.run: LiveRun | None = None
        self.recording_to: Path | None = None
        self.saw_people = False
        self.discard = False
        """Whether to delete the results at the end."""
        self.released = threading.Event()
        self._camera_free = previous.released if previous else None
        self._recent: deque[tuple[int, float, Poses]] = deque()
        self._recording_lock = threading.Lock()

    @property
    def tracking(self) -> bool:
        """Whether any frame has been through the model."""
        return bool(self._recent)

    def recent(self, seconds: float = RECENT_S) -> Recording:
        """The last few seconds' results."""
        kept = self._recent.copy()
        rows = [row for row in kept if row[1] >= kept[-1][1] - seconds]
        frames = np.array([row[0] for row in rows], np.int32)
        return Recording(
            self.source.size or (0, 0),
            frames,
            np.array([row[1] for row in rows]),
            np.repeat(frames, [len(row[2]) for row in rows]),
            Poses.concatenate([row[2] for row in rows]),
        )

    def start_recording(self, path: Path) -> None:
        with self._recording_lock:
            if not self.run or self._stop.is_set():
                raise UserError("Recording can start once the camera and the model are running")
            self.run.start_recording(path)
            self.recording_to = path

    def finish_recording(self) -> None:
        """Close the video, if there is one, and write its CSV beside it. This blocks."""
        with self._recording_lock:
            video, self.recording_to = self.recording_to, None
            if not (video and self.run):
                return
            with self.run.stop_recording() as store:
                self.setup.say(_save_beside(video, store))

    def _work(self, resources: ExitStack) -> None:
        with ThreadPoolExecutor(1, "model") as loader, ExitStack() as camera:
            camera.callback(self.released.set)
            camera.enter_context(closing(self.source))
            loading = loader.submit(self._borrow_estimator, resources)
            if self._camera_free:
                self._camera_free.wait()
            self._show_bare(until=loading.done)
            if self._stop.is_set():
                return
            try:
                self._track(loading.result(), resources)
            except (UserError, OSError) as error:
                self._fail(describe(error))
                self._show_bare(until=lambda: False)

    def _track(self, estimator: Estimator, resources: ExitStack) -> None:
        store = self._open_results(self.source)
        resources.callback(self._put_away, store)
        self._offer(store)
        self.run = runs.live_run(self.source, store, estimator)
        try:
            self.run.run(self._keep, self._stop)
        finally:
            self.finish_recording()

    def _show_bare(self, until: Callable[[], bool]) -> None:
        while not (until() or self._stop.is_set() or self.source.ended):
            if capture := self.source.take(0.02):
                self.newest = Result(capture.frame, Poses.empty(), capture.at)
                self.setup.changed()

    def _keep(self, result: Result) -> None:
        self._recent.append((result.frame.index, result.frame.time_s, result.poses))
        while self._recent[0][1] < result.frame.time_s - RECENT_S:
            self._recent.popleft()
        self.saw_people |= len(result.poses) > 0
        self.newest = result
        self.setup.changed()

    def _put_away(self, store: Store) -> None:
        store.close()
        if self.discard or not self.tracking:
            store.path.unlink(missing_ok=True)
        elif self.saw_people:
            text = f"The live run from {self.source.name} is kept under File > Earlier live runs."
            self.setup.say(Notice(text, warning=False, live_run=store.path))


def _save_beside(video: Path, store: Store) -> Notice:
    if not video.exists():
        return Notice(store.problem or f"No frame arrived, so {video.name} was not saved")
    table = video.with_suffix(".csv")
    while table.exists():
        table = table.with_stem(f"{table.stem}-new")
    try:
        export("csv", Job.of(store), table)
    except (UserError, OSError) as error:
        return Notice(f"Saved {video}, but not its CSV: {describe(error)}", video=video)
    saved = f"Saved {video}, with its results in {table.name}."
    return Notice(store.problem or saved, warning=bool(store.problem), video=video)
