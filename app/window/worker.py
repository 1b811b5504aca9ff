"""Work that is kept off the window's thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from core.errors import Cancelled, UserError, describe


class Worker(QObject):
    """One thread, where the newest request replaces any that has not started.

    Call from the window's thread, which is also where results and failures arrive.
    """

    failed = Signal(str)
    _finished = Signal(object)

    def __init__(self, parent: QObject, name: str) -> None:
        super().__init__(parent)
        self._executor = ThreadPoolExecutor(1, name)
        self._wanted: dict[Future[Any], Callable[[Any], object] | None] = {}
        self._closed = False
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._wanted)

    def submit[T](self, work: Callable[[], T], done: Callable[[T], object] | None = None) -> None:
        if self._closed:
            return
        self._wanted = {f: then for f, then in self._wanted.items() if not f.cancel()}
        future = self._executor.submit(work)
        self._wanted[future] = done
        future.add_done_callback(self._finished.emit)

    def forget(self) -> None:
        """Drop what is waiting, and the outcome of what is running."""
        for future in self._wanted:
            future.cancel()
        self._wanted.clear()

    def close(self, last: Callable[[], object] | None = None) -> None:
        """Forget everything, and wait for the thread to do ``last`` and end."""
        self.forget()
        if last and not self._closed:
            self._executor.submit(last).result()
        self._closed = True
        self._executor.shutdown()

    def _deliver(self, future: Future[Any]) -> None:
        if future not in self._wanted:
            return
        done = self._wanted.pop(future)
        try:
            result = future.result()
        except Cancelled:
            pass
        except (UserError, OSError) as error:
            self.failed.emit(describe(error))
        else:
            if done:
                done(result)
