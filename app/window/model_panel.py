"""The choice of model, its quality and the threshold."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QComboBox, QFileDialog, QSlider

from app.window.desk import Desk
from app.window.download_dialog import DownloadDialog
from app.window.widgets import Panel, column, combo_box, heading, label, row
from core.inference.catalogue import MODELS
from core.inference.estimator import QUALITIES, WEAKEST_SCORE

_SETTLE_MS = 400


class ModelPanel(Panel):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._shown: object = None
        self.models = combo_box("Model")
        self.models.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.models.activated.connect(lambda: self.use(self.models.currentData()))
        self._summary = label(role="muted", wrap=True)
        self.quality = combo_box("Quality", [quality.capitalize() for quality in QUALITIES])
        self.quality.activated.connect(self._set_quality)
        self.threshold = QSlider(Qt.Orientation.Horizontal)
        self.threshold.setAccessibleName("Threshold")
        self.threshold.setRange(round(100 * WEAKEST_SCORE), 100)
        self._reading = label()
        self._settle = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settle.timeout.connect(self._set_threshold)
        self.threshold.valueChanged.connect(self._slide)
        self.threshold.sliderReleased.connect(self._settle.start)
        self._lock = label("Stop recording to change these.", "notice", wrap=True)
        self.setLayout(
            column(
                *(self._lock, heading("Model"), self.models, self._summary),
                *(heading("Quality"), self.quality),
                label("Accurate is slower, and better for small people.", "muted", wrap=True),
                *(heading("Threshold"), row(self.threshold, self._reading, spacing=10)),
                label(
                    "The score that somebody needs to start a track. Lower it if people are "
                    "missed, and raise it if things are taken for people.",
                    "muted",
                    wrap=True,
                ),
                None,
                label("Each choice keeps its own results and repairs.", "muted", wrap=True),
                margins=(12, 10),
            )
        )
        desk.changed.connect(self._update)
        self._update()

    def use(self, model: str) -> None:
        """Switch to a model, offering its download if need be. An empty name asks for a file."""
        if not model:
            kinds = "Checkpoints (*.pth *.pt *.safetensors *.xml);;All files (*)"
            model = QFileDialog.getOpenFileName(self, "Choose a checkpoint", "", kinds)[0]
        if model and self.ensure_installed(model):
            self._desk.use_model(replace(self._desk.choice, model=model), self._desk.threshold)
        self._show_choice()

    def ensure_installed(self, name: str) -> bool:
        """Offer to download a published model that is missing. False if it still is."""
        model = MODELS.get(name)
        if model is None or model.drive_id is None or model.installed:
            return True
        dialog = DownloadDialog(self.window(), model)
        dialog.exec()
        dialog.deleteLater()
        return model.installed

    def _set_quality(self, place: int) -> None:
        choice = replace(self._desk.choice, quality=QUALITIES[place])
        self._desk.use_model(choice, self._desk.threshold)

    def _slide(self, percent: int) -> None:
        self._reading.setText(f"{percent / 100:.2f}")
        self._settle.start()

    def _set_threshold(self) -> None:
        if not self.threshold.isSliderDown():
            self._desk.use_model(self._desk.choice, self.threshold.value() / 100)

    def _update(self) -> None:
        self._lock.setVisible(self._desk.recording)
        for control in (self.models, self.quality, self.threshold):
            control.setEnabled(not self._desk.recording)
        if self._shown != (self._desk.choice, self._desk.threshold):
            self._show_choice()

    def _show_choice(self) -> None:
        choice, threshold = self._shown = self._desk.choice, self._desk.threshold
        self.models.clear()
        for model in MODELS.values():
            missing = model.drive_id and not model.installed
            self.models.addItem(model.label + (" (download…)" if missing else ""), model.name)
        if choice.model not in MODELS:
            self.models.addItem(Path(choice.model).name, choice.model)
        self.models.addItem("A checkpoint file…", "")
        self.models.setCurrentIndex(self.models.findData(choice.model))
        summary = MODELS[choice.model].summary if choice.model in MODELS else "a checkpoint file"
        self._summary.setText(f"{summary[0].upper()}{summary[1:]}.")
        self.quality.setCurrentIndex(QUALITIES.index(choice.quality))
        with QSignalBlocker(self.threshold):
            self.threshold.setValue(round(100 * threshold))
        self._reading.setText(f"{threshold:.2f}")
