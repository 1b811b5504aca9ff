import threading

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest

from app.window import player, sessions, theme
from core.errors import Cancelled, UserError
from core.inference.estimator import ModelChoice
from core.poses import UNTRACKED
from core.video.file import VideoReader
from tests.helpers import FakeEstimator, frame_number, people_in, write_video
from tests.window.driver import LEFT, SIZE, joints_of, pixels, read_csv

Key = Qt.Key


class Stuck(FakeEstimator):
    """Analyses ten frames, then waits for the gate."""

    def __init__(self, gate):
        super().__init__()
        self.gate = gate

    def estimate_all(self, frames):
        for frame in frames:
            if frame.index == 10:
                self.gate.wait(30)
            yield frame, self.estimate(frame)


@pytest.fixture
def stuck(launch, video):
    gate = threading.Event()
    app = launch(video, load=lambda choice: Stuck(gate))
    app.gate = gate
    app.wait(lambda: app.results.summary.people and app.player.index == 9)
    yield app
    gate.set()


def test_playing_shows_every_skeleton_on_its_own_frame(launch, video):
    app, shots = launch(), []
    app.player.looping = False
    app.desk.screen.painted.connect(shots.append)
    app.desk.open(str(video))
    app.wait(lambda: shots and shots[-1].frame.index == 59 and not app.desk.playing)
    peopled = [shot for shot in shots if len(shot.scene.poses)]
    assert len(peopled) > 3
    for shot in peopled:
        expected = people_in(frame_number(shot.picture), SIZE).joints
        np.testing.assert_allclose(shot.scene.poses.joints, expected, atol=0.3)


def test_the_keys_step_and_seek_exactly(app):
    shift = Qt.KeyboardModifier.ShiftModifier
    for keys, frame in [
        ((Key.Key_Right,), 1),
        ((Key.Key_Right, shift), 11),
        ((Key.Key_Left,), 10),
        ((Key.Key_End,), 59),
        ((Key.Key_Right,), 59),
        ((Key.Key_Home,), 0),
    ]:
        app.press(*keys)
        app.settle()
        assert app.number_on_screen() == frame


def test_space_and_the_shuttle_keys(app):
    for key, direction, speed in [
        (Key.Key_Space, 1, 1),
        (Key.Key_L, 1, 2),
        (Key.Key_J, -1, 1),
        (Key.Key_K, 0, 1),
    ]:
        app.press(key)
        assert (app.player.direction, app.player.speed) == (direction, speed)


@pytest.mark.parametrize("direction", [1, -1])
def test_playback_loops_inside_the_marked_range(app, direction):
    app.seek(24)
    app.press(Key.Key_O)
    app.seek(20)
    app.press(Key.Key_I)
    seen = []
    app.player.moved.connect(lambda: seen.append(app.player.index))
    app.player.play(direction)
    app.wait(lambda: len(seen) > 12)
    assert (min(seen), max(seen)) == (20, 24)


def test_a_click_on_a_lane_seeks_and_chooses_also_when_zoomed(app):
    timeline = app.workspace.timeline
    app.seek(30)
    app.press(Key.Key_Equal)
    assert np.ptp(timeline.span) == pytest.approx(1)
    QTest.mouseClick(timeline.viewport(), LEFT, pos=QPoint(round(timeline.x_of(1.25)), 66))
    app.settle()
    assert (app.number_on_screen(), app.results.chosen) == (37, 2)


def test_a_frame_not_yet_reached_gets_its_poses(stuck):
    stuck.seek(50)
    poses = stuck.shot.scene.poses
    np.testing.assert_allclose(poses.joints, people_in(50, SIZE).joints)
    assert set(poses.ids) == {UNTRACKED}
    stuck.wait(lambda: stuck.workspace.timeline.contents.analysed == pytest.approx(10 / 30))
    stuck.gate.set()
    stuck.settle()
    assert stuck.shot.scene.poses.ids.tolist() == [1, 2]


