"""The choice of format, people and range, and the export itself."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from app.window.icons import swatch
from app.window.results import same_person
from app.window.scenes import Look, overlay_painter
from app.window.task_dialog import TaskDialog
from app.window.widgets import ask, button, column, label, row
from core.analysis.edits import END
from core.analysis.view import Analysis
from core.errors import Cancelled, UserError, describe
from core.export.formats import FORMATS, check_output, export
from core.export.job import Job
from core.folders import typed_path

_EVERYBODY, _SOME = 0, 1


class ExportDialog(TaskDialog):
    """``job`` holds the marked range, if there is one, and ``stem`` is the output's path so far."""

    def __init__(self, parent: QWidget, job: Job, look: Look, stem: Path) -> None:
        super().__init__(parent, "Export", "Export")
        self._job, self._look, self._stem = job, look, stem
        self._complete = True
        self._suggested = ""
        self.format = QComboBox(maxVisibleItems=len(FORMATS))
        for name, kind in FORMATS.items():
            self.format.addItem(kind.title, name)
        self.who = QComboBox()
        self.who.addItems(["Everybody", "Only those ticked"])
        self.people = QListWidget()
        self.people.setFixedHeight(128)
        self.people.setIconSize(QSize(14, 14))
        self.range = QComboBox()
        self.range.addItem("All frames")
        if job.last != END:
            self.range.addItem(f"The marked range, frames {job.first} to {job.last}")
            self.range.setCurrentIndex(1)
        self.details = QCheckBox("Add names, and which values were filled or edited")
        self.path = QLineEdit()
        self.path.setAccessibleName("Save as")
        self.partial = QCheckBox("Export only what has been analysed so far")
        self._waiting = label(role="notice", wrap=True)
        self._fields = fields = QFormLayout(horizontalSpacing=14, verticalSpacing=10)
        fields.addRow("Format", self.format)
        fields.addRow("", self.details)
        fields.addRow("People", self.who)
        fields.addRow("", self.people)
        fields.addRow("Range", self.range)
        fields.addRow("Save as", row(self.path, button("Browse…", self._browse)))
        self.form.setLayout(column(fields, self._waiting, self.partial, spacing=12))
        self._list_people({look.chosen})
        self.who.setCurrentIndex(_SOME if look.chosen in job.analysis.people else _EVERYBODY)
        for box in (self.format, self.who, self.range):
            box.currentIndexChanged.connect(self._check)
        self.people.itemChanged.connect(self._check)
        self.partial.toggled.connect(self._check)
        self._check()

    @property
    def output(self) -> Path:
        return self._stem.parent / typed_path(self.path.text().strip())

    def follow(self, analysis: Analysis, complete: bool) -> None:
        """Take the newest results of a clip that may still be under analysis."""
        if self.running:
            return
        before, ticked = self._job.analysis, self._ticked()
        if analysis.links is not before.links:
            ticked = {same_person(before.people[person], analysis) for person in ticked}
        self._job, self._complete = replace(self._job, analysis=analysis), complete
        if complete or list(analysis.people) != list(before.people):
            self._list_people({*ticked})
        self._check()

    def start(self) -> None:
        name, job, output = self.format.currentData(), self._chosen_job(), self.output
        try:
            check_output(name, output, job.source, job.results)
        except (UserError, OSError) as error:
            self.show_problem(describe(error))
            return
        question = f"{output.name} already exists."
        if output.exists() and not ask(self, question, "Replace it?", "Replace"):
            return

        def write() -> None:
            with suppress(Cancelled):
                export(name, job, output)

        self.run(write)

    def _chosen_job(self) -> Job:
        job = self._job if self.range.currentIndex() else replace(self._job, first=0, last=END)
        people = self._ticked() if self.who.currentIndex() == _SOME else None
        return replace(
            job,
            people=people,
            details=self.details.isChecked(),
            draw=overlay_painter(job.analysis, self._look, people),
            progress=self._report,
            cancel=self.cancel,
        )

    def _report(self, share: float) -> None:
        self.share = share

    def _ticked(self) -> set[int]:
        items = map(self.people.item, range(self.people.count()))
        ticked = (item for item in items if item.checkState() == Qt.CheckState.Checked)
        return {item.data(Qt.ItemDataRole.UserRole) for item in ticked}

    def _list_people(self, ticked: set[int | None]) -> None:
        self.people.clear()
        for person in self._job.analysis.people.values():
            item = QListWidgetItem(swatch(person.id), person.label)
            item.setData(Qt.ItemDataRole.UserRole, person.id)
            state = Qt.CheckState.Checked if person.id in ticked else Qt.CheckState.Unchecked
            item.setCheckState(state)
            self.people.addItem(item)
            if person.id in ticked:
                self.people.scrollToItem(item)

    def _check(self) -> None:
        name, job = self.format.currentData(), self._chosen_job()
        kind = FORMATS[name]
        self._fields.setRowVisible(self.details, kind.has_details)
        self._fields.setRowVisible(self.people, job.people is not None)
        ending = "" if name == "csv" else f"-{'poses' if name == 'mp4' else name}"
        if self.path.text() == self._suggested:
            self._suggested = f"{self._stem}{ending}{kind.suffix}"
            self.path.setText(self._suggested)
        elif self.output.name and self.sender() is self.format:
            self.path.setText(str(self.output.with_suffix(kind.suffix)))
        done = len(job.analysis.recording.frames)
        self._waiting.setText(f"The analysis has not reached the end: {done} frames so far.")
        for part in (self._waiting, self.partial):
            part.setVisible(not self._complete)
        refusal = "Tick somebody" if job.people == set() else kind.refusal(job)
        self.start_button.setEnabled(not refusal and (self._complete or self.partial.isChecked()))
        self.show_problem(refusal or "")

    def _browse(self) -> None:
        kind = FORMATS[self.format.currentData()]
        path, _ = QFileDialog.getSaveFileName(
            self,
            "Export as" if kind.suffix else "A new folder for the files",
            str(self.output),
            f"{kind.title} (*{kind.suffix})",
            options=QFileDialog.Option.DontConfirmOverwrite,
        )
        if path:
            self.path.setText(path if Path(path).suffix else path + kind.suffix)
