"""Tracks a camera or a stream with no window, until the user stops it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

from app.runs import live_run, open_results
from app.terminal import counted, progress_bar, say, stop_on_interrupt
from core.errors import UserError
from core.export import formats
from core.export.job import Job as Export
from core.inference import models
from core.inference.estimator import ModelChoice
from core.pipeline import LiveRun
from core.video.live import LiveSource

_POLL_S = 0.05


def track_live(
    source: LiveSource,
    output: Path,
    choice: ModelChoice,
    threshold: float,
    video: Path | None,
    duration_s: float | None,
) -> int:
    """Track, record to ``video`` if there is one, then write the CSV. Returns the exit status."""
    formats.check_output("csv", output)
    if video and video.resolve() == output.resolve():
        raise UserError(f"{output} cannot be both the recording and the CSV")
    estimator = models.load_estimator(choice)
    with ExitStack() as stores:
        store = stores.enter_context(open_results(source, choice, threshold))
        run = live_run(source, store, estimator)
        if video:
            run.start_recording(video)
        try:
            with stop_on_interrupt() as stop, progress_bar(source.name) as show:
                _watch(run, stop, show, duration_s)
        finally:
            source.close()
            if video:
                store = stores.enter_context(run.stop_recording())
        if estimator.notice:
            say(estimator.notice)
        if not store.count_frames():
            raise UserError(source.problem or f"{source.name} sent no picture")
        try:
            formats.export("csv", Export.of(store), output)
        except UserError as error:
            raise UserError(f"{error}. The results are safe: export {store.path}") from error
        print(f"{output}: {counted(store.count_frames(), 'frame')}, {source.dropped} dropped")
        if store.problem:
            raise UserError(store.problem)
    return 0


def _watch(
    run: LiveRun, stop: threading.Event, show: Callable[..., None], duration_s: float | None
) -> None:
    """Run, and report outages. A source that has never worked is not waited for."""
    source, started, reported = run.source, None, None
    with ThreadPoolExecutor(1, "live-run") as thread:
        running = thread.submit(run.run, stop=stop)
        try:
            while not wait([running], _POLL_S).done:
                if started is None:
                    if source.size:
                        started = time.monotonic()
                        say(f"Tracking {source.name}. Press Ctrl-C to finish.")
                    elif source.problem:
                        break
                    continue
                if (problem := source.problem) != reported:
                    say(f"{problem}; trying again" if problem else f"{source.name} is back")
                    reported = problem
                elapsed_s = time.monotonic() - started
                show(completed=elapsed_s, total=duration_s)
                if run.recording_problem or (duration_s and elapsed_s >= duration_s):
                    break
        finally:
            stop.set()
        running.result()
