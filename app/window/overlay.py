"""Draws people over a picture: the one renderer for the window and for exported video.

Nothing here needs a widget or a display, and any thread may draw on an image of its own.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPen, QPolygonF, qGray

from core.dpm.geometry import part_boxes
from core.poses import UNTRACKED, Floats, Poses
from core.skeleton import JOINTS, LIMBS, PART_OF_JOINT
from core.video.frame import Picture

_COLOURS = (
    *("#22d3ee", "#fb923c", "#a3e635", "#f472b6", "#facc15", "#a78bfa"),
    *("#34d399", "#f87171", "#60a5fa", "#e879f9", "#d6b88a", "#99f6e4"),
)
_INK = QColor("#10131a")
_WHITE = QColor("#ffffff")
_FACE_JOINTS = 5
_FACE_LIMBS = [limb for limb in LIMBS if max(limb) < _FACE_JOINTS]
_BODY_LIMBS = [limb for limb in LIMBS if max(limb) >= _FACE_JOINTS]
_ON_LEFT = [name.startswith("left") for name in JOINTS]
_FADED = 0.55
_LONGEST_LABEL = 24


@dataclass(frozen=True)
class Layers:
    """What to draw."""

    skeleton: bool = True
    labels: bool = True
    centers: bool = True
    parts: bool = True
    """Part points with both hops, or the deformable part model's part boxes."""
    boxes: bool = False
    """People who have no joints always get their box."""
    angles: bool = False
    trails: bool = False


@dataclass(frozen=True, eq=False)
class AngleMark:
    """An angle's reading, and the corner that it was measured at."""

    points: Floats
    """(3, 2): the end of one arm, the vertex, the end of the other arm."""
    text: str
    on_right: bool = True
    """Which side of the vertex the text goes, in the frame."""


@dataclass(frozen=True, eq=False)
class Scene:
    """Everything that is drawn over one frame, in that frame's pixels."""

    poses: Poses = field(default_factory=Poses.empty)
    names: Mapping[int, str] = field(default_factory=dict)
    angles: Sequence[AngleMark] = ()
    trails: Sequence[tuple[int, Floats]] = ()
    """Track IDs, each with an (N, 2) path, oldest point first. NaN breaks a path."""


@dataclass(frozen=True)
class Placement:
    """Where a frame's pixels land on the surface. A negative ``scale_x`` mirrors."""

    scale_x: float = 1.0
    scale_y: float = 1.0
    left: float = 0.0
    top: float = 0.0

    def to_surface(self, points: Floats) -> Floats:
        return points * (self.scale_x, self.scale_y) + (self.left, self.top)

    def to_frame(self, point: QPointF) -> tuple[float, float]:
        return (point.x() - self.left) / self.scale_x, (point.y() - self.top) / self.scale_y


@cache
def person_colour(track: int) -> QColor:
    """A person's colour, the same in the video, the lists, the timeline and the plots."""
    return QColor("#d5d9e2" if track == UNTRACKED else _COLOURS[(track - 1) % len(_COLOURS)])


