"""Runs the window until it is closed."""

import signal
import sys
from types import TracebackType

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from app.window.desk import Desk
from app.window.main_window import MainWindow
from app.window.sessions import Notice

_SWITCH_INTERVAL_S = 0.001
"""The window waits this long for the interpreter after each Qt call, while a thread is busy."""


def open_window(desk: Desk, source: str | None) -> MainWindow:
    """Show the window, and only then start on the source."""
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    window = MainWindow(desk)
    window.show()
    QApplication.processEvents()

    def begin() -> None:
        window.workspace.model.ensure_installed(desk.choice.model)
        if source is not None:
            desk.open(source)

    QTimer.singleShot(0, window, begin)
    return window


def _print_warning(notice: Notice) -> None:
    if notice.warning:
        print(f"adaptivepose: {notice.text}", file=sys.stderr)


def run_window(desk: Desk, source: str | None) -> int:
    """Return the exit status. An interrupt closes the window and keeps all results."""
    window = open_window(desk, source)

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        sys.__excepthook__(kind, error, trace)
        desk.warn(f"Something went wrong ({kind.__name__}: {error}). Your results are kept.")

    sys.excepthook = report
    desk.noticed.connect(_print_warning)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QApplication.exit(0))
    try:
        return QApplication.exec()
    finally:
        window.shut_down()
