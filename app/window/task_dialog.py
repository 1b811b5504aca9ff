"""A dialog that runs one long task, with progress and cancel."""

from collections.abc import Callable
from threading import Event

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QLayout, QProgressBar, QWidget

from app.window.widgets import button, column, label, row
from app.window.worker import Worker

_STEPS = 1000
_WIDTH = 520


class TaskDialog(QDialog):
    """Is accepted when its task succeeds. After a failure it stays open and says why."""

    def __init__(self, parent: QWidget, title: str, verb: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.cancel = Event()
        self.share: float | None = 0.0
        """How much is done, or None if that is unknown. The task sets it, on its own thread."""
        self.problem = label(role="error", wrap=True)
        self.problem.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.problem.hide()
        self.start_button = button(verb, self.start, "primary")
        self.start_button.setDefault(True)
        self.form = QWidget()
        for part in (self.form, self.problem):
            part.setFixedWidth(_WIDTH)
        self._progress = QProgressBar(textVisible=False)
        self._progress.hide()
        self._worker = Worker(self, "task")
        self._worker.failed.connect(self._fail)
        self._timer = QTimer(self, interval=50)
        self._timer.timeout.connect(self._show_progress)
        buttons = row(None, button("Cancel", self.reject), self.start_button, spacing=8)
        parts = self.form, self.problem, self._progress, buttons
        layout = column(*parts, spacing=14, margins=(20, 18))
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)
        self.start_button.setFocus()

    @property
    def running(self) -> bool:
        return self._worker.busy

    def start(self) -> None:
        """Check the form, and call ``run``."""
        raise NotImplementedError

    def run(self, task: Callable[[], object]) -> None:
        """Run a task that watches ``cancel``."""
        self.share = 0.0
        self.show_problem("")
        self._set_running(True)
        self._worker.submit(
            task, lambda _: self.reject() if self.cancel.is_set() else self.accept()
        )

    def show_problem(self, problem: str) -> None:
        self.problem.setText(problem)
        self.problem.setVisible(bool(problem))

    def reject(self) -> None:
        """Stop the task, and close once it has cleared up."""
        self.cancel.set()
        if not self.running:
            super().reject()

    def done(self, outcome: int) -> None:
        self.cancel.set()
        self._worker.close()
        super().done(outcome)

    def _set_running(self, running: bool) -> None:
        self.form.setEnabled(not running)
        self.start_button.setEnabled(not running)
        self._progress.setVisible(running)
        self._timer.start() if running else self._timer.stop()

    def _show_progress(self) -> None:
        share = self.share
        self._progress.setMaximum(0 if share is None else _STEPS)
        self._progress.setValue(round(_STEPS * (share or 0)))

    def _fail(self, problem: str) -> None:
        self._set_running(False)
        self.reject() if self.cancel.is_set() else self.show_problem(problem)
