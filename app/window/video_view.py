"""The picture with its overlay, and what the mouse does on it."""

import math
from dataclasses import replace

import cv2
import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QWidget

from app.window import theme
from app.window.overlay import Placement, Scene, draw_label, draw_scene, image_over
from app.window.screen import Screen, Shot
from core.poses import UNTRACKED

_GRAB_DISTANCE = 9
_DRAG_DISTANCE = 4
_MOST_ZOOM = 12
_CAPTION_MS = 6000
_VEIL, _NOTE = QColor(0, 0, 0, 90), QColor("#292d37")


class VideoView(QWidget):
    """Paints the screen's shot. The wheel zooms, a drag pans or moves a joint."""

    person_picked = Signal(int)
    joint_moved = Signal(int, int, float, float)
    """The track, the joint, and its new place in the frame's pixels."""
    line_drawn = Signal(object, object)
    """The line's ends, in the frame's pixels."""

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self._mirrored = False
        self.editable = False
        self._badge = self.trouble = self._caption = ""
        self._measuring = False
        self._screen = screen
        self._shot: Shot | None = None
        self._pixels = np.empty((0, 0, 4), np.uint8)
        self._pixels_are_current = False
        self._pan = QPointF()
        self._drag: QLineF | None = None
        self._grabbed: tuple[int, int] | None = None
        self.setMinimumSize(320, 180)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName("Video")

        self._caption_timer = QTimer(self, singleShot=True, interval=_CAPTION_MS)
        self._caption_timer.timeout.connect(lambda: self.show_caption(""))
        screen.shown.connect(self._take_shot)
        screen.look_changed.connect(self.update)

    @property
    def _scene(self) -> Scene:
        return self._shot.scene if self._shot else Scene()

    def _take_shot(self) -> None:
        before, self._shot = self._shot, self._screen.shot
        if not (before and self._shot and before.frame.index == self._shot.frame.index):
            self._grabbed = None
        self._pixels_are_current = False
        self.update()

    def show_state(self, badge: str, trouble: str) -> None:
        """A word for the corner, and a line for the middle. Either may be empty."""
        if (badge, trouble) != (self._badge, self.trouble):
            self._badge, self.trouble = badge, trouble
            self.update()

    def show_caption(self, caption: str) -> None:
        """A line at the bottom, for a few seconds."""
        if caption != self._caption:
            self._caption_timer.start()
            self._caption = caption
            self.update()

    def set_mirrored(self, mirrored: bool) -> None:
        self._mirrored = mirrored
        self.update()

    def set_measuring(self, measuring: bool) -> None:
        """While measuring, a drag draws a line."""
        self._measuring = measuring
        self.setCursor(Qt.CursorShape.CrossCursor if measuring else Qt.CursorShape.ArrowCursor)

    def fit(self) -> None:
        self._screen.zoom, self._pan = 1.0, QPointF()
        self.update()

    def placement(self) -> Placement:
        """Where the frame's pixels are in this widget."""
        assert self._shot
        area = self._picture_area()
        width, height = self._shot.frame.size
        scale_x, scale_y = area.width() / width, area.height() / height
        if self._mirrored:
            return Placement(-scale_x, scale_y, area.right(), area.top())
        return Placement(scale_x, scale_y, area.left(), area.top())

    def _picture_area(self) -> QRectF:
        assert self._shot
        ratio = self.devicePixelRatioF()
        self._screen.room = (self.width() * ratio, self.height() * ratio)
        width, height = (
            side * self._screen.zoom for side in self._screen.fitted_size(self._shot.frame)
        )
        spare_x, spare_y = (self._screen.room[0] - width) // 2, (self._screen.room[1] - height) // 2
        slack_x, slack_y = max(0, -spare_x / ratio), max(0, -spare_y / ratio)
        self._pan = QPointF(
            min(max(self._pan.x(), -slack_x), slack_x), min(max(self._pan.y(), -slack_y), slack_y)
        )
        area = QRectF(spare_x / ratio, spare_y / ratio, width / ratio, height / ratio)
        return area.translated(self._pan)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), theme.current().stage)
            whole = bounds = QRectF(self.rect())
            if self._shot:
                area = self._picture_area()
                self._load_pixels(self._shot)
                self._paint_picture(painter, area)
                bounds = whole & area
                painter.setClipRect(bounds.toAlignedRect())
                scene = self._dragged_scene()
                draw_scene(
                    painter,
                    scene,
                    self._screen.look.layers,
                    self.placement(),
                    bounds,
                    1,
                    self._screen.look.chosen,
                )
                painter.setClipping(False)
                if (wanted := self._shot.stands_in_for) is not None:
                    painter.fillRect(bounds, _VEIL)
                    draw_label(painter, f"Finding frame {wanted}…", bounds.center(), whole, _NOTE)
            if self._measuring and self._drag is not None:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                for colour, width in (("#000000", 4), ("#ffffff", 2)):
                    painter.setPen(QPen(QColor(colour), width, c=Qt.PenCapStyle.RoundCap))
                    painter.drawLine(self._drag)
            if self._badge:
                inside = bounds.adjusted(10, 10, 0, 0)
                draw_label(painter, self._badge, inside.topLeft(), inside, QColor("#d32f2f"))
            if self.trouble:
                draw_label(painter, self.trouble, bounds.center(), whole, _NOTE, 1.3)
            if self._caption:
                below = QPointF(bounds.center().x(), bounds.bottom() - 26)
                draw_label(painter, self._caption, below, whole, QColor("#f5b83d"), 1.1)
        self._screen.note_painted()

    def _load_pixels(self, shot: Shot) -> None:
        """Fill a buffer that lasts, in the format that Qt copies fastest."""
        shape = self._screen.pixel_size(shot.frame)[::-1]
        if self._pixels_are_current and self._pixels.shape[:2] == shape:
            return
        picture = shot.picture
        if picture is None or picture.shape[:2] != shape:
            picture = self._screen.scaled(shot.frame)
        if self._pixels.shape[:2] != shape:
            self._pixels = np.empty((*shape, 4), np.uint8)
        cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA, dst=self._pixels)
        self._pixels_are_current = True

    def _paint_picture(self, painter: QPainter, area: QRectF) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self._screen.zoom > 1)
        if self._mirrored:
            painter.translate(2 * area.center().x(), 0)
            painter.scale(-1, 1)
        painter.drawImage(area, image_over(self._pixels))
        painter.restore()

    def _dragged_scene(self) -> Scene:
        if self._grabbed is None or self._drag is None:
            return self._scene
        track, joint = self._grabbed
        poses = self._scene.poses
        joints = poses.joints.copy()
        joints[poses.ids == track, joint] = self._frame_point(self._drag.p2())
        return replace(self._scene, poses=replace(poses, joints=joints))

    def _frame_point(self, point: QPointF) -> tuple[float, float]:
        assert self._shot
        x, y = self.placement().to_frame(point)
        width, height = self._shot.frame.size
        return min(max(x, 0), width), min(max(y, 0), height)

    def joint_at(self, point: QPointF) -> tuple[int, int] | None:
        """The track and joint that a drag from here would move."""
        poses = self._scene.poses
        if not (self._shot and self.editable and self._screen.look.layers.skeleton):
            return None
        offsets = self.placement().to_surface(poses.joints) - (point.x(), point.y())
        distances = np.nan_to_num(np.linalg.norm(offsets, axis=-1), nan=math.inf)
        distances[poses.ids != self._screen.look.chosen] = math.inf
        if not len(poses) or distances.min() > _GRAB_DISTANCE:
            return None
        row, joint = np.unravel_index(distances.argmin(), distances.shape)
        return int(poses.ids[row]), int(joint)

    def person_at(self, point: QPointF) -> int:
        """The track under a point of this widget, or ``UNTRACKED``."""
        if not self._shot:
            return UNTRACKED
        poses, placement = self._scene.poses, self.placement()
        place, margin = np.array(placement.to_frame(point)), 24 / placement.scale_y
        inside = (poses.boxes[:, :2] - margin <= place) & (place <= poses.boxes[:, 2:] + margin)
        near = poses[np.flatnonzero(inside.all(axis=1))]
        if not len(near):
            return UNTRACKED
        marks = np.concatenate([near.joints, near.centers[:, None]], axis=1)
        return int(near.ids[np.nanmin(np.linalg.norm(marks - place, axis=-1), axis=1).argmin()])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._shot and event.button() == Qt.MouseButton.LeftButton:
            self._drag = QLineF(event.position(), event.position())
            self._grabbed = None if self._measuring else self.joint_at(event.position())
        elif (track := self.person_at(event.position())) != UNTRACKED:
            self.person_picked.emit(track)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag is not None:
            if not (self._measuring or self._grabbed):
                self._pan += event.position() - self._drag.p2()
            self._drag.setP2(event.position())
            self.update()
        elif not self._measuring:
            over = self.joint_at(event.position())
            self.setCursor(Qt.CursorShape.SizeAllCursor if over else Qt.CursorShape.ArrowCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, grabbed = self._drag, self._grabbed
        self._drag = self._grabbed = None
        self.update()
        if drag is None or not self._shot:
            return
        drag.setP2(event.position())
        if drag.length() < _DRAG_DISTANCE:
            if not self._measuring:
                self.person_picked.emit(self.person_at(event.position()))
        elif self._measuring:
            self.line_drawn.emit(self._frame_point(drag.p1()), self._frame_point(drag.p2()))
        elif grabbed:
            self.joint_moved.emit(*grabbed, *self._frame_point(drag.p2()))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.fit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        zoom = min(max(self._screen.zoom * 1.0015 ** event.angleDelta().y(), 1), _MOST_ZOOM)
        pointer = event.position() - QRectF(self.rect()).center()
        self._pan = pointer - (pointer - self._pan) * (zoom / self._screen.zoom)
        self._screen.zoom = zoom
        self.update()
