import random
import shutil
import sqlite3
import threading
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from core.analysis.workbench import Workbench
from core.errors import UserError
from core.poses import Poses
from core.store import Store, format, open_clip_results
from core.video.sources import open_clip
from tests.helpers import assert_same_poses, damaged, people_in, write_video

METHOD = {"model": "a", "threshold": 0.4}


def random_poses(chance):
    blank = people_in(0, count=int(chance.integers(4)))
    columns = {}
    for field in fields(Poses):
        column = getattr(blank, field.name)
        columns[field.name] = chance.uniform(0, 255, column.shape).astype(column.dtype)
    columns["joints"][chance.random(columns["joints"].shape[:2]) < 0.2] = np.nan
    return Poses(**columns)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "résultats 结果?#.sqlite", create=True) as store:
        yield store


def test_the_format_holds_every_column():
    assert set(format.COLUMNS) == {field.name for field in fields(Poses)}


@pytest.mark.parametrize("seed", range(3))
def test_what_goes_in_comes_out_however_reads_and_commits_fall(store, seed):
    chance = np.random.default_rng(seed)
    frames = np.cumsum(chance.integers(1, 4, 200)).tolist()
    written, earlier = [], []
    for frame in frames:
        written.append(random_poses(chance))
        store.append(frame, frame / 7, written[-1])
        if chance.random() < 0.2:
            store.commit()
        if chance.random() < 0.2:
            earlier.append(store.recording())
    store.commit()
    with Store(store.path) as reopened:
        assert reopened.next_frame == frames[-1] + 1
        for recording in [*earlier, store.recording(), reopened.recording()]:
            count = len(recording.frames)
            assert recording.frames.tolist() == frames[:count]
            assert recording.times.tolist() == [frame / 7 for frame in frames[:count]]
            assert_same_poses(recording.poses, Poses.concatenate(written[:count]))
            assert_same_poses(recording.at(frames[count - 1]), written[count - 1])
        assert count == len(frames)


def test_raw_results_cannot_be_changed_through_a_recording(store):
    store.append(0, 0.0, people_in(0))
    with pytest.raises(ValueError, match="read-only"):
        store.recording().poses.joints[0] = 0


def test_frames_and_the_snapshot_are_kept_or_lost_together(store):
    store.append(0, 0.0, people_in(0))
    store.commit(b"after 0")
    store.append(1, 0.1, people_in(1))
    store.add_edit("an edit does not commit frames")
    assert len(store.recording().frames) == 2
    with Store(store.path) as other:
        assert (other.next_frame, other.snapshot) == (1, b"after 0")
    store.rollback()
    assert (len(store.recording().frames), store.next_frame) == (1, 1)


def test_the_edit_log_behaves_as_two_stacks_and_survives_reopening(store):
    chance, done, undone = random.Random(0), [], []
    for number in range(200):
        action = chance.choice(["add", "undo", "undo", "redo"])
        if action == "add":
            done, undone = [*done, {"name": f"'; DROP TABLE edits; -- 名{number}"}], []
            store.add_edit(done[-1])
        else:
            source, target = (done, undone) if action == "undo" else (undone, done)
            assert getattr(store, action)() == bool(source)
            target.extend([source.pop()] if source else [])
        assert (store.edits(), store.can_redo) == (done, bool(undone))
    with Store(store.path) as reopened:
        assert (reopened.edits(), reopened.can_redo) == (done, bool(undone))


def test_results_follow_the_content_and_the_method(tmp_path):
    def frames_known(path, method=METHOD):
        with open_clip_results(open_clip(path), method) as store:
            assert store.source == str(path)
            return store.next_frame

    path = write_video(tmp_path / "v.mp4", 5)
    with open_clip_results(open_clip(path), METHOD) as store:
        store.append(0, 0.0, people_in(0))
        store.commit()
    moved = path.rename(tmp_path / "moved.mp4")
    assert frames_known(moved) == 1
    assert frames_known(moved, METHOD | {"model": "b"}) == 0
    assert frames_known(moved, METHOD | {"threshold": 0.5}) == 0
    assert frames_known(write_video(moved, 6)) == 0