def draw_scene(
    painter: QPainter,
    scene: Scene,
    layers: Layers,
    placement: Placement,
    bounds: QRectF,
    unit: float = 1.0,
    chosen: int | None = None,
) -> None:
    """Draw a scene, keeping text inside ``bounds``.

    ``unit`` scales lines, dots and text. If ``chosen`` is in the scene, the others are faded.
    """
    poses = scene.poses
    tracks = poses.ids.tolist()
    boxes = _rectangles(poses.boxes, placement)
    centers, parts, joints = (
        placement.to_surface(points).tolist()
        for points in (poses.centers, poses.parts, poses.joints)
    )
    jointless = np.isnan(poses.joint_scores[:, 0])
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    brush = _Brush(painter, bounds, unit)
    if layers.trails:
        for track, path in scene.trails:
            brush.trail(placement.to_surface(path).tolist(), person_colour(track))
    for row, track in reversed(list(enumerate(tracks))):
        colour, box = person_colour(track), boxes[row]
        weight = unit * min(max(max(box.width(), box.height()) / unit / 100, 1.5), 3.5)
        painter.setOpacity(_FADED if chosen in tracks and track != chosen else 1)
        if layers.boxes or (layers.skeleton and jointless[row]):
            brush.boxes([box], colour, weight if jointless[row] else weight / 2)
        if layers.parts and jointless[row]:
            regions = _rectangles(part_boxes(poses[[row]]), placement)
            brush.boxes(regions, colour.lighter(125), unit)
        if layers.parts:
            brush.hops(centers[row], parts[row], joints[row], colour, weight)
        if layers.skeleton:
            brush.skeleton(joints[row], colour, weight)
        if layers.centers:
            brush.dot(centers[row], "ring", colour, 1.9 * weight)
        painter.setOpacity(1)
        if layers.labels and track != UNTRACKED and box.intersects(bounds):
            above = QPointF(box.center().x(), box.top() - 14 * unit)
            name = scene.names.get(track) or str(track)
            name = name if len(name) <= _LONGEST_LABEL else f"{name[:_LONGEST_LABEL]}…"
            draw_label(painter, name, above, bounds, colour, unit)
    if layers.angles:
        for mark in scene.angles:
            side = 1 if mark.on_right == (placement.scale_x > 0) else -1
            brush.angle(placement.to_surface(mark.points).tolist(), mark.text, side)
    painter.restore()


def paint_picture(picture: Picture, scene: Scene, layers: Layers) -> Picture:
    """A copy of a frame's own picture with the scene on it. Needs ``startup.start_qt`` first."""
    pixels = cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA)
    image = image_over(pixels)
    with QPainter(image) as painter:
        unit = max(1, min(picture.shape[:2]) / 720)
        draw_scene(painter, scene, layers, Placement(), QRectF(image.rect()), unit)
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR), np.uint8)


def image_over(pixels: NDArray[Any]) -> QImage:
    """An image that shares the memory of (height, width, 4) BGRA pixels."""
    height, width = pixels.shape[:2]
    return QImage(pixels.data, width, height, pixels.strides[0], QImage.Format.Format_RGB32)


def _rectangles(boxes: Floats, placement: Placement) -> list[QRectF]:
    corners = placement.to_surface(boxes.reshape(-1, 2, 2)).tolist()
    return [QRectF(QPointF(*first), QPointF(*last)).normalized() for first, last in corners]


Point = Sequence[float]


def _known(point: Point) -> bool:
    return not math.isnan(point[0])


class _Brush:
    """The marks that a scene is made of. Dots and text are stamped from cached images."""

    def __init__(self, painter: QPainter, bounds: QRectF, unit: float) -> None:
        self._painter = painter
        self._bounds = bounds
        self._unit = unit
        self._ratio = painter.device().devicePixelRatioF()

    def lines(self, ends: Iterable[tuple[Point, Point]], colour: QColor, width: float) -> None:
        self._painter.setPen(QPen(colour, width, c=Qt.PenCapStyle.FlatCap))
        self._painter.drawLines([QLineF(*a, *b) for a, b in ends if _known(a) and _known(b)])

    def boxes(self, boxes: Sequence[QRectF], colour: QColor, width: float) -> None:
        self._painter.setPen(QPen(colour, width))
        self._painter.drawRects([box for box in boxes if not math.isnan(box.x())])

    def dot(self, point: Point, shape: str, colour: QColor, radius: float) -> None:
        if _known(point):
            stamp = _dot(shape, colour.rgb(), round(2 * radius) / 2, self._ratio)
            half = stamp.width() / self._ratio / 2
            self._painter.drawImage(QPointF(point[0] - half, point[1] - half), stamp)

    def skeleton(self, joints: Sequence[Point], colour: QColor, weight: float) -> None:
        self.lines(((joints[a], joints[b]) for a, b in _BODY_LIMBS), colour, weight)
        self.lines(((joints[a], joints[b]) for a, b in _FACE_LIMBS), colour, weight / 2)
        for index, joint in enumerate(joints):
            radius = weight * (0.8 if index < _FACE_JOINTS else 1.45)
            self.dot(joint, "disc", _WHITE if _ON_LEFT[index] else colour, radius)

    def hops(
        self,
        center: Point,
        parts: Sequence[Point],
        joints: Sequence[Point],
        colour: QColor,
        weight: float,
    ) -> None:
        width = self._unit if self._unit * self._ratio > 1.5 else 0
        first, second = QColor(255, 255, 255, 170), QColor(colour.lighter(130))
        second.setAlpha(150)
        self.lines(((center, part) for part in parts), first, width)
        self.lines(zip((parts[part] for part in PART_OF_JOINT), joints, strict=True), second, width)
        for part in parts:
            self.dot(part, "diamond", colour.lighter(130), 1.3 * weight)

    def trail(self, path: Sequence[Point], colour: QColor) -> None:
        fading = QColor(colour)
        steps = list(pairwise(path))
        stride = max(1, math.ceil(len(steps) / 5))
        for start in range(0, len(steps), stride):
            fading.setAlphaF(min(1, 0.1 + 0.8 * (start + stride) / len(steps)))
            self.lines(steps[start : start + stride], fading, 2 * self._unit)

    def angle(self, points: Sequence[Point], text: str, side: int) -> None:
        vertex = QPointF(*points[1])
        first, second = (QLineF(vertex, QPointF(*points[end])) for end in (0, 2))
        radius = min(20 * self._unit, 0.6 * first.length(), 0.6 * second.length())
        sweep = (first.angleTo(second) + 180) % 360 - 180
        self._painter.setPen(QPen(_WHITE, self._unit))
        self._painter.setBrush(QColor(255, 255, 255, 70))
        circle = QRectF(vertex.x() - radius, vertex.y() - radius, 2 * radius, 2 * radius)
        self._painter.drawPie(circle, round(16 * first.angle()), round(16 * sweep))
        beside = vertex + QPointF(side * 52 * self._unit, 0)
        draw_label(self._painter, text, beside, self._bounds, _INK, self._unit)


