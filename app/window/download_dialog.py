"""Asks before fetching a published model, then shows the progress."""

from PySide6.QtWidgets import QWidget

from app.window.task_dialog import TaskDialog
from app.window.widgets import column, label
from core.inference.catalogue import Model
lazy from core.inference.downloads import download


class DownloadDialog(TaskDialog):
    def __init__(self, parent: QWidget, model: Model) -> None:
        super().__init__(parent, f"Download {model.label}", "Download")
        self._model = model
        text = (
            f"{model.label} ({model.summary}) is not installed. It is downloaded once, "
            "from its authors' Google Drive."
        )
        self.form.setLayout(column(label(text, wrap=True)))

    def start(self) -> None:
        self.run(self._download)

    def _download(self) -> None:
        download(self._model.name, self._report, self.cancel)

    def _report(self, received: int, total: int | None) -> None:
        self.share = received / total if total else None