@pytest.fixture
def slow_seek(launch, tmp_path, monkeypatch):
    """A window whose seek to frame 140 is held up at the first frame that it passes."""
    options = {"x264-params": "keyint=80:scenecut=0"}
    app = launch(write_video(tmp_path / "long.mp4", 150, SIZE, options=options))
    app.wait_until_analysed()
    app.seek(0)
    app.gate, app.shots, advance = threading.Event(), [], VideoReader._advance
    app.player._reader[1]._cache.clear()
    monkeypatch.setattr(player, "_PATIENCE_S", 0)

    def held_up(reader, run, index, keep_from, passing):
        return advance(reader, run, index, keep_from, lambda f: passing(f) or app.gate.wait(30))

    monkeypatch.setattr(VideoReader, "_advance", held_up)
    app.desk.screen.shown.connect(lambda: app.shots.append(app.shot))
    app.player.seek(140)
    app.wait(lambda: app.shot.stands_in_for == 140)
    yield app
    app.gate.set()


def test_a_slow_seek_shows_a_veiled_stand_in_and_then_the_exact_frame(slow_seek):
    app = slow_seek
    assert (app.number_on_screen(), len(app.shot.scene.poses)) == (80, 0)
    veiled = pixels(app.video.grab().toImage()).mean()
    app.gate.set()
    app.settle()
    assert (app.number_on_screen(), app.shot.stands_in_for) == (140, None)
    np.testing.assert_allclose(app.shot.scene.poses.joints, people_in(140, SIZE).joints, atol=0.3)
    assert veiled < 0.9 * pixels(app.video.grab().toImage()).mean()


def test_a_slow_seek_is_abandoned_for_a_newer_one(slow_seek):
    app = slow_seek
    app.player.seek(3)
    app.gate.set()
    app.settle()
    assert [shot.frame.index for shot in app.shots] == [80, 3]
    assert app.number_on_screen() == 3


def test_the_analysis_waits_while_the_user_seeks(stuck, monkeypatch):
    monkeypatch.setattr(sessions, "_GIVE_WAY_S", 60)
    stuck.seek(50)
    stuck.gate.set()
    stuck.qtbot.wait(300)
    assert stuck.results.bench.store.count_frames() <= 11
    assert stuck.desk.session.analysing


def test_close_cancels_the_opening_of_a_file(launch):
    app, stops = launch(), []

    def open_slowly(text, stop):
        stops.append(stop)
        stop.wait(30)
        raise Cancelled

    app.desk._open_source = open_slowly
    app.desk.open("long.avi")
    app.wait(lambda: stops)
    app.press(Key.Key_W, Qt.KeyboardModifier.ControlModifier)
    assert (stops[0].is_set(), app.desk.opening, app.banner) == (True, False, "")


def test_an_unfinished_analysis_is_never_exported_unasked(stuck, tmp_path):
    dialog = stuck.export_dialog(tmp_path / "out.csv")
    assert not dialog.start_button.isEnabled()
    stuck.gate.set()
    stuck.wait(dialog.start_button.isEnabled)
    assert read_csv(stuck.export(tmp_path / "out.csv"))[-1]["frame"] == "59"


def test_the_csv_agrees_with_the_overlay_even_when_mirrored(app, tmp_path):
    nose = app.point(app.poses_of(1).joints[0, 0])
    app.press(Key.Key_M)
    assert app.point(app.poses_of(1).joints[0, 0]).x() == pytest.approx(
        app.video.width() - nose.x(), abs=2
    )
    rows = read_csv(app.export(tmp_path / "out.csv"))
    assert len(rows) == 120
    for row in rows[::13]:
        app.seek(int(row["frame"]))
        shown = app.poses_of(int(row["track_id"])).joints[0]
        np.testing.assert_allclose(joints_of(row), shown, atol=0.06)
        wrist = app.point(joints_of(row)[9])
        assert pixels(app.video.grab().toImage())[wrist.y(), wrist.x()].min() > 240


