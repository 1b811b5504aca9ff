"""The curves, on the timeline's time axis. Importing this loads pyqtgraph."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyqtgraph
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QGraphicsItem

from app.window import theme
from app.window.timeline import GUTTER, MARGIN
from core.analysis.measures import Series
from core.poses import Floats

_SCROLL_BAR = 10
_MOST_SMOOTH_POINTS = 1200
"""Antialiasing more than this many would hold the window up."""


class Plot(pyqtgraph.PlotWidget):
    """Click or drag to seek."""

    sought = Signal(float)

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self._times: Floats = np.empty(0)
        item = self.getPlotItem()
        item.hideAxis("bottom")
        item.hideButtons()
        item.layout.setContentsMargins(0, 4, MARGIN + _SCROLL_BAR, 4)
        item.getAxis("left").setWidth(GUTTER)
        item.getAxis("left").setStyle(maxTickLevel=1, maxTextLevel=1)
        item.showGrid(y=True, alpha=0.5)
        self._curves = [item.plot(connect="finite") for _ in range(2)]
        for curve in self._curves:
            curve.setDownsampling(auto=True, method="peak")
            curve.setClipToView(True)
            curve.opts["autoDownsampleFactor"] = 1.0
            curve.curve.setSegmentedLineMode("on")
        for slow in (item.getAxis("left"), *(curve.curve for curve in self._curves)):
            slow.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self._playhead = pyqtgraph.InfiniteLine(-1)
        item.addItem(self._playhead, ignoreBounds=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumHeight(80)
        self.restyle()

    def restyle(self) -> None:
        colours, axis = theme.current(), self.getPlotItem().getAxis("left")
        self.setBackground(colours.panel)
        axis.setPen(colours.faint)
        axis.setTextPen(colours.muted)
        self._playhead.setPen(colours.text, width=2)
        for curve, colour in zip(self._curves, (colours.left, colours.right), strict=True):
            curve.setPen(colour, width=2)

    def show_series(self, series: Sequence[Series]) -> None:
        self._times = series[0].times if series else np.empty(0)
        for curve, each in zip(self._curves, series, strict=False):
            curve.setData(each.times, each.values, connect="finite")
        for curve in self._curves[len(series) :]:
            curve.setData([], [])
        values = np.concatenate([[], *(each.values for each in series)])
        if np.isfinite(values).any():
            low, high = np.nanmin(values), np.nanmax(values)
            self.setYRange(low, max(high, low + 1), padding=0.08)

    def show_span(self, first: float, last: float) -> None:
        points = np.ptp(self._times.searchsorted([first, last]))
        for curve in self._curves:
            smooth = bool(points <= _MOST_SMOOTH_POINTS)
            curve.opts["antialias"] = curve.curve.opts["antialias"] = smooth
        self.setXRange(first, last, padding=0)

    def show_playhead(self, time_s: float) -> None:
        self._playhead.setValue(time_s)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            point = self.mapToScene(event.position().toPoint())
            self.sought.emit(self.getViewBox().mapSceneToView(point).x())

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()
