import threading
from dataclasses import replace

import av
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog, QLabel

from core.poses import Poses
from tests.helpers import FakeEstimator, frame_number
from tests.window.driver import LEFT, answer, joints_of, read_csv

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier


def left_to_right(app, frame):
    app.settle()
    app.seek(frame)
    poses = app.shot.scene.poses
    return poses.ids[poses.centers[:, 0].argsort()].tolist()


def type_in(monkeypatch, kind, value):
    monkeypatch.setattr(QInputDialog, kind, lambda *_, **__: (value, True))


def test_ids_are_swapped_from_the_playhead_or_over_the_range_with_undo(app):
    app.click_person(1)
    app.seek(20)
    app.pick(app.repairs.swap.menu(), "Person 2")
    assert [left_to_right(app, frame) for frame in (19, 20, 59)] == [[1, 2], [2, 1], [2, 1]]
    app.player.mark((30, 40))
    app.pick(app.repairs.swap.menu(), "Person 2")
    assert [left_to_right(app, frame) for frame in (29, 40, 41)] == [[2, 1], [1, 2], [2, 1]]
    app.press(Key.Key_Z, CONTROL)
    assert left_to_right(app, 35) == [2, 1]
    app.press(Key.Key_Y, CONTROL)
    assert left_to_right(app, 35) == [1, 2]


def test_split_merge_and_delete(app):
    app.click_person(1)
    app.press(Key.Key_S)
    assert "before and after" in app.banner
    app.seek(30)
    app.press(Key.Key_S)
    assert left_to_right(app, 30) == [3, 2]
    assert [lane.track for lane in app.workspace.timeline.contents.lanes] == [1, 2, 3]
    app.pick(app.repairs.merge.menu(), "Person 3")
    assert left_to_right(app, 30) == [1, 2]
    app.press(Key.Key_Delete)
    assert left_to_right(app, 5) == [2]
    assert (app.results.chosen, app.workspace.people.list.model().rowCount()) == (None, 1)


def test_an_open_menu_follows_its_people_when_linking_renumbers_them(launch, video, monkeypatch):
    chosen = threading.Event()

    def link(recording):
        chosen.wait(30)
        return {"ids": (recording.poses.ids % 3 + 1).tolist(), "doubtful": []}

    monkeypatch.setattr("app.runs._link", link)
    app = launch(video, load=lambda choice: FakeEstimator(people=3))
    app.wait(lambda: len(app.results.summary.people) == 3)
    app.results.choose(1)
    app.seek(20)
    menu = app.repairs.swap.menu()
    menu.aboutToShow.emit()
    chosen.set()
    app.wait_until_analysed()
    next(entry for entry in menu.actions() if entry.text().startswith("Person 3")).trigger()
    assert [left_to_right(app, frame) for frame in (19, 20)] == [[2, 3, 1], [1, 3, 2]]


def test_the_next_doubt_is_where_the_ids_jump(app):
    app.results.edit(lambda bench: bench.swap(1, 2, 25))
    app.settle()
    app.press(Key.Key_N)
    app.settle()
    assert app.number_on_screen() == 25


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_dragged_joint_is_shown_exported_and_kept(app, launch, video, tmp_path, mirrored):
    app.window.view.mirror.setChecked(mirrored)
    app.seek(12)
    app.click_person(2)
    app.drag(app.poses_of(2).joints[0, 9], (400, 50))
    app.settle()
    np.testing.assert_allclose(app.poses_of(2).joints[0, 9], (400, 50), atol=1)
    rows = read_csv(app.export(tmp_path / "out.csv"))
    assert {row["track_id"] for row in rows} == {"2"}
    np.testing.assert_allclose(joints_of(rows[12])[9], (400, 50), atol=1)
    app.window.close()
    again = launch(video)
    again.wait_until_analysed()
    assert again.repairs.undo.text() == "&Undo move joint"


def test_left_and_right_are_swapped_over_the_range(app):
    app.click_person(1)
    app.seek(30)
    before = app.poses_of(1).joints[0]
    app.player.mark((10, 50))
    app.pick(app.repairs.sides.menu(), "Legs")
    app.settle()
    np.testing.assert_allclose(
        app.poses_of(1).joints[0, [15, 16, 9]], before[[16, 15, 9]], atol=0.1
    )


def test_a_name_is_plain_text_everywhere(app, monkeypatch):
    name = "<b>R&D</b>"
    type_in(monkeypatch, "getText", name)
    app.click_person(1)
    app.press(Key.Key_F2)
    app.settle()
    row = app.workspace.people.list.model().index(0)
    tooltip = QTextDocument()
    tooltip.setHtml(row.data(Qt.ItemDataRole.ToolTipRole))
    assert tooltip.toPlainText().startswith(name)
    assert row.data() == app.shot.scene.names[1] == name
    app.click_person(2)
    app.pick(app.repairs.swap.menu(), "<b>R&&D</b>")
    formats = {label.textFormat() for label in app.window.findChildren(QLabel)}
    assert formats == {Qt.TextFormat.PlainText}


