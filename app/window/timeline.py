"""A ruler with the analysed range, and a lane for each person."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QPolygonF,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from app.window import theme
from app.window.overlay import person_colour
from app.window.text import clock
from core.poses import Floats

GUTTER = 112
"""The width of the names' column. Plots use it too, so that their time axis lines up."""
MARGIN = 16

_RULER = 34
_LANE = 20
_SHORTEST_SPAN_S = 0.5
_TICK_STEPS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 36000)


@dataclass(frozen=True, eq=False)
class Lane:
    """When one person is in view."""

    track: int
    name: str
    spans: Floats
    """(N, 2) starts and ends in seconds."""


@dataclass(frozen=True, eq=False)
class Contents:
    """All that the timeline shows but the playhead. Times are in seconds."""

    duration: float = 0.0
    analysed: float = 0.0
    lanes: Sequence[Lane] = ()
    doubts: Floats = field(default_factory=lambda: np.empty(0))
    marked: tuple[float, float] | None = None
    chosen: int | None = None


class Timeline(QAbstractScrollArea):
    """Click or drag to seek, Shift-drag to mark a range, Ctrl-wheel to zoom."""

    sought = Signal(float)
    range_marked = Signal(float, float)
    person_picked = Signal(int)
    span_changed = Signal(float, float)
    """The first and last time in view."""

    def __init__(self) -> None:
        super().__init__()
        self.contents = Contents()
        self._playhead = 0.0
        self._zoom = 1.0
        self._anchor: float | None = None
        self._backdrop: QPixmap | None = None
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumHeight(_RULER + 2 * _LANE + 10)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setAccessibleName("Timeline")
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def show_contents(self, contents: Contents) -> None:
        before, self.contents = self.contents, contents
        if not contents.duration:
            self._zoom = 1.0
        self._lay_out()
        tracks = [lane.track for lane in contents.lanes]
        if contents.chosen != before.chosen and contents.chosen in tracks:
            top, bar = tracks.index(contents.chosen) * _LANE, self.verticalScrollBar()
            bar.setValue(min(max(bar.value(), top + _LANE - bar.pageStep()), top))

    def show_playhead(self, time_s: float) -> None:
        for each in (self._playhead, time_s):
            self.viewport().update(QRect(int(self.x_of(each)) - 7, 0, 16, self.height()))
        self._playhead = time_s
        first, last = self.span
        if not first <= time_s <= last:
            self._scroll_to(time_s, GUTTER + 0.1 * self._width)

    def zoom(self, factor: float, about_x: float | None = None) -> None:
        """Magnify time, keeping still the playhead or the time at ``about_x``."""
        about_x = self.x_of(self._playhead) if about_x is None else about_x
        time_s = self._time_at(about_x)
        self._zoom = max(1, min(self._zoom * factor, self.contents.duration / _SHORTEST_SPAN_S))
        self._lay_out()
        self._scroll_to(time_s, about_x)

    @property
    def span(self) -> tuple[float, float]:
        """The first and last time in view."""
        return self._time_at(GUTTER), self._time_at(GUTTER + self._width)

    def x_of(self, time_s: float) -> float:
        return GUTTER + time_s * self._pixels_per_s - self.horizontalScrollBar().value()

    def _time_at(self, x: float) -> float:
        return (x - GUTTER + self.horizontalScrollBar().value()) / self._pixels_per_s

    @property
    def _width(self) -> int:
        return max(1, self.viewport().width() - GUTTER - MARGIN)

    @property
    def _pixels_per_s(self) -> float:
        return self._zoom * self._width / (self.contents.duration or 1)

    def _scroll_to(self, time_s: float, x: float) -> None:
        self.horizontalScrollBar().setValue(round(GUTTER + time_s * self._pixels_per_s - x))

    def _lay_out(self) -> None:
        room = self.viewport().height() - _RULER
        for bar, whole, page in (
            (self.horizontalScrollBar(), math.ceil(self._zoom * self._width), self._width),
            (self.verticalScrollBar(), len(self.contents.lanes) * _LANE + 4, room),
        ):
            bar.setRange(0, max(0, whole - page))
            bar.setPageStep(page)
            bar.setSingleStep(_LANE)
        self.verticalScrollBar().setEnabled(self.verticalScrollBar().maximum() > 0)
        self.scrollContentsBy(0, 0)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._backdrop = None
        self.viewport().update()
        self.span_changed.emit(*self.span)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def changeEvent(self, event: QEvent) -> None:
        self._backdrop = None
        super().changeEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        ratio = self.devicePixelRatioF()
        if self._backdrop is None or self._backdrop.devicePixelRatio() != ratio:
            self._backdrop = QPixmap(self.viewport().size() * ratio)
            self._backdrop.setDevicePixelRatio(ratio)
            self._backdrop.fill(theme.current().panel)
            with QPainter(self._backdrop) as painter:
                painter.setFont(self.font())
                self._paint_lanes(painter)
                self._paint_ruler(painter)
        with QPainter(self.viewport()) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            x, colour = round(self.x_of(self._playhead)), QColor(theme.current().text)
            if self.contents.duration and x >= GUTTER - 1:
                painter.fillRect(x - 1, 0, 2, self.height(), colour)
                _triangle(painter, x, 7, -7, colour)

    def _bar(self, start: float, end: float, top: float, height: float) -> QRectF:
        left, right = (min(max(self.x_of(t), GUTTER), GUTTER + self._width) for t in (start, end))
        return QRectF(left, top, right - left, height)

    def _paint_lanes(self, painter: QPainter) -> None:
        colours, contents = theme.current(), self.contents
        scrolled = self.verticalScrollBar().value()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for row in range(scrolled // _LANE, len(contents.lanes)):
            lane, top = contents.lanes[row], _RULER + 2 + row * _LANE - scrolled
            if top > self.height():
                break
            if lane.track == contents.chosen:
                painter.fillRect(0, top, self.width(), _LANE, colours.selection)
            painter.setPen(colours.text)
            name = self.fontMetrics().elidedText(
                lane.name, Qt.TextElideMode.ElideRight, GUTTER - 20
            )
            painter.drawText(QRect(12, top, GUTTER, _LANE), Qt.AlignmentFlag.AlignVCenter, name)
            painter.fillRect(self._bar(0, contents.duration, top + _LANE // 2, 1), colours.border)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(person_colour(lane.track))
            for start, end in self._visible(lane.spans):
                bar = self._bar(start, end, top + 5, _LANE - 10)
                painter.drawRoundedRect(bar.adjusted(0, 0, max(0, 2 - bar.width()), 0), 3, 3)

    def _visible(self, spans: Floats) -> list[list[float]]:
        """The spans in view, joined where less than a pixel divides them."""
        first, last = self.span
        spans = spans[(spans[:, 1] >= first) & (spans[:, 0] <= last)]
        apart = (spans[1:, 0] - spans[:-1, 1]) * self._pixels_per_s >= 1
        edges = np.delete(spans.ravel(), 2 * np.flatnonzero(~apart)[:, None] + (1, 2))
        return edges.reshape(-1, 2).tolist()

    def _paint_ruler(self, painter: QPainter) -> None:
        colours, contents = theme.current(), self.contents
        painter.fillRect(0, 0, self.width(), _RULER, colours.panel)
        if not contents.duration:
            return
        font = painter.font()
        font.setPixelSize(11)
        painter.setFont(font)
        painter.setPen(colours.muted)
        share = contents.analysed / contents.duration
        painter.drawText(12, _RULER - 3, "Analysed" if share >= 1 else f"Analysed {share:.0%}")
        first, last = self.span
        step = next((s for s in _TICK_STEPS_S if s * self._pixels_per_s >= 70), contents.duration)
        for tick in range(math.ceil(first / step), math.floor(last / step) + 1):
            x = round(self.x_of(tick * step))
            painter.fillRect(x, 8, 1, _RULER - 18, colours.border)
            if x < self.viewport().width() - 44:
                painter.drawText(x + 5, 17, clock(tick * step, decimals=int(step < 1)))
        painter.fillRect(self._bar(0, contents.duration, _RULER - 9, 4), colours.border)
        painter.fillRect(self._bar(0, contents.analysed, _RULER - 9, 4), colours.accent)
        doubts = contents.doubts[(contents.doubts >= first) & (contents.doubts <= last)]
        for pixel in np.unique((doubts - first) * self._pixels_per_s // 3).tolist():
            _triangle(painter, GUTTER + 3 * pixel + 1, _RULER - 12, 10, QColor(colours.warning))
        if contents.marked:
            area, tint = self._bar(*contents.marked, 0, self.height()), QColor(colours.accent)
            painter.setPen(tint)
            tint.setAlpha(40)
            painter.setBrush(tint)
            painter.drawRect(area.adjusted(0, -1, 0, 1))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        row = int(point.y() - _RULER - 2 + self.verticalScrollBar().value()) // _LANE
        marking = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if point.y() > _RULER + 2 and row < len(self.contents.lanes) and not marking:
            self.person_picked.emit(self.contents.lanes[row].track)
        self._anchor = self._time_at(point.x()) if marking else None
        if point.x() >= GUTTER - 4:
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            first, last = self.span
            time_s = min(max(self._time_at(event.position().x()), first), last)
            self.sought.emit(time_s)
            if self._anchor is not None:
                self.range_marked.emit(*sorted((self._anchor, time_s)))

    def wheelEvent(self, event: QWheelEvent) -> None:
        zooming = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        if zooming or event.position().y() < _RULER:
            self.zoom(1.003 ** event.angleDelta().y(), event.position().x())
        else:
            super().wheelEvent(event)


def _triangle(painter: QPainter, x: float, tip: float, height: float, colour: QColor) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    base = tip + height
    painter.drawPolygon(
        QPolygonF([QPointF(x, tip), QPointF(x - 5.5, base), QPointF(x + 5.5, base)])
    )
