"""Model, device, frames/s, delay and drops."""

from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStatusBar

from app.window.desk import Desk
from app.window.sessions import ClipSession
from app.window.text import clock
from app.window.widgets import label
from core.inference.catalogue import MODELS

_FIELDS = {
    "model": "The model",
    "device": "Where the model runs",
    "rate": "Frames painted a second",
    "delay": "From capturing a frame, or asking a file for it, to painting it",
    "drops": "Frames that were passed over to keep up. A file's are all analysed",
}


class StatusBar(QStatusBar):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.setSizeGripEnabled(False)
        self.activity = label()
        self.activity.setMinimumWidth(1)
        self.addWidget(self.activity, 1)
        self.fields = {name: label() for name in _FIELDS}
        for name, field in self.fields.items():
            field.setToolTip(_FIELDS[name])
            self.addPermanentWidget(field)
        timer = QTimer(self, interval=500)
        timer.timeout.connect(self._update)
        timer.start()
        desk.changed.connect(self._update)
        self._update()

    def _update(self) -> None:
        desk, model = self._desk, self._desk.choice.model
        pace = desk.screen.pace() if desk.playing else None
        name = MODELS[model].label if model in MODELS else Path(model).name
        texts = {
            "model": "Earlier results" if desk.showing_kept else name,
            "device": desk.session.device if desk.session else "",
            "rate": f"{pace[0]:.0f} frames/s" if pace else "",
            "delay": f"{1000 * pace[1]:.0f} ms delay" if pace else "",
            "drops": f"{desk.screen.dropped} dropped" if desk.screen.shot else "",
        }
        for name, text in texts.items():
            self.fields[name].setText(text)
            self.fields[name].setVisible(bool(text))
        self.activity.setText(self._activity())

    def _activity(self) -> str:
        desk, session, analysis = self._desk, self._desk.session, self._desk.results.analysis
        if desk.opening:
            return "Opening…"
        if session is None:
            return ""
        if session.analysing and not session.device:
            return "Loading the model…"
        if not isinstance(session, ClipSession):
            return "Tracking live" if session.analysing and desk.screen.pace() else ""
        done, total = len(analysis.recording.frames) if analysis else 0, len(session.clip)
        if not session.analysing:
            return f"Analysed {done} of {total} frames"
        rate = session.rate
        left = f" at {rate:.0f} frames/s, {clock((total - done) / rate, 0)} left" if rate else ""
        return f"Analysing frame {done} of {total}{left}"
