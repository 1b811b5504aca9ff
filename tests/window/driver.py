"""Works the real window as a user would."""

import csv

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox

from app.window.desk import Desk
from app.window.launch import open_window
from core.skeleton import JOINTS
from core.video.sources import open_source
from tests.helpers import FakeEstimator, fake_camera, frame_number

SIZE = (480, 288)
LEFT = Qt.MouseButton.LeftButton


def pixels(image):
    image = image.convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.bits(), np.uint8).reshape(image.height(), -1, 4)[..., :3].copy()


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def joints_of(row):
    return [[float(row[f"{joint}_{axis}"] or "nan") for axis in "xy"] for joint in JOINTS]


def answer(monkeypatch, text):
    """Press this button in every question box. Returns the questions asked."""
    asked = []

    def press(box):
        asked.append(box.text())
        next(each for each in box.buttons() if each.text().replace("&", "") == text).click()

    monkeypatch.setattr(QMessageBox, "exec", press)
    return asked


class Driver:
    def __init__(self, qtbot, source, load=None, camera=None, **options):
        camera = camera or (lambda: fake_camera(size=SIZE))
        self.qtbot = qtbot
        self.desk = Desk(
            load=load or (lambda choice: FakeEstimator()),
            opener=lambda text, stop: camera() if text == "0" else open_source(text, stop),
            **options,
        )
        self.results, self.player = self.desk.results, self.desk.player
        self.window = open_window(self.desk, source and str(source))
        self.window.resize(1100, 760)
        self.window.activateWindow()
        self.workspace, self.repairs = self.window.workspace, self.window.repairs
        self.video = self.workspace.video
        self.wait(self.window.isActiveWindow)

    @property
    def shot(self):
        return self.desk.screen.shot

    @property
    def banner(self):
        return self.window.banner.text.text() if self.window.banner.isVisible() else ""

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=30_000)

    def settle(self):
        self.wait(lambda: self.results.settled and self.player.settled)

    def wait_until_analysed(self):
        self.wait(lambda: self.results.bench and not self.desk.opening and self.results.settled)

    def seek(self, frame):
        self.player.pause()
        self.player.seek(frame)
        self.wait(lambda: self.player.settled)

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        QTest.keyClick(QApplication.focusWidget() or self.window, key, modifier)

    def number_on_screen(self):
        """The frame number in the picture that the video view really paints."""
        top_left, bottom_right = self.point((0, 0)), self.point(self.shot.frame.size)
        left, right = sorted((top_left.x(), bottom_right.x()))
        painted = pixels(self.video.grab().toImage())[top_left.y() : bottom_right.y(), left:right]
        return frame_number(painted[:6])

    def point(self, place):
        """Where a pixel of the frame is in the video view."""
        return QPointF(*self.video.placement().to_surface(np.array(place, float))).toPoint()

    def poses_of(self, person):
        poses = self.shot.scene.poses
        return poses[poses.ids == person]

    def click_person(self, person):
        QTest.mouseClick(self.video, LEFT, pos=self.point(self.poses_of(person).centers[0]))
        self.wait(lambda: self.player.settled)

    def drag(self, start, end):
        QTest.mousePress(self.video, LEFT, pos=self.point(start))
        QTest.mouseMove(self.video, self.point(end))
        QTest.mouseRelease(self.video, LEFT, pos=self.point(end))

    def pick(self, menu, text):
        menu.aboutToShow.emit()
        next(entry for entry in menu.actions() if entry.text().startswith(text)).trigger()

    def export_dialog(self, path=None, format="csv"):
        if self.window.exports.dialog is None:
            self.window.exports.export.trigger()
        self.wait(lambda: self.window.exports.dialog)
        dialog = self.window.exports.dialog
        dialog.format.setCurrentIndex(dialog.format.findData(format))
        if path:
            dialog.path.setText(str(path))
        return dialog

    def export(self, path, format="csv"):
        self.export_dialog(path, format).start_button.click()
        self.wait(lambda: self.window.exports.dialog is None)
        return path