def test_a_reopened_video_loads_no_model(app, launch, video):
    app.window.close()
    again = launch(video, load=lambda choice: pytest.fail("a model was loaded"))
    again.wait_until_analysed()
    assert list(again.results.summary.people) == [1, 2]


def test_a_dropped_file_opens_and_a_bad_one_loses_nothing(app, tmp_path):
    def drop(path):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path))])
        copy, plain = Qt.DropAction.CopyAction, Qt.KeyboardModifier.NoModifier
        app.window.dropEvent(QDropEvent(QPointF(), copy, data, LEFT, plain))
        app.wait(lambda: not app.desk.opening)

    (tmp_path / "notes.mp4").write_text("not a video")
    drop(tmp_path / "notes.mp4")
    assert "notes.mp4" in app.banner
    assert len(app.player.clip) == 60
    drop(write_video(tmp_path / "short.mp4", 5))
    assert (app.banner, len(app.player.clip)) == ("", 5)
    assert app.window.windowTitle().startswith("short.mp4")


def test_a_model_that_fails_is_reported_and_the_video_still_plays(launch, video):
    def load(choice):
        raise UserError("bad.pth is not a checkpoint")

    app = launch(video, load=load)
    app.wait(lambda: app.banner == "bad.pth is not a checkpoint" and app.player.index > 5)


@pytest.mark.parametrize("live", [False, True])
def test_choosing_a_model_again_retries_it_once_it_is_installed(launch, video, live):
    installed = threading.Event()

    def load(choice):
        if not installed.is_set():
            raise UserError("The model is not installed")
        return FakeEstimator()

    app = launch("0" if live else video, load=load)
    app.wait(lambda: "not installed" in app.banner)
    installed.set()
    app.workspace.model.use("lite")
    app.wait(lambda: app.results.summary.people)
    assert list(app.results.summary.people) == [1, 2]


def test_the_threshold_gives_other_results_at_the_same_place(app):
    app.seek(20)
    for percent, people in ((95, 0), (40, 2)):
        app.workspace.model.threshold.setValue(percent)
        app.wait(lambda: app.desk.threshold == percent / 100)  # noqa: B023
        app.wait_until_analysed()
        app.settle()
        assert (app.shot.frame.index, len(app.shot.scene.poses)) == (20, people)


def test_a_gpu_is_offered_the_published_model_once(launch, video):
    class OnCuda(FakeEstimator):
        device = "CUDA (fake)"

    for offered, quality in ((True, "fast"), (False, "accurate")):
        app = launch(video, load=lambda choice: OnCuda(), choice=ModelChoice(quality=quality))
        app.wait_until_analysed()
        assert ("DLA-34" in app.banner) == offered
        assert app.window.status.fields["device"].text() == "CUDA (fake)"
        app.window.close()


def test_the_theme_and_the_layers_are_remembered(launch):
    first = launch()
    first.window.view.set_theme("light")
    first.window.view.layers["parts"].trigger()
    assert pixels(first.window.grab().toImage()).mean() > 200
    first.window.close()
    second = launch()
    assert (theme.current(), second.desk.screen.look.layers.parts) == (theme.LIGHT, False)
    second.window.view.set_theme("dark")
    assert pixels(second.window.grab().toImage()).mean() < 60


def test_a_long_video_has_a_model_ready_before_the_first_seek_ahead(launch, tmp_path):
    loaded = []

    def load(choice):
        loaded.append(FakeEstimator(delay_s=0.05))
        return loaded[-1]

    app = launch(write_video(tmp_path / "long.mp4", 250, SIZE), load=load)
    app.wait(lambda: len(loaded) == 2 and loaded[1].seen)
    app.seek(249)
    assert len(app.shot.scene.poses) == 2
    assert (len(loaded), loaded[1].seen[-1]) == (2, 249)
