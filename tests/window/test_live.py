import itertools
import threading

import av
import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from core.errors import UserError
from core.store.library import live_results
from core.video.cameras import Camera
from core.video.live import LiveSource, Patience
from tests.helpers import FakeEstimator, camera_frames, fake_camera, frame_number
from tests.window.driver import answer, joints_of, read_csv


class Stamping(FakeEstimator):
    """Puts the picture's number in the joints' scores, which live smoothing leaves alone."""

    def estimate(self, frame):
        poses = super().estimate(frame)
        poses.joint_scores[:, 0] = 0.5 + self.seen[-1] / 1000
        return poses


def stamp(score):
    return round(1000 * (float(score) - 0.5))


def watch(app, count):
    """Wait for that many more painted shots with people in them."""
    shots = []
    app.desk.screen.painted.connect(lambda shot: len(shot.scene.poses) and shots.append(shot))
    app.wait(lambda: len(shots) >= count)
    return shots[:count]


def test_a_slow_model_draws_on_the_frame_it_saw_and_the_drops_are_shown(launch):
    app = launch("0", load=lambda choice: Stamping(delay_s=0.1))
    for shot in watch(app, 6):
        number = frame_number(shot.frame.picture())
        assert number == shot.frame.index == stamp(shot.scene.poses.joint_scores[0, 0])
    fields = app.window.status.fields
    app.wait(lambda: fields["delay"].text() and int(fields["drops"].text().split()[0]) > 5)
    assert int(fields["delay"].text().split()[0]) >= 100


def test_fast_is_offered_when_most_frames_drop_but_never_cuts_a_recording(launch, tmp_path):
    app = launch("0", load=lambda choice: FakeEstimator(delay_s=0.15))
    app.wait(lambda: "Most frames are being dropped" in app.banner)
    app.desk.start_recording(tmp_path / "take.mkv")
    app.window.banner.offer.click()
    assert "Stop recording" in app.banner
    assert app.desk.recording and app.desk.choice.quality == "balanced"
    app.desk.live.finish_recording()
    app.window.banner.offer.click()
    assert app.desk.choice.quality == "fast"


def test_fast_is_not_offered_for_a_camera_that_is_slow_itself(launch):
    app = launch("0", camera=lambda: fake_camera(rate=10))
    watch(app, 25)
    assert app.banner == ""


def test_the_live_csv_agrees_with_what_was_shown(launch, tmp_path):
    app = launch("0")
    shots = watch(app, 8)
    rows = read_csv(app.export(tmp_path / "live.csv"))
    for shot in shots:
        exported = [joints_of(row) for row in rows if int(row["frame"]) == shot.frame.index]
        np.testing.assert_allclose(exported, shot.scene.poses.joints, atol=0.06)


def test_a_live_run_can_be_exported_after_its_disk_has_filled(launch, tmp_path):
    app = launch("0")
    watch(app, 3)
    store = app.results.bench.store
    store.commit()
    store._query("PRAGMA max_page_count = 1")
    app.wait(lambda: "disk is full" in app.banner)
    assert any(row["track_id"] for row in read_csv(app.export(tmp_path / "live.csv")))


def test_the_camera_shows_before_the_model_is_ready(launch):
    ready = threading.Event()
    app = launch("0", load=lambda choice: ready.wait(30) and FakeEstimator())
    app.wait(lambda: app.shot and app.video.isVisible())
    assert app.window.status.activity.text() == "Loading the model…"
    ready.set()
    assert watch(app, 1)


def test_a_missing_camera_is_named_and_used_once_it_comes(launch):
    plugged = threading.Event()

    def connect():
        if not plugged.is_set():
            raise UserError("Camera 0 is not connected")
        yield from itertools.takewhile(lambda _: plugged.is_set(), camera_frames(range(4000)))

    app = launch("0", camera=lambda: LiveSource("Camera 0", connect, Patience(retry_s=0.02)))
    page = app.window.start_page
    app.wait(page.notice.isVisible)
    assert "Camera 0 is not connected" in page.notice.text()
    assert page.open.isVisible() and page.demo.isVisible()
    plugged.set()
    watch(app, 3)
    store = app.results.bench.store
    plugged.clear()
    app.wait(lambda: "reconnecting" in app.video.trouble)
    plugged.set()
    app.wait(lambda: not app.video.trouble)
    assert app.results.bench.store is store


def test_a_camera_that_never_came_leaves_no_file_and_the_demo_plays(launch):
    app = launch("0", camera=lambda: LiveSource("Camera 0", lambda: camera_frames([])))
    app.wait(lambda: app.results.bench)
    app.window.start_page.demo.click()
    app.wait(lambda: app.shot and app.video.isVisible())
    app.window.close()
    assert live_results() == []


def test_a_camera_is_picked_by_name(launch, monkeypatch):
    monkeypatch.setattr("app.window.source_actions.list_cameras", lambda: [Camera(0, "A&B cam")])
    app = launch()
    app.pick(app.window.sources.cameras, "A&&B cam")
    assert watch(app, 1)


def test_space_holds_the_picture_while_tracking_carries_on(launch):
    app = launch("0")
    watch(app, 2)
    app.press(Qt.Key.Key_Space)
    held = app.shot.frame.index
    app.wait(lambda: app.results.bench.store.next_frame > held + 5)
    assert app.shot.frame.index == held


def test_switching_source_keeps_the_live_run_and_says_so(launch, video, tmp_path):
    app = launch("0")
    last = watch(app, 5)[-1].frame.index
    app.desk.open(str(video))
    app.wait(lambda: "is kept" in app.banner)
    app.window.banner.offer.click()
    app.wait(lambda: app.window.exports.dialog)
    assert str(last) in {row["frame"] for row in read_csv(app.export(tmp_path / "live.csv"))}


@pytest.mark.parametrize(
    ("choice", "closed", "kept"), [("Cancel", False, 1), ("Keep", True, 1), ("Discard", True, 0)]
)
def test_closing_asks_about_the_live_run(launch, monkeypatch, choice, closed, kept):
    app = launch("0")
    watch(app, 2)
    answer(monkeypatch, choice)
    assert (app.window.close(), len(live_results())) == (closed, kept)


def test_a_live_run_is_exported_on_the_way_out_or_at_a_later_launch(launch, monkeypatch, tmp_path):
    app = launch("0")
    watch(app, 2)
    answer(monkeypatch, "Export…")
    app.window.close()
    app.wait(lambda: app.window.exports.dialog)
    first = read_csv(app.export(tmp_path / "first.csv"))
    app.wait(app.window.isHidden)
    later = launch()
    later.pick(later.window.exports.earlier, "Export")
    later.wait(lambda: later.window.exports.dialog)
    assert read_csv(later.export(tmp_path / "later.csv"))[: len(first)] == first != []


@pytest.mark.parametrize("ending", ["stop", "close"])
def test_a_recording_lines_up_with_its_csv(launch, monkeypatch, tmp_path, ending):
    path = tmp_path / "take.mkv"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
    app = launch("0", load=lambda choice: Stamping())
    watch(app, 2)
    app.window.sources.record.trigger()
    watch(app, 8)
    if ending == "stop":
        app.window.sources.record.trigger()
        app.wait(lambda: "take.csv" in app.banner)
    else:
        app.window.shut_down()
    with av.open(str(path)) as container:
        numbers = [frame_number(f.to_ndarray(format="bgr24")) for f in container.decode(video=0)]
    rows = [row for row in read_csv(tmp_path / "take.csv") if row["track_id"] == "1"]
    assert len(rows) >= 5
    for row in rows:
        assert stamp(row["nose_score"]) == numbers[int(row["frame"])]