def draw_label(
    painter: QPainter, text: str, middle: QPointF, bounds: QRectF, fill: QColor, unit: float = 1.0
) -> None:
    """Plain text on a rounded tag, moved to lie inside ``bounds``."""
    stamp = _label(text, fill.rgb(), unit, painter.device().devicePixelRatioF())
    size = stamp.deviceIndependentSize()
    x = max(bounds.left(), min(middle.x() - size.width() / 2, bounds.right() - size.width()))
    y = max(bounds.top(), min(middle.y() - size.height() / 2, bounds.bottom() - size.height()))
    painter.drawImage(QPointF(x, y), stamp)


def _blank(width: float, height: float, ratio: float) -> QImage:
    size = math.ceil(width * ratio), math.ceil(height * ratio)
    image = QImage(*size, QImage.Format.Format_ARGB32_Premultiplied)
    image.setDevicePixelRatio(ratio)
    image.fill(Qt.GlobalColor.transparent)
    return image


@lru_cache(1024)
def _dot(shape: str, rgb: int, radius: float, ratio: float) -> QImage:
    image = _blank(2 * radius + 3, 2 * radius + 3, ratio)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(image.width() / ratio / 2, image.height() / ratio / 2)
        painter.setPen(QPen(QColor(16, 19, 26, 190), max(0.7, radius / 5)))
        painter.setBrush(QColor(rgb))
        if shape == "diamond":
            corners = ((radius, 0), (0, radius), (-radius, 0), (0, -radius))
            painter.drawPolygon(QPolygonF([QPointF(*corner) for corner in corners]))
        else:
            painter.drawEllipse(QPointF(), radius, radius)
        if shape == "ring":
            painter.setBrush(_WHITE)
            painter.drawEllipse(QPointF(), radius / 2, radius / 2)
    return image


@lru_cache(1024)
def _label(text: str, fill: int, unit: float, ratio: float) -> QImage:
    font = QFont()
    font.setPixelSize(round(12 * unit))
    font.setBold(True)
    metrics = QFontMetricsF(font)
    area = QRectF(0, 0, max(metrics.horizontalAdvance(text) + 12 * unit, 20 * unit), 20 * unit)
    image = _blank(area.width(), area.height(), ratio)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(fill))
        painter.drawRoundedRect(area, 6 * unit, 6 * unit)
        painter.setPen(_INK if qGray(fill) > 120 else _WHITE)
        painter.setFont(font)
        painter.drawText(area, Qt.AlignmentFlag.AlignCenter, text)
    return image
