"""One clip to one CSV, wherever it runs."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from app.estimators import Estimators
from app.runs import analyse_clip, missing_repairs, open_results
from core.errors import Cancelled, UserError, describe
from core.export import formats
from core.export.job import Job as Export
from core.inference import models
from core.inference.estimator import Estimator, ModelChoice
from core.pipeline import Result
from core.video.sources import open_clip


@dataclass(frozen=True)
class Job:
    """What to track, how, and where the CSV goes."""

    source: Path
    output: Path
    choice: ModelChoice
    threshold: float


@dataclass(frozen=True)
class Outcome:
    """How a job went."""

    written: bool = False
    problem: str | None = None
    """Why it is no success. A clip that is cut short has a problem, and is written too."""
    frames: int = 0
    people: int = 0
    notices: tuple[str, ...] = ()
    """Such as why the model fell back to the CPU."""


OnProgress = Callable[[int, int], None]
"""Told the frames done, and the frames in all."""

_estimators = Estimators(lambda choice: models.load_estimator(choice))


def run_job(
    job: Job, on_progress: OnProgress | None = None, stop: threading.Event | None = None
) -> Outcome:
    """Analyse what is left of a clip and write its CSV. Bad input is an outcome, not an error."""
    try:
        return _track(job, on_progress, stop)
    except Cancelled:
        return Outcome()
    except (UserError, OSError) as error:
        return Outcome(problem=describe(error))


def _track(job: Job, on_progress: OnProgress | None, stop: threading.Event | None) -> Outcome:
    formats.check_output("csv", job.output, job.source)
    clip = open_clip(job.source, stop)
    estimator: Estimator | None = None

    def get_estimator() -> Estimator:
        nonlocal estimator
        estimator = loan.enter_context(_estimators.borrow(job.choice))
        return estimator

    def on_result(result: Result) -> None:
        if on_progress:
            on_progress(result.frame.index + 1, len(clip))

    with open_results(clip, job.choice, job.threshold) as store, ExitStack() as loan:
        analyse_clip(clip, store, get_estimator, on_result, stop)
        if not store.finished:
            return Outcome()
        export = Export.of(store, cancel=stop)
        formats.export("csv", export, job.output)
        from_model = estimator.notice if estimator else None
        notices = tuple(filter(None, (from_model, missing_repairs(clip, store))))
        return Outcome(True, store.problem, len(export.frames), len(export.labels), notices)
