"""Opening files, cameras and streams, and recording."""

from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMenu, QWidget

from app.window.desk import Desk
from app.window.preferences import Preferences
from app.window.text import menu_text
from app.window.widgets import action, allow
from core.video.cameras import list_cameras
from core.video.recorder import RECORDING_SUFFIXES
from core.video.sources import CLIP_SUFFIXES, clip_path, is_live
from core.video.streams import is_url


class SourceActions(QObject):
    def __init__(self, window: QWidget, desk: Desk, preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._desk, self._preferences = window, desk, preferences
        standard = QKeySequence.StandardKey
        self.open = action(self, "&Open a video…", self._open_file, "open", standard.Open)
        self.open.setIconText("Open")
        self.folder = action(self, "Open a &folder of pictures…", self._open_folder)
        self.stream = action(self, "Open a &stream…", self._open_stream)
        self.demo = action(self, "Play the &demo", partial(desk.open, "demo"), "demo")
        self.close = action(self, "C&lose", desk.close_source, keys="Ctrl+W")
        self.record = action(self, "&Record", self._record, "record", "Ctrl+R", "Record to a file")
        self.camera = action(self, "&Camera", icon="camera", tip="Pick a camera")
        self.cameras = QMenu(window)
        self.cameras.aboutToShow.connect(self._list_cameras)
        self.camera.setMenu(self.cameras)
        self.recent = QMenu("Open r&ecent", window)
        self.recent.aboutToShow.connect(self._list_recent)
        desk.opened.connect(self._remember)
        desk.changed.connect(self._update)
        self._update()

    def _open_file(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in sorted(CLIP_SUFFIXES))
        kinds = f"Videos and pictures ({patterns});;All files (*)"
        folder = str(self._preferences.folder())
        if path := QFileDialog.getOpenFileName(self._window, "Open a video", folder, kinds)[0]:
            self._desk.open(path)

    def _open_folder(self) -> None:
        folder = str(self._preferences.folder())
        if path := QFileDialog.getExistingDirectory(self._window, "Open pictures", folder):
            self._desk.open(path)

    def _open_stream(self) -> None:
        prompt = "The stream's address, such as rtsp://camera/live:"
        text, accepted = QInputDialog.getText(self._window, "Open a stream", prompt)
        if accepted and is_url(text.strip()):
            self._desk.open(text.strip())
        elif accepted:
            self._desk.warn("A stream's address starts with rtsp://, http:// or the like")

    def _record(self) -> None:
        if self._desk.recording:
            self._desk.stop_recording()
            return
        name = self._preferences.folder() / f"recording-{datetime.now():%Y-%m-%d-%H%M%S}.mp4"
        kinds = f"Videos ({' '.join(f'*{suffix}' for suffix in RECORDING_SUFFIXES)})"
        text, _ = QFileDialog.getSaveFileName(
            self._window, "Record to", str(name), kinds, "", QFileDialog.Option.DontConfirmOverwrite
        )
        if text:
            self._desk.start_recording(Path(text if Path(text).suffix else f"{text}.mp4"))

    def _list_cameras(self) -> None:
        self.cameras.clear()
        for camera in list_cameras():
            opener = partial(self._desk.open, str(camera.number))
            self.cameras.addAction(action(self.cameras, menu_text(camera.name), opener))
        if self.cameras.isEmpty():
            self.cameras.addAction("No camera is connected").setEnabled(False)
        self.cameras.addSeparator()
        self.cameras.addAction(self.stream)

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self._preferences.recent():
            opener = partial(self._desk.open, str(path))
            self.recent.addAction(action(self.recent, menu_text(path.name), opener))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _remember(self, source: str) -> None:
        if source != "demo" and not is_live(source):
            self._preferences.add_recent(clip_path(source).absolute())

    def _update(self) -> None:
        live = self._desk.live
        running = live and live.run and live.analysing
        allow(self.record, None if running else "Recording needs a running camera or stream")
        self.record.setText("Stop &recording" if self._desk.recording else "&Record")
        self.close.setEnabled(self._desk.session is not None or self._desk.opening)
