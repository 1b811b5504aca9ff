"""Scale, slow motion and filters."""

from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QInputDialog

from app.window.desk import Desk
from app.window.text import NEEDS_JOINTS
from app.window.widgets import (
    Panel,
    action,
    allow,
    column,
    heading,
    label,
    row,
    switch,
    tool_button,
)
from core.analysis.measures import scale_from_height, scale_from_line
from core.analysis.settings import LIMITS, Settings

Point = tuple[float, float]


class MeasurePanel(Panel):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._results = desk, desk.results
        self._shown: Settings | None = None
        tip = "Drag along something of known length, as far from the camera as the person"
        self.line = action(self, "Draw a line", desk.player.pause, "ruler", tip=tip)
        switch(self.line)
        tip = "Take the scale from the chosen person's height"
        self.by_height = action(self, "Height…", self._ask_height, "height", tip=tip)
        unset = partial(self._results.configure, metres_per_pixel=None)
        self._unset = action(self, "Remove the scale", unset, "clear")
        self._scale = label(role="muted", wrap=True)
        self.numbers = {
            "slow_motion": self._number("slow_motion", " \N{MULTIPLICATION SIGN}", 1),
            "cutoff_hz": self._number("cutoff_hz", " Hz", 1),
            "max_gap_s": self._number("max_gap_s", " s", 0.1),
        }
        self.numbers["max_gap_s"].setSpecialValueText("Off")
        self.switches = {
            "smooth": self._switch("smooth", "Smooth, with no lag"),
            "mend_flips": self._switch("mend_flips", "Mend left/right flips"),
        }
        self._filters = Panel(
            column(
                heading("Slow motion"),
                row(label("Slowed down by"), None, self.numbers["slow_motion"]),
                label("8 for 240 frames/s that plays at 30.", "muted", wrap=True),
                heading("Filters"),
                self.switches["smooth"],
                row(label("Keep motion up to"), None, self.numbers["cutoff_hz"]),
                row(label("Fill gaps up to"), None, self.numbers["max_gap_s"]),
                self.switches["mend_flips"],
                label("They apply to the video, the plot and exports.", "muted", wrap=True),
            )
        )
        ways = (tool_button(way, "tool", with_text=True) for way in (self.line, self.by_height))
        scale = row(self._scale, tool_button(self._unset))
        self.setLayout(
            column(heading("Scale"), row(*ways), scale, self._filters, None, margins=(12, 10))
        )
        self._results.summarised.connect(self._update)
        self._results.chosen_changed.connect(self._update)
        self._update()

    def ask_length(self, start: Point, end: Point) -> None:
        """Take the scale from a line that was drawn on the video."""
        metres, accepted = QInputDialog.getDouble(
            self, "Scale", "The line's real length, in metres:", 1, 0.001, 1000, 3, step=0.1
        )
        self.line.setChecked(False)
        if accepted:
            self._results.rescale(lambda _: scale_from_line(start, end, metres))

    def _ask_height(self) -> None:
        metres, accepted = QInputDialog.getDouble(
            self, "Scale", "This person's height, in metres:", 1.75, 0.3, 3, 2, step=0.01
        )
        if accepted and (person := self._results.chosen) is not None:
            self._results.rescale(lambda analysis: scale_from_height(analysis, person, metres))

    def _number(self, name: str, suffix: str, step: float) -> QDoubleSpinBox:
        title, least, most = LIMITS[name]
        box = QDoubleSpinBox(suffix=suffix, singleStep=step)
        box.setKeyboardTracking(False)
        box.setRange(least, most)
        box.setFixedWidth(88)
        box.setAccessibleName(title.rstrip(","))
        box.valueChanged.connect(lambda value: self._results.configure(**{name: value}))
        box.editingFinished.connect(box.clearFocus)
        return box

    def _switch(self, name: str, text: str) -> QCheckBox:
        box = QCheckBox(text)
        box.clicked.connect(lambda checked: self._results.configure(**{name: checked}))
        return box

    def _update(self) -> None:
        results = self._results
        self.setEnabled(results.analysis is not None)
        self._filters.setVisible(not self._desk.live)
        unchosen = "Choose a person first" if results.chosen is None else None
        allow(self.by_height, unchosen if results.has_joints else NEEDS_JOINTS)
        self.switches["mend_flips"].setEnabled(results.has_joints)
        self.switches["mend_flips"].setToolTip("" if results.has_joints else NEEDS_JOINTS)
        settings = results.analysis.settings if results.analysis else Settings()
        if settings != self._shown:
            self._show(settings)

    def _show(self, settings: Settings) -> None:
        self._shown, scale = settings, settings.metres_per_pixel
        self._scale.setText(
            f"1 m is {1 / scale:.1f} pixels." if scale else "None: speeds are in pixels."
        )
        self._unset.setEnabled(scale is not None)
        self.numbers["cutoff_hz"].setEnabled(settings.smooth)
        for name, box in self.switches.items():
            box.setChecked(getattr(settings, name))
        for name, number in self.numbers.items():
            with QSignalBlocker(number):
                number.setValue(getattr(settings, name))
