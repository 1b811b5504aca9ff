"""Runs the real command line, and prints a word as each thing appears. See benchmarks.window."""

import sys

from PySide6.QtCore import QEvent, QObject, QTimer

from app.cli import main
from app.window.main_window import MainWindow
from app.window.screen import Shot
from app.window.startup import start_qt


class _Watcher(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint and isinstance(watched, MainWindow):
            application.removeEventFilter(self)
            QTimer.singleShot(0, lambda: print("window", flush=True))
            watched.desk.screen.painted.connect(self._look_for_people)
        return False

    def _look_for_people(self, shot: Shot) -> None:
        if len(shot.scene.poses):
            print("skeleton", flush=True)
            application.exit()


if __name__ == "__main__":
    application = start_qt(display=True)
    application.installEventFilter(_Watcher(application))
    raise SystemExit(main(sys.argv[1:]))
