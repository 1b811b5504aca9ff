"""Exporting the open source or an earlier live run, and asking about a live run on the way out."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from app.window.desk import Desk
from app.window.export_dialog import ExportDialog
from app.window.preferences import Preferences
from app.window.sessions import Notice
from app.window.widgets import action, allow, ask
from app.window.worker import Worker
from core.analysis.edits import END
from core.errors import UserError
from core.export.job import Job
from core.store import Store
from core.store.library import live_results
from core.video.sources import DEMO

_MOST_LISTED = 20


class Exports(QObject):
    def __init__(self, window: QWidget, desk: Desk, preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._desk, self._preferences = window, desk, preferences
        self.dialog: ExportDialog | None = None
        self.export = action(self, "&Export…", self._export_open_source, "export", "Ctrl+E")
        self.earlier = QMenu("Earlier l&ive runs", window)
        self.earlier.aboutToShow.connect(self._list_earlier)
        self._loader = Worker(self, "export")
        self._loader.failed.connect(desk.warn)
        self._close_after = False
        self._exported_run: Path | None = None
        desk.changed.connect(self._update)
        desk.results.summarised.connect(self._update)
        self._update()

    @property
    def loading(self) -> bool:
        """Whether a live run is being read, for the dialog that follows."""
        return self._loader.busy

    def export_live_run(self, path: Path) -> None:
        stem = self._preferences.folder() / f"live-{path.stem.rpartition('_')[0]}"
        self._loader.submit(partial(_job_of_file, path), lambda job: self._ask(job, stem))

    def may_close(self) -> bool:
        """Ask what to do with a live run. If it is to be exported, the window closes after that."""
        live = self._desk.live
        if not (live and live.bench and live.saw_people) or self._close_after:
            return True
        answer = ask(
            self._window,
            "Export this live run before closing?",
            "Unless you discard it, it is kept under File > Earlier live runs.",
            *("Keep", "Export…", "Discard"),
        )
        if answer == "Export…":
            self._export_open_source(then_close=True)
        live.discard = answer == "Discard"
        return answer in ("Keep", "Discard")

    def close(self) -> None:
        self._loader.close()
        if self.dialog:
            self.dialog.done(0)

    def _export_open_source(self, then_close: bool = False) -> None:
        results, player = self._desk.results, self._desk.player
        if not (results.bench and results.analysis):
            return
        store = results.bench.store
        if player.clip is None:
            with suppress(UserError):  # The run reports a full disk. What it saved can be exported.
                store.commit()
            self._close_after = then_close
            self.export_live_run(store.path)
            return
        player.pause()
        first, last = player.marks or (0, END)
        path = player.clip.path
        stem = (self._preferences.folder() if path == DEMO else path.parent) / path.stem
        self._ask(Job.of(store, results.analysis, first=first, last=last), stem)

    def _ask(self, job: Job, stem: Path) -> None:
        if self.dialog is None:
            self.dialog = ExportDialog(self._window, job, self._desk.screen.look, stem)
            self._exported_run = job.results
            self.dialog.finished.connect(self._finish)
            self._update()
            self.dialog.open()

    def _finish(self, exported: int) -> None:
        dialog, self.dialog = self.dialog, None
        self._close_after &= bool(exported)
        if dialog:
            dialog.deleteLater()
            if exported:
                self._desk.noticed.emit(Notice(f"Exported {dialog.output}", warning=False))
        if self._close_after:
            self._window.close()

    def _list_earlier(self) -> None:
        self.earlier.clear()
        bench = self._desk.results.bench
        paths = [path for path in live_results() if not (bench and path == bench.store.path)]
        for path in paths[:_MOST_LISTED]:
            day, _, moment = path.stem.rpartition("_")[0].partition("_")
            text = f"Export {day} {moment.replace('-', ':')}…"
            self.earlier.addAction(action(self.earlier, text, partial(self.export_live_run, path)))
        if len(paths) > _MOST_LISTED:
            browse = partial(self._browse_earlier, paths[0].parent)
            self.earlier.addAction(action(self.earlier, "Older…", browse))
        if not paths:
            self.earlier.addAction("None").setEnabled(False)

    def _browse_earlier(self, folder: Path) -> None:
        kinds = "Live runs (*.sqlite)"
        if path := QFileDialog.getOpenFileName(self._window, "Export", str(folder), kinds)[0]:
            self.export_live_run(Path(path))

    def _update(self) -> None:
        results = self._desk.results
        bench, analysis = results.bench, results.summary.analysis
        allow(self.export, None if bench else "There are no results yet")
        following = bench and self._desk.player.clip and bench.store.path == self._exported_run
        if self.dialog and bench and analysis and following:
            self.dialog.follow(analysis, results.settled and bench.store.finished)


def _job_of_file(path: Path) -> Job:
    with Store(path) as store:
        return Job.of(store)
