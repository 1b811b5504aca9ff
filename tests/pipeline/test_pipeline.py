import shutil
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import cv2
import pytest

from app.runs import analyse_clip, live_run
from core import pipeline
from core.errors import UserError
from core.store import Store, open_clip_results, open_live_results
from core.tracking import Strangers
from core.video.frame import Frame
from core.video.recorder import Recorder
from core.video.sources import open_clip
from tests.helpers import (
    ROOT,
    FakeEstimator,
    assert_same_poses,
    fake_camera,
    frame_number,
    numbered_picture,
    people_in,
    wait_for,
    write_video,
)

METHOD = {"model": "fake", "threshold": 0.4}


@pytest.fixture
def clip(tmp_path):
    return open_clip(write_video(tmp_path / "v.mp4", 90, options={"g": "20"}))


@pytest.fixture
def store(clip):
    with open_clip_results(clip, METHOD) as store:
        yield store


def assert_like_an_unbroken_run(clip, store):
    with open_clip_results(clip, METHOD | {"model": "another"}) as unbroken:
        analyse_clip(clip, unbroken, FakeEstimator)
        assert store.recording().frames.tolist() == list(range(len(clip)))
        assert_same_poses(store.recording().poses, unbroken.recording().poses)
        assert store.read("links") == unbroken.read("links")


def test_each_frame_gets_its_own_people_and_time(clip, store):
    results = []
    analyse_clip(clip, store, FakeEstimator, results.append)
    recording = store.recording()
    assert (store.finished, store.problem, recording.size) == (True, None, clip.size)
    assert recording.times.tolist() == clip.times.tolist()
    assert len(store.read("links")["ids"]) == len(recording.poses)
    for result in results[10:]:
        number = frame_number(result.frame.picture())
        assert result.poses.ids.tolist() == [1, 2]
        assert recording.at(number).joints == pytest.approx(people_in(number).joints)


def test_a_finished_clip_needs_no_model(clip, store):
    analyse_clip(clip, store, FakeEstimator)
    analyse_clip(clip, store, lambda: pytest.fail("a model was loaded"))


def test_stopping_and_carrying_on_repeats_nothing(clip, store):
    before, estimator = set(threading.enumerate()), FakeEstimator()
    for last in (0, 33, 89):
        stop = threading.Event()

        def on_result(result, last=last, stop=stop):
            if result.frame.index == last:
                stop.set()

        analyse_clip(clip, store, lambda: estimator, on_result, stop)
        assert (store.next_frame, store.finished) == (last + 1, False)
    analyse_clip(clip, store, lambda: estimator)
    assert estimator.seen == list(range(90))
    assert set(threading.enumerate()) <= before
    assert_like_an_unbroken_run(clip, store)


def test_a_failure_keeps_what_was_committed(clip, store, monkeypatch):
    def on_result(result):
        if result.frame.index == 40:
            raise UserError("out of memory")

    monkeypatch.setattr(pipeline, "COMMIT_EVERY_S", 0)
    with pytest.raises(UserError):
        analyse_clip(clip, store, FakeEstimator, on_result)
    assert store.next_frame == 41
    analyse_clip(clip, store, FakeEstimator)
    assert_like_an_unbroken_run(clip, store)


def test_a_killed_process_loses_under_a_second(clip, store):
    script = """
import sys
from pathlib import Path
from tests.pipeline.test_pipeline import *
clip = open_clip(Path(sys.argv[1]))
report = lambda result: print(result.frame.index, flush=True)
analyse_clip(clip, open_clip_results(clip, METHOD), lambda: FakeEstimator(2, 0.04), report)
"""
    command = [sys.executable, "-c", script, clip.path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        reached = next(int(line) for line in process.stdout if int(line) == 35)
        process.kill()
    assert not store.finished
    assert store.next_frame > reached - 1 / 0.04
    analyse_clip(clip, store, FakeEstimator)
    assert_like_an_unbroken_run(clip, store)


def test_two_at_work_on_one_clip_analyse_it_once(clip, store):
    estimator = FakeEstimator(delay_s=0.002)
    with Store(store.path) as second, ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda each: analyse_clip(clip, each, lambda: estimator), [store, second]))
        assert second.finished
    assert estimator.seen == list(range(90))


