"""Runs one clip or many, and tells the user how it went."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from app.batch import workers
from app.batch.job import Job, Outcome, run_job
from app.batch.plan import Entry, name_outputs
from app.runs import method_of
from app.terminal import counted, progress_bar, say, stop_on_interrupt
from core.errors import UserError
from core.inference.estimator import ModelChoice

_STOPPED = "Stopped. The results so far are kept: the same command carries on from here."


def track_one(job: Job, scheduler: str | None) -> int:
    """Track one clip into a named file, and return the exit status."""
    started = time.monotonic()
    with stop_on_interrupt() as stop, progress_bar(job.source.name) as show:
        if scheduler:
            outcomes = dict(workers.run_on_cluster([_portable(job)], scheduler, stop))
            outcome = next(iter(outcomes.values()), Outcome())
        else:
            outcome = run_job(job, lambda done, total: show(completed=done, total=total), stop)
    for notice in outcome.notices:
        say(notice)
    if outcome.problem:
        raise UserError(_failure(job, outcome))
    if not outcome.written:
        say(_STOPPED)
        raise KeyboardInterrupt
    print(f"{_summary(job, outcome)}, {time.monotonic() - started:.1f} s")
    return 0


def track_many(
    entries: Sequence[Entry],
    folder: Path,
    choice: ModelChoice,
    threshold: float,
    processes: int,
    scheduler: str | None,
) -> int:
    """Track each clip that is not finished into a folder, and return the exit status."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, and several videos need a folder")
    method = method_of(choice, threshold)
    receipts = {
        _portable(Job(receipt.source, receipt.output, choice, threshold)): receipt
        for receipt in name_outputs(entries, folder)
        if not receipt.is_finished(method)
    }
    for receipt in receipts.values():
        receipt.begin()
    tracked, failed, said = 0, 0, set()
    with stop_on_interrupt() as stop, progress_bar("") as show:

        def on_share(share: float) -> None:
            ended = tracked + failed
            description = f"{ended} of {counted(len(receipts), 'video')}"
            show(completed=ended + share, total=len(receipts), description=description)

        on_share(0)
        with closing(_start(list(receipts), processes, scheduler, on_share, stop)) as outcomes:
            for job, outcome in outcomes:
                for notice in outcome.notices:
                    if notice not in said:
                        said.add(notice)
                        say(notice)
                if outcome.problem:
                    failed += 1
                    say(f"failed: {_failure(job, outcome)}")
                elif outcome.written:
                    tracked += 1
                    receipts[job].finish(method)
                    print(f"{job.source} -> {_summary(job, outcome)}", flush=True)
                on_share(0)
    print(f"{tracked} tracked, {len(entries) - len(receipts)} already finished, {failed} failed")
    if tracked + failed < len(receipts):
        say(_STOPPED)
        raise KeyboardInterrupt
    return 1 if failed else 0


def _start(
    jobs: list[Job],
    processes: int,
    scheduler: str | None,
    on_share: workers.OnShare,
    stop: threading.Event,
) -> workers.Outcomes:
    if scheduler and jobs:
        return workers.run_on_cluster(jobs, scheduler, stop)
    if processes > 1 and len(jobs) > 1:
        return workers.run_in_processes(jobs, processes, on_share, stop)
    return workers.run_here(jobs, on_share, stop)


def _portable(job: Job) -> Job:
    """The same job for a worker that has another working folder."""
    checkpoint = Path(job.choice.model)
    model = str(checkpoint.absolute()) if checkpoint.suffix else job.choice.model
    choice = replace(job.choice, model=model)
    return Job(job.source.absolute(), job.output.absolute(), choice, job.threshold)


def _summary(job: Job, outcome: Outcome) -> str:
    people = counted(outcome.people, "person", "people")
    return f"{job.output}: {counted(outcome.frames, 'frame')}, {people}"


def _failure(job: Job, outcome: Outcome) -> str:
    kept = f". {job.output} has the {counted(outcome.frames, 'frame')} that could be read"
    return f"{outcome.problem}{kept if outcome.written else ''}"