def test_several_can_create_the_same_file_at_once(tmp_path):
    clip, failures = open_clip(write_video(tmp_path / "v.mp4", 2)), []

    def create(method, barrier):
        barrier.wait()
        try:
            open_clip_results(clip, method).close()
        except UserError as error:
            failures.append(error)

    for attempt in range(10):
        arguments = ({"model": attempt}, threading.Barrier(4))
        threads = [threading.Thread(target=create, args=arguments) for _ in range(4)]
        for action in (threading.Thread.start, threading.Thread.join):
            list(map(action, threads))
    assert not failures


def test_creating_waits_for_a_writer_that_came_first(tmp_path):
    path = tmp_path / "new.sqlite"
    with closing(sqlite3.connect(path, check_same_thread=False)) as other:
        other.executescript(f"{format.SCHEMA} BEGIN IMMEDIATE;")
        release = threading.Timer(0.2, other.commit)
        release.start()
        try:
            Store(path, create=True).close()
        finally:
            release.join()
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA journal_mode").fetchall() == [("wal",)]


def test_version_1_still_opens(tmp_path):
    with Store(Path(shutil.copy(Path(__file__).with_name("version-1.sqlite"), tmp_path))) as store:
        recording = store.recording()
        assert (store.source, store.live, store.finished) == ("walk.mp4", False, True)
        assert recording.size == (160, 96)
        assert recording.frames.tolist() == [0, 1, 2]
        assert recording.times.tolist() == [0, 0.04, 0.1]
        assert recording.row_frames.tolist() == [0, 0, 2, 2]
        assert recording.poses.ids.tolist() == [1, 2, 1, 3]
        assert recording.poses.boxes[0].tolist() == pytest.approx([8, 9.6, 40, 86.4])
        assert recording.poses.joints[0, 0].tolist() == pytest.approx([24, 15.744])
        assert recording.poses.seen.sum(axis=1).tolist() == [17, 17, 17, 15]
        assert recording.poses.looks[3, 95] == 95
        assert store.read("links")["ids"] == [1, 2, 1, 2]
        assert (len(store.edits()), store.can_redo) == (1, True)
        assert Workbench(store).analysis.names == {1: "Zoë"}


def test_other_files_are_refused_and_left_alone(store, tmp_path):
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("PRAGMA user_version = 99")
    with closing(sqlite3.connect(tmp_path / "other.sqlite")) as database:
        database.execute("CREATE TABLE notes (text)")
    (tmp_path / "text.sqlite").write_text("Some notes. " * 100)
    with pytest.raises(UserError, match="format 99: upgrade"):
        Store(store.path)
    for name in ("other.sqlite", "text.sqlite"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(UserError, match="not a results file"):
            Store(tmp_path / name, create=True)
        assert (tmp_path / name).read_bytes() == before


def test_a_full_disk_is_named_and_earlier_frames_are_kept(store):
    store.append(0, 0.0, people_in(0))
    store.commit()
    store._database.execute("PRAGMA max_page_count = 1")
    store.append(1, 0.1, people_in(1, count=200))
    with pytest.raises(UserError, match="disk is full"):
        store.commit()
    store.rollback()
    assert store.recording().frames.tolist() == [0]


def test_a_damaged_file_gives_the_same_results_or_an_error(store, tmp_path):
    for frame in range(100):
        store.append(frame, frame / 30, people_in(frame))
    store.commit()
    store.write("size", (160, 96))
    store.add_edit({"name": "Zoë"})
    expected = store.recording()
    store.close()
    whole, chance, refused = store.path.read_bytes(), random.Random(0), 0
    for number in range(200):
        path = tmp_path / f"{number}.sqlite"
        path.write_bytes(damaged(whole, chance))
        try:
            with Store(path) as opened:
                recording, edits = opened.recording(), opened.edits()
        except UserError as error:
            assert str(path) in str(error)
            refused += 1
            continue
        assert (recording.size, edits) == (expected.size, [{"name": "Zoë"}])
        assert recording.times.tolist() == expected.times.tolist()
        assert_same_poses(recording.poses, expected.poses)
    assert refused > 100
