"""Where jobs run: in this process, in several on this machine, or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import Any

import cv2

from app.batch.job import Job, Outcome, run_job
from core.errors import UserError, describe
from core.inference.devices import cuda_count

Outcomes = Generator[tuple[Job, Outcome]]
"""In the order that the jobs end."""

OnShare = Callable[[float], None]
"""Told how much of the jobs in hand is done, where a whole job counts 1."""

_POLL_S = 0.2
_CONNECT_S = 10


def run_here(jobs: Sequence[Job], on_share: OnShare, stop: threading.Event) -> Outcomes:
    """One job after another."""
    for job in jobs:
        if stop.is_set():
            return
        yield job, _outcome(job, partial(run_job, job, lambda n, of: on_share(n / of), stop))


def run_in_processes(
    jobs: Sequence[Job], count: int, on_share: OnShare, stop: threading.Event
) -> Outcomes:
    """Up to ``count`` jobs at once. A process that dies takes only its own job with it."""
    count = min(count, len(jobs))
    devices = _devices(jobs[0].choice.device, count)
    halt = multiprocessing.get_context("spawn").RawValue("b", 0)
    cores = max(cv2.getNumThreads() // count, 1)
    lanes = [_Lane(device, cores, halt) for device in devices]
    waiting, idle = deque(jobs), list(lanes)
    running: dict[Future[Outcome], tuple[Job, _Lane]] = {}
    try:
        while running or (waiting and not stop.is_set()):
            halt.value = stop.is_set()
            while idle and waiting and not stop.is_set():
                job, lane = waiting.popleft(), idle.pop()
                running[lane.submit(job)] = job, lane
            done, _ = wait(running, _POLL_S, FIRST_COMPLETED)
            for future in done:
                job, lane = running.pop(future)
                if future.exception():
                    lane.close()
                idle.append(lane)
                yield job, _outcome(job, future.result)
            on_share(sum(lane.share.value for _, lane in running.values()))
    finally:
        halt.value = True
        for lane in lanes:
            lane.close()


def run_on_cluster(jobs: Sequence[Job], address: str, stop: threading.Event) -> Outcomes:
    """Through a Dask scheduler, which hands a lost worker's job to another."""
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError("--scheduler needs Dask: pip install distributed") from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}") from error
    with client:
        running = dict(zip(client.map(run_job, jobs, pure=False), jobs, strict=True))
        while running and not stop.wait(_POLL_S):
            for future in [each for each in running if each.done()]:
                job = running.pop(future)
                yield job, _outcome(job, future.result)


def _outcome(job: Job, result: Callable[[], Outcome]) -> Outcome:
    """Whatever goes wrong with one job, the others carry on."""
    try:
        return result()
    except Exception as error:
        return Outcome(problem=f"{job.source}: {type(error).__name__}: {describe(error)}")


def _devices(device: str, count: int) -> list[str]:
    """A device for each process: the GPUs in turn, unless the user has named one."""
    if device in ("auto", "cuda") and (gpus := cuda_count()) > 1:
        return [f"cuda:{n % gpus}" for n in range(count)]
    return [device] * count


class _Lane:
    """One worker process, started when first needed and again after ``close``."""

    def __init__(self, device: str, cores: int, halt: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self.share = context.RawValue("d", 0.0)
        self._device = device
        self._start = partial(ProcessPoolExecutor, 1, context, _begin, (cores, self.share, halt))
        self._pool: ProcessPoolExecutor | None = None

    def submit(self, job: Job) -> Future[Outcome]:
        self.share.value = 0.0
        self._pool = self._pool or self._start()
        return self._pool.submit(
            _work, replace(job, choice=replace(job.choice, device=self._device))
        )

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
            self._pool = None


_shared: list[Any] = []
"""In a worker process: its lane's share, and the flag that halts every lane."""


def _begin(cores: int, share: Any, halt: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(cores)  # The models take their number of threads from OpenCV.
    _shared[:] = share, halt
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(job: Job) -> Outcome:
    share, halt = _shared
    stop = threading.Event()

    def on_progress(done: int, total: int) -> None:
        share.value = done / total
        if halt.value:
            stop.set()

    return run_job(job, on_progress, stop)
