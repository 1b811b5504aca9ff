import csv
import io
import itertools
import os
import random
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import cv2
import pytest

from app.batch.job import Job, Outcome, run_job
from app.cli import main
from app.commands import COMMANDS
from app.runs import open_results
from core.analysis.workbench import Workbench
from core.errors import UserError
from core.inference.estimator import DEFAULT_THRESHOLD, ModelChoice
from core.video import sources
from core.video.file import VideoFile
from core.video.live import LiveSource
from core.video.sources import open_clip
from tests.helpers import (
    ROOT,
    FakeEstimator,
    damaged,
    fake_camera,
    frame_number,
    numbered_picture,
    people_in,
    wait_for,
    write_video,
)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_video_becomes_a_csv(track, tmp_path):
    times = [0.04 * n + 0.01 * (n % 2) for n in range(30)]
    video = write_video(tmp_path / "café 跑步.mp4", times=times)
    status, out, err = track(video, "--output", "résultat 表.csv")
    rows = rows_of(tmp_path / "résultat 表.csv")
    assert (status, err) == (0, "")
    assert "30 frames, 2 people" in out
    assert {int(row["frame"]): float(row["time_s"]) for row in rows} == pytest.approx(
        dict(enumerate(times))
    )
    noses = [float(row["nose_x"]) for row in rows if row["frame"] == "15"]
    assert noses == pytest.approx(people_in(15).joints[:, 0, 0], abs=0.2)


def test_a_name_that_the_terminal_cannot_show_is_escaped(track, tmp_path, monkeypatch):
    log = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", log)
    assert track(write_video(tmp_path / "跑.mp4", 3))[0] == 0
    assert log.buffer.getvalue().startswith(rb"\u8dd1.csv: 3 frames")


def test_a_name_may_start_with_a_tilde(track, tmp_path):
    write_video(tmp_path / "~run.mp4", 3)
    assert track("~run.mp4")[0] == 0
    assert rows_of(tmp_path / "~run.csv")


def test_a_moved_video_is_not_analysed_again_but_another_model_is(track, estimator, tmp_path):
    video = write_video(tmp_path / "v.mp4", 10)
    track(video, "-o", "first.csv")
    track(video.rename("moved.mp4"), "-o", "second.csv")
    assert len(estimator.seen) == 10
    assert rows_of(tmp_path / "first.csv") == rows_of(tmp_path / "second.csv")
    track("moved.mp4", "-o", "third.csv", "--quality", "fast")
    assert len(estimator.seen) == 20


def test_a_model_stays_loaded_until_its_file_changes(track, estimator, tmp_path, monkeypatch):
    track(write_video(tmp_path / "a.mp4", 3))
    retrained = FakeEstimator(people=1)
    monkeypatch.setattr("core.inference.models.load_estimator", lambda choice: retrained)
    assert "2 people" in track(write_video(tmp_path / "b.mp4", 4))[1]
    monkeypatch.setattr("core.inference.models.fingerprint", lambda choice: "retrained")
    assert "1 person" in track("b.mp4")[1]


@pytest.mark.parametrize(("model", "last"), [("lite", "right_leg_y"), ("dpm", "part6_y")])
def test_the_model_decides_the_columns_even_if_nobody_is_found(
    track, estimator, tmp_path, model, last
):
    estimator.people = 0
    assert track(write_video(tmp_path / "v.mp4", 3), "--model", model)[0] == 0
    rows = rows_of(tmp_path / "v.csv")
    assert [list(row)[-1] for row in rows] == [last] * 3
    assert {cell for row in rows for cell in list(row.values())[2:]} == {""}


def test_without_an_output_no_file_is_replaced(track, tmp_path):
    (tmp_path / "v.csv").write_text("precious")
    assert track(write_video(tmp_path / "v.mp4", 3))[0] == 0
    assert (tmp_path / "v.csv").read_text() == "precious"
    assert rows_of(tmp_path / "v-2.csv")


def test_a_short_read_is_exported_and_is_never_a_success(track, tmp_path):
    video = write_video(tmp_path / "v.avi", 60, codec="mpeg4")
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 3 // 4])
    readable = {str(frame.index) for frame in open_clip(video).frames()}
    for _ in range(2):
        status, _, err = track(video, "-o", "out.csv")
        assert (status, err.count("\n")) == (1, 1)
        assert "cut short" in err
        assert {row["frame"] for row in rows_of(tmp_path / "out.csv")} == readable


