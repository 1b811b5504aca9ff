"""The curves, on the timeline's time axis. Importing this loads pyqtgraph."""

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
_MOST_POINTS = 1200
"""Drawing more would show no more, and would hold the window up."""


class Plot(pyqtgraph.PlotWidget):
    """Click or drag to seek."""

    sought = Signal(float)

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        item = self.getPlotItem()
        item.hideAxis("bottom")
        item.hideButtons()
        item.layout.setContentsMargins(0, 4, MARGIN + _SCROLL_BAR, 4)
        item.getAxis("left").setWidth(GUTTER)
        item.getAxis("left").setStyle(maxTickLevel=0)
        item.getAxis("left").setTickDensity(1.8)
        item.showGrid(y=True, alpha=0.35)
        item.disableAutoRange()
        self._curves = [pyqtgraph.PlotCurveItem() for _ in range(2)]
        for curve in self._curves:
            curve.setSegmentedLineMode("on")
            item.addItem(curve)
        for slow in (item.getAxis("left"), *self._curves):
            slow.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self._playhead = pyqtgraph.InfiniteLine(-1)
        item.addItem(self._playhead, ignoreBounds=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumHeight(80)
        self.restyle()

    def restyle(self) -> None:
        colours, axis = theme.current(), self.getPlotItem().getAxis("left")
        width = 2 * self.devicePixelRatioF()
        self.setBackground(colours.panel)
        axis.setPen(colours.faint)
        axis.setTextPen(colours.muted)
        self._playhead.setPen(colours.text, width=width)
        for curve, colour in zip(self._curves, (colours.left, colours.right), strict=True):
            curve.setPen(colour, width=width)

    def show_series(self, series: Sequence[Series], first: float, last: float) -> None:
        """Draw the part between two times, on an axis that suits the whole."""
        for curve in self._curves[len(series) :]:
            curve.setData([], [])
        for curve, each in zip(self._curves, series, strict=False):
            start, stop = each.times.searchsorted([first, last])
            inside = slice(max(start - 1, 0), stop + 1)
            times, values = each.times[inside], each.values[inside]
            few = len(times) <= _MOST_POINTS
            points = (times, values) if few else _envelope(times, values)
            curve.setData(*points, connect="finite", antialias=few)
        self.setXRange(first, last, padding=0)
        values = np.concatenate([[], *(each.values for each in series)])
        if np.isfinite(values).any():
            low, high = float(np.nanmin(values)), float(np.nanmax(values))
            spare = max(0.08 * (high - low), 0.01 * abs(high), 0.01)
            self.setYRange(low - spare, high + spare, padding=0)

    def show_playhead(self, time_s: float | None) -> None:
        self._playhead.setVisible(time_s is not None)
        self._playhead.setValue(time_s or 0)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            point = self.mapToScene(event.position().toPoint())
            self.sought.emit(self.getViewBox().mapSceneToView(point).x())

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def _envelope(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The least and the most of each stretch. pyqtgraph's own would blank any that has a gap."""
    starts = np.linspace(0, len(times), _MOST_POINTS // 2, endpoint=False, dtype=int)
    ends = [end.reduceat(values, starts) for end in (np.fmin, np.fmax)]
    return np.repeat(times[starts], 2), np.column_stack(ends).ravel()
