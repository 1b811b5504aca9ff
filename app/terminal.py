"""Progress, messages and Ctrl-C for commands that run a long time."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from rich import progress
lazy from rich.console import Console


def say(message: str) -> None:
    """Print to standard error, above any progress bar."""
    print(message, file=sys.stderr, flush=True)


def counted(count: int, one: str, many: str = "") -> str:
    """Such as "1 frame" or "2 frames"."""
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[..., None]]:
    """A function that takes rich's ``completed``, ``total`` and ``description`` by keyword.

    The bar is drawn only on a terminal.
    """
    if not sys.stderr.isatty():
        yield lambda **_: None
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(description, total=None)
        yield lambda **changes: bar.update(task, **changes)


@contextmanager
def stop_on_interrupt() -> Iterator[threading.Event]:
    """An event that the first Ctrl-C, or a request to terminate, sets. The second interrupts."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def handle(*_: Any) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        # The interrupted code may hold the event's lock.
        threading.Thread(target=stop.set).start()

    before = {kind: signal.signal(kind, handle) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