def test_a_video_whose_drive_went_away_is_resumed_and_not_called_damaged(
    track, tmp_path, monkeypatch
):
    video, frames = write_video(tmp_path / "v.mp4", 30), VideoFile.frames

    def unplugged(clip, start):
        yield from itertools.islice(frames(clip, start), 10)
        video.rename("away.mp4")

    with monkeypatch.context() as patch:
        patch.setattr(VideoFile, "frames", unplugged)
        status, _, err = track(video)
    assert (status, err) == (1, f"adaptivepose: {video}: No such file or directory\n")
    assert track("away.mp4")[0] == 0
    assert {int(row["frame"]) for row in rows_of(tmp_path / "away.csv")} == set(range(30))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["absent.mp4", "-o", "out.csv"], "does not exist"),
        (["out.csv", "-o", "out.csv"], "overwrite"),
        (["v.mp4", "-o", "v.mp4"], "overwrite"),
        (["-o", "v.mp4", "demo"], "CSV is not a .mp4 file"),
        (["v.mp4", "-o", "overlay.MOV"], "CSV is not a .MOV file"),
        (["v.mp4", "-o", "nowhere/out.csv"], "no folder"),
        (["v.mp4", "demo", "-o", "out.csv"], "must be a folder"),
        (["v.mp4", "0"], "by itself"),
        (["v.mp4", "--record", "r.mkv"], "for cameras"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(track, estimator, tmp_path, words, cause):
    video = write_video(tmp_path / "v.mp4", 2).read_bytes()
    (tmp_path / "out.csv").write_text("precious")
    status, _, err = track(*words)
    assert (status, err.count("\n"), estimator.seen) == (1, 1, [])
    assert cause in err
    assert (tmp_path / "out.csv").read_text() == "precious"
    assert (tmp_path / "v.mp4").read_bytes() == video


@pytest.mark.parametrize(
    "words",
    [
        ["video.mp4"],
        ["track"],
        ["track", "demo", "--threshold", "nan"],
        ["track", "demo", "--device", "gpu"],
        ["track", "demo", "--max-people", "0"],
        ["track", "demo", "--workers", "2", "--scheduler", "here"],
    ],
)
def test_a_misused_option_gets_one_line(capsys, words):
    with pytest.raises(SystemExit) as caught:
        main(words)
    assert (caught.value.code, capsys.readouterr().err.count("\n")) == (2, 1)


@pytest.mark.parametrize("source", ["v.mp4", "."])
def test_a_stop_is_heeded_while_the_source_is_being_opened(estimator, tmp_path, home, source):
    write_video(tmp_path / "v.mp4", 2)
    cv2.imwrite("0.png", numbered_picture(0))
    stop = threading.Event()
    stop.set()
    job = Job(tmp_path / source, tmp_path / "out.csv", ModelChoice(), 0.4)
    assert (run_job(job, stop=stop), list(home.iterdir())) == (Outcome(), [])


def test_a_data_folder_that_cannot_be_made_is_named(track, tmp_path, monkeypatch):
    video = write_video(tmp_path / "v.mp4", 2)
    monkeypatch.setenv("ADAPTIVEPOSE_HOME", str(video))
    status, _, err = track(video)
    assert (status, err.count("\n")) == (1, 1)
    assert "results" in err


@contextmanager
def disk_with_room_for(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_gets_one_line_and_loses_nothing(track, estimator, tmp_path):
    video, output = write_video(tmp_path / "v.mp4", 100), tmp_path / "out.csv"
    for culprit in ("results file", "out.csv"):
        output.write_text("precious")
        with disk_with_room_for(50_000):
            status, _, err = track(video, "-o", output)
        assert (status, err.count("\n"), output.read_text()) == (1, 1, "precious")
        assert culprit in err
        assert track(video, "-o", output)[0] == 0
    assert len(estimator.seen) == 100


def test_damaged_videos_give_results_or_one_line(track, tmp_path):
    kinds = {
        "mp4": {"muxer_options": {"movflags": "faststart"}},
        "mkv": {"sound_s": 0.3},
        "avi": {"codec": "mpeg4"},
        "ts": {},
    }
    wholes = {
        s: write_video(tmp_path / f"v.{s}", 8, **kind).read_bytes() for s, kind in kinds.items()
    }
    chance, statuses = random.Random(0), []
    for number in range(200):
        suffix = list(kinds)[number % len(kinds)]
        video, output = tmp_path / f"{number}.{suffix}", tmp_path / f"{number}.csv"
        video.write_bytes(damaged(wholes[suffix], chance))
        status, _, err = track(video, "-o", output)
        statuses.append(status)
        if status:
            assert video.name in err
            assert err.count("\n") == 1
        else:
            assert rows_of(output)
    assert min(statuses.count(0), statuses.count(1)) > 20


@pytest.fixture
def camera(monkeypatch):
    monkeypatch.setattr(sources, "open_camera", lambda number: fake_camera(rate=100))


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot send itself Ctrl-C there")
def test_ctrl_c_ends_a_live_run_and_keeps_its_results(track, estimator, camera, tmp_path):
    def interrupt():
        wait_for(lambda: len(estimator.seen) > 20)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    assert track("0", "-o", "live.csv")[0] == 0
    assert {int(row["frame"]) for row in rows_of(tmp_path / "live.csv")} == set(estimator.seen)


def test_a_recorded_run_lines_up_with_its_video(track, estimator, camera, tmp_path):
    estimator.delay_s = 0.025
    assert track("0", "--record", "take.mkv", "--duration", "0.5")[0] == 0
    frames, rows = list(open_clip(tmp_path / "take.mkv").frames()), rows_of(tmp_path / "take.csv")
    shown = {frame_number(frames[int(row["frame"])].picture()) for row in rows}
    assert shown == set(estimator.seen)
    for row in rows:
        assert float(row["time_s"]) == pytest.approx(frames[int(row["frame"])].time_s)


def test_a_missing_camera_gets_one_line_and_leaves_nothing(track, tmp_path, monkeypatch, home):
    def connect():
        raise UserError("Camera 0 is not connected")

    monkeypatch.setattr(sources, "open_camera", lambda number: LiveSource("Camera 0", connect))
    assert track("0", "--record", "take.mkv") == (
        1,
        "",
        "adaptivepose: Camera 0 is not connected\n",
    )
    assert not [*tmp_path.iterdir(), *home.glob("live/*")]


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_loads_nothing_heavy(command):
    script = """
import sys
from app.cli import main
try:
    main([*sys.argv[1].split(), "--help"])
finally:
    assert not {"torch", "PySide6", "scipy", "openvino"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script, command], cwd=ROOT, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.startswith(b"usage: adaptivepose")


def test_the_default_run_needs_no_network_no_qt_and_no_torch(tmp_path):
    """The hook is in place before any import, and a child process would count as a way out."""
    script = """
import os, sys
def spy(event, details):
    if event.startswith(("socket.", "urllib.", "os.fork", "subprocess.")):
        if event != "socket.gethostname":
            print("left the process:", event, details, file=sys.stderr, flush=True)
            os._exit(3)
sys.addaudithook(spy)
from app.cli import main
assert main(["track", "demo", "--device", "cpu", "--output", sys.argv[1]]) == 0
assert not {"torch", "PySide6"} & set(sys.modules)
"""
    # Libraries switch their telemetry off by themselves when they see that they are in CI.
    environment = {k: v for k, v in os.environ.items() if k not in ("CI", "DISPLAY")}
    command = [sys.executable, "-c", script, tmp_path / "demo.csv"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert any(row["track_id"] for row in rows_of(tmp_path / "demo.csv"))


def test_repairs_made_with_other_settings_are_pointed_out(track, tmp_path, capsys):
    video, other = write_video(tmp_path / "a.mp4", 10), write_video(tmp_path / "b.mp4", 11)
    track(video, "--quality", "accurate")
    assert track(video)[2] == ""
    with open_results(open_clip(video), ModelChoice(quality="accurate"), DEFAULT_THRESHOLD) as kept:
        Workbench(kept).rename(1, "Runner")
    assert str(kept.path) in track(video)[2]
    assert main(["export", str(video), "--list"]) == 0
    assert str(kept.path) in capsys.readouterr().err
    assert main(["export", str(kept.path), "--list"]) == 0
    assert "Runner" in capsys.readouterr().out
    assert track(video, "--quality", "accurate")[2] == track(other)[2] == ""
