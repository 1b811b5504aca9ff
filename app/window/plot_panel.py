"""One measure of the chosen person over time, with its reading at the playhead."""

import importlib
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QComboBox

from app.window.desk import Desk
from app.window.sessions import RECENT_S
from app.window.widgets import Panel, column, combo_box, label, row
from app.window.worker import Worker
from core.analysis import measures
from core.analysis.measures import Series
from core.analysis.view import Analysis
lazy from app.window.plot import Plot


def _families(names: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """Measures by their title, with left and right together."""
    families: dict[str, tuple[str, ...]] = {}
    for name in names:
        title = name.removeprefix("left_").removeprefix("right_").replace("_", " ").capitalize()
        families[title] = (*families.get(title, ()), name)
    return families


class PlotPanel(Panel):
    """Shows itself while somebody is chosen."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.plot: Plot | None = None
        self.series: list[Series] = []
        self._families: dict[str, tuple[str, ...]] = {}
        self._span = (0.0, 1.0)
        self.measure = combo_box("Measure")
        self.measure.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.measure.currentTextChanged.connect(self._pick_measure)
        self.readings = [label(role="left"), label(role="right")]
        for reading in self.readings:
            reading.setFixedSize(self.fontMetrics().horizontalAdvance("Right 0000 px/s") + 24, 24)
        self._extent = label(role="muted")
        self._extent.setMinimumWidth(1)
        header = row(self.measure, 8, *self.readings, None, self._extent, margins=(12, 0))
        self._layout = column(header, None, spacing=2, margins=(0, 5))
        self.setLayout(self._layout)
        self.setMinimumHeight(130)
        self._worker = Worker(self, "plot")
        self._worker.failed.connect(desk.warn)
        desk.results.summarised.connect(self._reload)
        desk.results.chosen_changed.connect(self._change_person)
        desk.screen.shown.connect(self._show_readings)
        desk.player.changed.connect(self._show_extent)
        self._reload()

    def show_span(self, first: float, last: float) -> None:
        self._span = first, last
        if self.plot and self.isVisible() and not self._desk.live:
            self.plot.show_series(self.series, first, last)

    def stop(self) -> None:
        self._worker.close()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange and self.plot:
            self.plot.restyle()
        super().changeEvent(event)

    def _pick_measure(self, title: str) -> None:
        if title:
            self._desk.screen.change_look(angles=self._families[title])
            self._change_person()

    def _change_person(self) -> None:
        self._worker.forget()
        self._show([])
        self._reload()

    def _reload(self) -> None:
        analysis, person = self._desk.results.analysis, self._desk.results.chosen
        self.setVisible(person is not None)
        if analysis is None or person is None:
            return
        families = _families(measures.available(analysis))
        if families != self._families:
            self._families = families
            self.measure.clear()
            self.measure.addItems(list(families))
        names = families[self.measure.currentText()]
        self._worker.submit(partial(_measure, analysis, person, names), self._show)

    def _show(self, series: list[Series]) -> None:
        self.series = series
        if self.plot is None and series:
            self.plot = Plot()
            self.plot.sought.connect(self._desk.player.seek_time)
            self._layout.takeAt(1)
            self._layout.addWidget(self.plot, 1)
        if self.plot:
            shot = self._desk.screen.shot
            now = shot.frame.time_s if shot else 0
            span = (now - RECENT_S, now) if self._desk.live else self._span
            self.plot.show_series(series, *span)
        self._show_extent()
        self._show_readings()

    def _side(self, place: int) -> str:
        return ("Left ", "Right ")[place] if len(self.series) > 1 else ""

    def _show_readings(self) -> None:
        shot = self._desk.screen.shot
        if not (shot and self.isVisible()):
            return
        for place, reading in enumerate(self.readings):
            if place >= len(self.series):
                reading.clear()
                continue
            series = self.series[place]
            found = series.values[series.frames == shot.frame.index]
            if self._desk.live and not self._desk.frozen:
                found = series.values[-1:]
            reading.setText(self._side(place) + _amount(found[0] if len(found) else np.nan, series))
        if self.plot:
            self.plot.show_playhead(None if self._desk.live else shot.frame.time_s)

    def _show_extent(self) -> None:
        """The least and the most, over the marked range if there is one."""
        first, last = self._desk.player.marks or (0, np.inf)
        parts = []
        for place, series in enumerate(self.series):
            values = series.values[(series.frames >= first) & (series.frames <= last)]
            if np.isfinite(values).any():
                ends = (_amount(float(end(values)), series) for end in (np.nanmin, np.nanmax))
                parts.append(self._side(place) + " to ".join(ends))
        self._extent.setText("     ".join(parts))


def _measure(analysis: Analysis, person: int, names: tuple[str, ...]) -> list[Series]:
    importlib.import_module("pyqtgraph")  # Slow the first time, so not on the window's thread.
    return [measures.series(analysis, person, name) for name in names]


def _amount(value: float, series: Series) -> str:
    if np.isnan(value):
        return "\N{EN DASH}"
    number = f"{value:.2f}" if series.unit.startswith("m") else str(round(value))
    return number + (series.unit if series.unit == "°" else f" {series.unit}")