def test_the_plot_reads_the_knee_and_a_click_seeks(app):
    app.click_person(1)
    panel = app.workspace.plot
    app.wait(lambda: panel.readings[0].text() == "Left 180°")
    hip, knee, _ = app.poses_of(1).joints[0, [11, 13, 15]]
    down = knee - hip
    app.repairs.move_joint(1, 15, (knee[0] + down[1], knee[1] - down[0]))
    app.wait(lambda: panel.readings[0].text() == "Left 90°")
    x = round(app.workspace.timeline.x_of(45.5 / 30))
    QTest.mouseClick(panel.plot.viewport(), LEFT, pos=QPoint(x, 30))
    app.settle()
    assert (app.number_on_screen(), panel.readings[0].text()) == (45, "Left 180°")


def test_a_drawn_line_or_a_height_gives_metres(app, monkeypatch):
    app.seek(30)
    app.click_person(1)
    app.workspace.plot.measure.setCurrentText("Center speed")
    app.wait(lambda: app.workspace.plot.readings[0].text() == "14 px/s")
    type_in(monkeypatch, "getDouble", 2.0)
    app.workspace.measure.line.trigger()
    app.drag((100, 100), (300, 100))
    app.wait(lambda: app.workspace.plot.readings[0].text() == "0.14 m/s")
    app.workspace.measure.numbers["slow_motion"].setValue(4)
    app.wait(lambda: app.workspace.plot.readings[0].text() in ("0.57 m/s", "0.58 m/s"))
    app.workspace.measure.by_height.trigger()
    scale = pytest.approx(2 / 230, rel=0.04)
    app.wait(lambda: app.results.analysis.settings.metres_per_pixel == scale)


def test_what_needs_joints_is_disabled_with_a_reason(launch, video):
    class Boxes(FakeEstimator):
        def estimate(self, frame):
            poses = super().estimate(frame)
            return replace(Poses.from_boxes(poses.boxes, poses.scores), parts=poses.parts)

    app = launch(video, load=lambda choice: Boxes())
    app.wait_until_analysed()
    app.seek(5)
    app.click_person(1)
    for each in (
        app.repairs.sides,
        app.window.view.layers["angles"],
        app.workspace.measure.by_height,
    ):
        assert not each.isEnabled()
        assert "needs joints" in each.toolTip()
    assert app.workspace.plot.measure.currentText() == "Center speed"
    dialog = app.export_dialog(format="dlc")
    assert "needs joints" in dialog.problem.text()
    assert not dialog.start_button.isEnabled()


def test_the_marked_range_is_exported_as_video_with_its_overlay(app, tmp_path):
    app.player.mark((10, 19))
    with av.open(str(app.export(tmp_path / "out.mp4", "mp4"))) as container:
        pictures = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
    assert [frame_number(picture[:6]) for picture in pictures] == list(range(10, 20))
    app.seek(10)
    x, y = app.poses_of(1).joints[0, 15].round().astype(int)
    assert pictures[0][y, x].min() > 180


def test_an_export_replaces_nothing_unasked_and_never_its_source(app, video, tmp_path, monkeypatch):
    dialog = app.export_dialog(video, "mp4")
    dialog.start_button.click()
    assert "Refusing" in dialog.problem.text()
    (tmp_path / "out.csv").write_text("mine")
    asked = answer(monkeypatch, "Cancel")
    app.export_dialog(tmp_path / "out.csv").start_button.click()
    assert len(asked) == 1
    assert (tmp_path / "out.csv").read_text() == "mine"


def test_a_cancelled_export_leaves_nothing(app, tmp_path, monkeypatch):
    dialog = app.export_dialog(tmp_path / "out.csv")
    monkeypatch.setattr(dialog, "_report", lambda share: dialog.cancel.wait(30))
    monkeypatch.setattr("core.export.job.BLOCK", 8)
    dialog.start_button.click()
    assert dialog.running
    dialog.reject()
    app.wait(lambda: app.window.exports.dialog is None)
    assert (list(tmp_path.iterdir()), app.banner) == ([], "")


def test_repairs_can_be_shown_after_the_weights_have_changed(app, launch, video, monkeypatch):
    app.results.edit(lambda bench: bench.swap(1, 2, 20))
    app.window.close()
    monkeypatch.setattr("core.inference.models.fingerprint", lambda choice: "newer weights")
    later = launch(video)
    later.wait_until_analysed()
    assert "has repairs" in later.banner
    assert left_to_right(later, 20) == [1, 2]

    later.window.banner.offer.click()
    later.wait_until_analysed()
    assert left_to_right(later, 20) == [2, 1]
    assert later.window.status.fields["model"].text() == "Earlier results"
    later.results.edit(lambda bench: bench.swap(1, 2, 40))
    assert left_to_right(later, 40) == [1, 2]

    later.workspace.model.use("lite")
    later.wait_until_analysed()
    assert left_to_right(later, 20) == [1, 2]