def test_frames_with_nobody_are_kept(clip, store):
    analyse_clip(clip, store, lambda: FakeEstimator(people=0))
    assert (len(store.recording().frames), len(store.recording().poses)) == (90, 0)


def test_people_in_unrelated_pictures_are_never_the_same(tmp_path):
    for number, size in enumerate([(160, 96), (162, 96)]):
        cv2.imwrite(str(tmp_path / f"{number}.png"), numbered_picture(number, size))
    clip = open_clip(tmp_path)
    with open_clip_results(clip, METHOD) as store:
        analyse_clip(clip, store, FakeEstimator)
        assert store.recording().poses.ids.tolist() == [1, 2, 3, 4]


def test_memory_does_not_grow_while_analysing(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "COMMIT_EVERY_S", 0.002)
    clip, used = open_clip(write_video(tmp_path / "v.avi", 500, codec="mpeg4")), []

    def measure(result):
        if result.frame.index % 50 == 49:
            used.append(tracemalloc.get_traced_memory()[0])

    with open_clip_results(clip, METHOD) as store:
        tracemalloc.start()
        try:
            pipeline.run_clip(clip, store, lambda: FakeEstimator(20), Strangers(0), None, measure)
        finally:
            tracemalloc.stop()
    results_bytes = store.path.stat().st_size
    assert min(used[-3:]) - min(used[:3]) < results_bytes / 10


@contextmanager
def running(estimator, results):
    stop = threading.Event()
    with (
        closing(fake_camera(rate=100)) as source,
        open_live_results(source.name, METHOD) as store,
        ThreadPoolExecutor(1) as pool,
    ):
        run = live_run(source, store, estimator)
        work = pool.submit(run.run, results.append, stop)
        try:
            yield run
        finally:
            stop.set()
            work.result()


def test_a_slow_model_gets_the_newest_frame_and_its_results_are_kept():
    results, estimator = [], FakeEstimator(delay_s=0.05)
    with running(estimator, results) as run:
        wait_for(lambda: len(results) >= 8)
    assert run.source.dropped > 0
    assert [result.frame.index for result in results] == estimator.seen
    with Store(run.store.path) as store:
        assert (store.live, store.source, store.size) == (True, "Fake camera", (160, 96))
        assert store.recording().frames.tolist() == estimator.seen
        assert_same_poses(store.recording().at(estimator.seen[-1]), results[-1].poses)


@pytest.mark.parametrize("name", ["take.mkv", "take.mp4"])
def test_a_recording_lines_up_with_its_results(tmp_path, name):
    results = []
    with running(FakeEstimator(delay_s=0.03), results) as run:
        wait_for(lambda: len(results) >= 4)
        run.start_recording(tmp_path / name)
        begun = len(results)
        wait_for(lambda: len(results) >= begun + 10)
        with run.stop_recording() as store:
            recording, problem = store.recording(), store.problem
    video = open_clip(tmp_path / name)
    shown = [frame_number(frame.picture()) for frame in video.frames()]
    by_number = {result.frame.index: result for result in results}
    assert (problem, video.problem, recording.size) == (None, None, video.size)
    assert shown == list(range(shown[0], shown[-1] + 1))
    assert 5 < len(recording.frames) < len(video)
    assert recording.times == pytest.approx(video.times[recording.frames], abs=1e-6)
    for frame in recording.frames:
        assert_same_poses(recording.at(frame), by_number[shown[frame]].poses)


def test_a_recording_never_replaces_a_file(tmp_path):
    (tmp_path / "take.mkv").write_text("precious")
    with running(FakeEstimator(), []) as run, pytest.raises(UserError, match="already exists"):
        run.start_recording(tmp_path / "take.mkv")
    assert (tmp_path / "take.mkv").read_text() == "precious"


@pytest.mark.parametrize("name", ["take.mkv", "take.mp4"])
def test_an_unfinished_recording_plays(tmp_path, name):
    recorder = Recorder(tmp_path / name)
    for number in range(50):
        recorder.add(Frame.from_picture(numbered_picture(number, (161, 97)), number, number / 20))

    def readable():
        copy = shutil.copy(recorder.path, tmp_path / f"copy-{name}")
        with suppress(UserError):
            return [frame_number(frame.picture()) for frame in open_clip(Path(copy)).frames()]
        return []

    wait_for(lambda: readable()[:30] == list(range(30)))
    recorder.close()
    assert readable() == list(range(50))
