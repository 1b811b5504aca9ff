import socket
import threading
import time
from contextlib import closing, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from core.errors import UserError
from core.video import cameras, streams
from core.video.live import Ended, LiveSource, Patience, looping
from core.video.sources import open_clip, open_source
from tests.helpers import (
    SIZE,
    camera_frames,
    fake_camera,
    frame_number,
    numbered_picture,
    wait_for,
    write_video,
)

QUICK = Patience(retry_s=0.2, frozen_s=5)


def listen(source):
    """Start a source, and return the list that all its frames go to."""
    frames = []
    source.listener = frames.append
    source.take(0)
    return frames


def numbers(frames):
    return [frame_number(frame.picture()) for frame in frames]


def test_the_newest_frame_wins_and_drops_are_counted():
    def connect():
        yield from camera_frames(range(10), rate=500)
        raise Ended

    with closing(LiveSource("camera", connect)) as source:
        frames = listen(source)
        wait_for(lambda: len(frames) == 10)
        newest = source.take(1).frame
        assert (newest.index, frame_number(newest.picture()), source.dropped) == (9, 9, 9)
        assert source.take(5) is None
        assert source.ended


def test_closing_leaves_no_thread():
    before = set(threading.enumerate())
    with closing(fake_camera()) as source:
        assert source.take(5)
    assert set(threading.enumerate()) <= before


def test_an_outage_is_said_and_is_a_gap_in_time():
    plugged = threading.Event()
    connections = iter([range(3), range(3, 4096)])

    def connect():
        if source.size and not plugged.is_set():
            raise UserError("camera is not connected")
        yield from camera_frames(next(connections), rate=200)

    with closing(LiveSource("camera", connect, QUICK)) as source:
        frames = listen(source)
        wait_for(lambda: source.problem == "camera is not connected")
        plugged.set()
        wait_for(lambda: len(frames) >= 6)
        assert source.problem is None
    assert numbers(frames[:6]) == [frame.index for frame in frames[:6]] == list(range(6))
    steps = np.diff([frame.time_s for frame in frames])
    assert frames[0].time_s == 0
    assert steps.min() > 0
    assert steps[2] >= 0.39


def test_a_frozen_camera_is_given_up_and_its_late_frames_are_ignored():
    thaw, calls = threading.Event(), iter(range(99))

    def connect():
        if next(calls) == 0:
            yield from camera_frames([0])
            thaw.wait()
            yield from camera_frames([4000])
        else:
            yield from camera_frames(range(1, 4000), rate=200)

    with closing(LiveSource("camera", connect, Patience(0.3, frozen_s=0.3))) as source:
        frames = listen(source)
        wait_for(lambda: source.problem == "camera has stopped sending pictures")
        wait_for(lambda: len(frames) > 1)
        thaw.set()
        wait_for(lambda: len(frames) > 20)
    assert 4000 not in numbers(frames)


def test_a_clip_can_loop_as_a_camera(tmp_path):
    with closing(looping(open_clip(write_video(tmp_path / "v.mp4", 4, rate=100)))) as source:
        frames = listen(source)
        wait_for(lambda: len(frames) >= 10)
    assert numbers(frames[:10]) == [n % 4 for n in range(10)]
    assert [frame.time_s for frame in frames[:10]] == pytest.approx(np.arange(10) / 100)


class FakeCapture:
    """Stands in for ``cv2.VideoCapture``."""

    works = True

    def __init__(self, number, back_end):
        self.count = 0

    def isOpened(self):
        return self.works

    def set(self, name, value):
        return True

    def grab(self):
        time.sleep(0.005)
        self.count += 1
        return self.works

    def retrieve(self):
        return True, numbered_picture(self.count - 1)

    def release(self):
        pass


