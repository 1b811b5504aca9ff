import errno
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from app.batch import workers
from core.errors import UserError
from core.store import Store
from tests.helpers import numbered_picture, wait_for, write_video

FAKE_MODEL = "tests.commands.fake_model"
NAMES = ["a/run.mp4", "b/run.mp4", "b/RUN.mkv", "walk.mp4"]


def write_videos(folder, names=NAMES, frames=20):
    for n, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_video(folder / name, frames, draw=lambda k, size, n=n: numbered_picture(k + 9 * n))


def csvs(folder):
    paths = Path(folder).rglob("*.csv")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def serial_run(track, monkeypatch, tmp_path):
    """The results of a plain run that shares no store with the others."""
    monkeypatch.setenv("ADAPTIVEPOSE_HOME", str(tmp_path / "another home"))
    track("in", "-o", "serial")
    return csvs("serial")


def half_done(home):
    count = 0
    for path in home.glob("results/*.sqlite"):
        with suppress(UserError), Store(path) as store:
            count += store.next_frame > 0 and not store.finished
    return count


def test_a_bad_file_stops_nothing_and_a_rerun_skips_what_is_finished(track, estimator, tmp_path):
    write_videos(tmp_path / "in")
    (tmp_path / "in/a/bad.mp4").write_text("not a video")
    (tmp_path / "in/a/._run.mp4").write_text("macOS leaves these")
    status, out, err = track("in", "in/walk.mp4", "-o", "out")
    first = csvs("out")
    assert (status, out.splitlines()[-1]) == (1, "4 tracked, 0 already finished, 1 failed")
    assert "bad.mp4 is not a video" in err
    assert set(first) == {"a/run.csv", "b/b-run.mp4.csv", "b/b-RUN.mkv.csv", "walk.csv"}
    assert len(set(first.values())) == 4

    (tmp_path / "in/a/bad.mp4").unlink()
    assert track("in", "-o", "out") == (0, "0 tracked, 4 already finished, 0 failed\n", "")

    write_video(tmp_path / "in/walk.mp4", 7)
    (tmp_path / "out/a/run.csv").unlink()
    estimator.seen.clear()
    assert track("in", "-o", "out")[1].endswith("2 tracked, 2 already finished, 0 failed\n")
    assert len(estimator.seen) == 7
    assert [name for name, text in csvs("out").items() if text != first[name]] == ["walk.csv"]
    assert "4 tracked" in track("in", "-o", "out", "--quality", "fast")[1]


def test_videos_of_one_name_never_share_a_csv(track, tmp_path):
    names = ["x/day/run.mp4", "y/day/run.mp4", "z/day/run.mp4"]
    write_videos(tmp_path, names, 5)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/run.csv").write_bytes(b"somebody else's")
    for name in names:
        assert track(name, "-o", "out")[0] == 0
    before = csvs("out")
    assert (len(set(before.values())), before["run.csv"]) == (4, b"somebody else's")
    assert "3 already finished" in track(*reversed(names), "-o", "out")[1]
    assert csvs("out") == before


def test_workers_match_a_serial_run_and_outlive_a_crash(track, start, tmp_path, monkeypatch):
    write_videos(tmp_path / "in")
    write_video(tmp_path / "in/crash.mp4", 3, (200, 96))
    process = start(FAKE_MODEL, "track", "in", "-o", "out", "--workers", "2")
    assert "4 tracked, 0 already finished, 1 failed" in process.communicate(timeout=100)[0]
    (tmp_path / "in/crash.mp4").unlink()
    assert csvs("out") == serial_run(track, monkeypatch, tmp_path)


def test_workers_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(workers, "cuda_count", lambda: 2)
    assert workers._devices("auto", 3) == ["cuda:0", "cuda:1", "cuda:0"]
    assert workers._devices("cuda:1", 2) == ["cuda:1", "cuda:1"]
    assert workers._devices("cpu", 2) == ["cpu", "cpu"]


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGINT there")
def test_an_interrupted_batch_resumes(track, start, estimator, tmp_path, monkeypatch, home):
    write_videos(tmp_path / "in", NAMES[:3], 100)
    process = start(FAKE_MODEL, "track", "in", "-o", "out", "--workers", "2", delay_s=0.1)
    wait_for(lambda: half_done(home), 60)
    process.send_signal(signal.SIGINT)
    assert "carries on" in process.communicate(timeout=60)[0]
    assert (process.returncode, csvs("out")) == (130, {})
    assert track("in", "-o", "out")[0] == 0
    assert len(estimator.seen) < 300
    assert csvs("out") == serial_run(track, monkeypatch, tmp_path)


def test_a_cluster_that_loses_a_worker_matches_a_serial_run(
    track, start, tmp_path, monkeypatch, home
):
    distributed = pytest.importorskip("distributed")
    write_videos(tmp_path / "in", NAMES[:3], 60)
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        protocol="tcp://",
        processes=False,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        address = cluster.scheduler_address
        worker = [
            *("distributed.cli.dask_worker", address, "--host", "127.0.0.1", "--nthreads", "1"),
            *("--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            *("--preload", FAKE_MODEL),
        ]
        doomed, _ = (start(*worker, delay_s=0.03) for _ in range(2))
        wait_for(lambda: len(cluster.scheduler.workers) == 2, 60)
        client = start(FAKE_MODEL, "track", "in", "-o", "out", "--scheduler", address)
        wait_for(lambda: half_done(home) == 2, 60)
        doomed.kill()
        assert "3 tracked, 0 already finished, 0 failed" in client.communicate(timeout=100)[0]
        assert len(cluster.scheduler.workers) == 1
    assert csvs("out") == serial_run(track, monkeypatch, tmp_path)


def test_a_subfolder_that_cannot_be_read_does_not_stop_the_rest(track, tmp_path, monkeypatch):
    locked = tmp_path / "card" / "lost+found"
    locked.mkdir(parents=True)
    write_video(tmp_path / "card" / "run.mp4", 3)

    def guarded(listing):
        def refuse(path):
            if str(path) == str(locked):
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return listing(path)

        return refuse

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", guarded(os.scandir))
        patch.setattr(os, "listdir", guarded(os.listdir))
        status, out, err = track("card", "-o", "results")
    assert (status, out.splitlines()[-1]) == (1, "1 tracked, 0 already finished, 1 failed")
    assert "lost+found: Permission denied" in err
    assert (tmp_path / "results" / "run.csv").is_file()