@pytest.fixture
def linux_cameras(tmp_path, monkeypatch):
    for node, index, name in [(10, 0, "Rear"), (0, 0, "Caméra"), (1, 1, "Caméra")]:
        (tmp_path / f"video{node}").mkdir()
        (tmp_path / f"video{node}" / "index").write_text(f"{index}\n")
        (tmp_path / f"video{node}" / "name").write_text(f"{name}\n", "utf-8")
    monkeypatch.setattr(cameras, "_VIDEO4LINUX", tmp_path)
    monkeypatch.setattr(cameras, "sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(cameras, "os", SimpleNamespace(access=lambda *_: True, R_OK=4, W_OK=2))
    monkeypatch.setattr(cameras.cv2, "VideoCapture", FakeCapture)


def test_cameras_are_listed_by_name_on_linux(linux_cameras):
    assert cameras.list_cameras() == [cameras.Camera(0, "Caméra"), cameras.Camera(10, "Rear")]


@pytest.mark.parametrize(("system", "back_end"), [("win32", "dshow"), ("darwin", "avfoundation")])
def test_cameras_are_listed_by_name_elsewhere(monkeypatch, system, back_end):
    listed = [("Front", "video"), ("Mic", "audio"), ("USB", "video"), ("Capture screen 0", "video")]
    devices = [SimpleNamespace(description=name, media_types=[kind]) for name, kind in listed]
    monkeypatch.setattr(cameras, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(cameras.av.device, "enumerate_input_devices", {back_end: devices}.get)
    assert cameras.list_cameras() == [cameras.Camera(0, "Front"), cameras.Camera(1, "USB")]


@pytest.mark.parametrize(
    ("number", "problem"),
    [("10", "Rear is in use by another program"), ("3", "Camera 3 is not connected")],
)
def test_a_busy_or_missing_camera_is_said_and_then_found(
    linux_cameras, monkeypatch, number, problem
):
    monkeypatch.setattr(FakeCapture, "works", False)
    with closing(open_source(number)) as source:
        frames = listen(source)
        wait_for(lambda: source.problem == problem)
        FakeCapture.works = True
        wait_for(lambda: len(frames) > 2)
    assert numbers(frames[:3]) == [0, 1, 2]


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


def test_a_stream_that_drops_and_comes_back_at_another_size(monkeypatch):
    visits = iter([(range(30), SIZE), (range(30, 60), (320, 96))])

    class IpCamera(BaseHTTPRequestHandler):
        def do_GET(self):
            shots, size = next(visits, (None, None))
            if not shots:
                return self.send_error(401)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=shot")
            self.end_headers()
            for number in shots:
                jpeg = cv2.imencode(".jpg", numbered_picture(number, size))[1].tobytes()
                head = f"--shot\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                self.wfile.write(head.encode() + jpeg + b"\r\n")

    monkeypatch.setattr(streams, "_PATIENCE", QUICK)
    with (
        serving(IpCamera) as host,
        closing(open_source(f"http://me:hunter2@{host}/?k=s3")) as source,
    ):
        frames = listen(source)
        wait_for(lambda: "401" in (source.problem or ""))
        assert source.name == f"http://{host}"
        assert "hunter2" not in source.problem
        assert "s3" not in source.problem
    assert {frame.size for frame in frames} == {SIZE}
    assert numbers(frames[:30]) == list(range(30))
    assert [frame_number(frame.picture()[24:72]) for frame in frames[30:]] == list(range(30, 60))
    assert not frames[30].picture()[:24].any()
    assert frames[30].time_s > frames[29].time_s


def test_a_video_at_a_url_keeps_its_times_and_ends(tmp_path):
    times = [0, 0.01, 0.05, 0.06, 0.2]
    write_video(tmp_path / "v.mkv", times=times)
    with (
        serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as host,
        closing(open_source(f"http://{host}/v.mkv")) as source,
    ):
        frames = listen(source)
        wait_for(lambda: source.take(0.01) is None and source.ended)
    assert numbers(frames) == list(range(5))
    assert [frame.time_s for frame in frames] == times


def test_a_local_playlist_cannot_reach_the_network(tmp_path):
    requests = []

    class Spy(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with serving(Spy) as host:
        lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", "#EXTINF:1,", f"http://{host}/a.ts"]
        (tmp_path / "v.m3u8").write_text("\n".join([*lines, "#EXT-X-ENDLIST\n"]))
        with pytest.raises(UserError):
            open_clip(tmp_path / "v.m3u8")
    assert not requests


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://me:SECRET@cam.invalid:554/live",
        "rtsp://me:a@SECRET/x#y@cam.invalid/live",
        "rtsp://me:SECRET?x@cam.invalid/live",
        "rtsp://cam.invalid/user=me&password=SECRET",
        "rtsp://cam.invalid/user=me&password=a@SECRET",
        "http://cam.invalid/video?password=a@SECRET",
        "rtmp://cam.invalid/live/SECRET",
        "srt://cam.invalid:9000?passphrase=SECRET",
    ],
)
def test_a_name_never_holds_a_password(url):
    assert "SECRET" not in streams.public_name(url)


def test_an_unknown_kind_of_url_is_refused():
    with pytest.raises(UserError, match="not a kind of stream") as caught:
        open_source("gopher://me:SECRET@cam.invalid/")
    assert "SECRET" not in str(caught.value)


def test_a_server_that_says_nothing_is_given_up_on(monkeypatch):
    monkeypatch.setattr(streams, "_TIMEOUTS_S", (0.2, 0.2))
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        closing(open_source(f"http://127.0.0.1:{server.getsockname()[1]}/")) as source,
    ):
        listen(source)
        wait_for(lambda: source.problem)
        assert source.problem == f"{source.name} cannot be opened: no answer"
