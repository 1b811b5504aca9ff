import random
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.motion import recording_of, store_of, walker, with_noise
from core.analysis import filters
from core.analysis.excerpt import Origin
from core.analysis.settings import LIVE, Settings
from core.analysis.view import BLOCK, Analysis
from core.analysis.workbench import Workbench
from core.errors import UserError
from core.poses import Poses
from core.store import Store

TIMES = np.arange(60) / 30
LEFT_KNEE, RIGHT_KNEE = 13, 14
RAW = {"smooth": False, "mend_flips": False}


def standing_at(x, first=0, last=None, times=TIMES):
    scores = np.zeros(len(times), np.float32)
    scores[first : None if last is None else last + 1] = 0.9
    return replace(walker(times, x), scores=scores)


def places(bench, frame):
    poses = bench.analysis.at(frame)
    return dict(zip(poses.ids.tolist(), np.rint(poses.centers[:, 0]).tolist(), strict=True))


def values(analysis):
    rows = analysis.between()
    columns = rows.frames, rows.poses.ids, rows.poses.joints, rows.origins, rows.row_origins
    return [column.tobytes() for column in columns], analysis.names


@pytest.fixture
def bench(bench_of):
    return bench_of(recording_of(TIMES, standing_at(100), standing_at(500)))


def test_a_swap_covers_its_range_and_is_not_smoothed_against_the_old_owner(bench_of):
    first, second = standing_at(100), standing_at(500)
    mixed = [
        Poses.concatenate([one[:20], other[20:40], one[40:]])
        for one, other in ((first, second), (second, first))
    ]
    bench = bench_of(recording_of(TIMES, *mixed))
    bench.rename(1, "Ana")
    bench.swap(1, 2, 20, 39)
    assert all(places(bench, frame) == {1: 100, 2: 500} for frame in range(60))
    assert bench.analysis.names == {1: "Ana"}
    rows = bench.analysis.between(people=[1])
    assert rows.frames[rows.row_origins == Origin.EDITED].tolist() == list(range(20, 40))


def test_a_merge_keeps_the_first_persons_rows_and_inherits_a_name(bench_of):
    bench = bench_of(recording_of(TIMES, standing_at(100, 0, 30), standing_at(500, 25)), **RAW)
    bench.rename(2, "Bo")
    bench.merge(1, 2)
    assert [places(bench, frame) for frame in (30, 31)] == [{1: 100}, {1: 500}]
    assert [(p.id, p.label, p.spans.tolist()) for p in bench.analysis.people.values()] == [
        (1, "Bo", [[0, 59]])
    ]


def test_split_and_delete(bench):
    assert bench.split(1, 30) == 3
    bench.delete(2, 10, 19)
    assert places(bench, 15) == {1: 100}
    assert places(bench, 30) == {2: 500, 3: 100}
    assert bench.analysis.people[2].spans.tolist() == [[0, 9], [20, 59]]
    bench.delete(3)
    assert list(bench.analysis.people) == [1, 2]


def test_a_dragged_joint_stays_where_it_was_dropped_and_follows_later_edits(bench):
    bench.move_joint(1, 20, LEFT_KNEE, (11.5, 22.25))
    rows = bench.analysis.between(20, 20, [1])
    assert rows.poses.joints[0, LEFT_KNEE].tolist() == [11.5, 22.25]
    assert np.flatnonzero(rows.origins[0] == Origin.EDITED).tolist() == [LEFT_KNEE]
    bench.swap_sides(1, body_part="legs")
    bench.swap(1, 2)
    assert bench.analysis.at(20).joints[1, RIGHT_KNEE].tolist() == [11.5, 22.25]
    bench.move_joint(2, 20, RIGHT_KNEE, (7, 8))
    assert bench.analysis.at(20).joints[1, RIGHT_KNEE].tolist() == [7, 8]


def test_a_hidden_joint_is_missing_or_else_filled(bench):
    truth = bench.analysis.at(20).joints[0, LEFT_KNEE]
    bench.move_joint(1, 20, LEFT_KNEE, None)
    assert not bench.analysis.at(20).seen[0, LEFT_KNEE]
    bench.configure(Settings(max_gap_s=0.2))
    rows = bench.analysis.between(20, 20, [1])
    assert rows.origins[0, LEFT_KNEE] == Origin.FILLED
    assert rows.poses.joints[0, LEFT_KNEE] == pytest.approx(truth, abs=1)


def test_a_joint_can_be_dragged_in_a_filled_frame(bench):
    bench.delete(1, 20, 21)
    bench.configure(Settings(max_gap_s=0.2))
    bench.move_joint(1, 20, LEFT_KNEE, (1, 2))
    assert bench.analysis.at(20).joints[0, LEFT_KNEE].tolist() == [1, 2]


def test_swapping_sides_takes_scores_and_part_points_along(bench_of):
    person = walker(TIMES)
    person.joint_scores[:] = np.arange(17) / 20
    bench = bench_of(recording_of(TIMES, person), **RAW)
    bench.swap_sides(1, 10, 12, "legs")
    swapped, order = bench.analysis.at(12), [*range(11), 12, 11, 14, 13, 16, 15]
    assert np.array_equal(swapped.joints[0], person.joints[12, order])
    assert np.array_equal(swapped.joint_scores[0], person.joint_scores[12, order])
    assert np.array_equal(swapped.parts[0], person.parts[12, [0, 1, 2, 3, 4, 6, 5]])
    assert np.array_equal(bench.analysis.at(13).joints[0], person.joints[13])


@pytest.mark.parametrize(
    "edit",
    [
        lambda bench: bench.swap(1, 1),
        lambda bench: bench.merge(1, 9),
        lambda bench: bench.split(1, 0),
        lambda bench: bench.delete(1, 70, 80),
        lambda bench: bench.swap_sides(1, 20, 10),
        lambda bench: bench.rename(1, "x" * 101),
        lambda bench: bench.rename(1, "a\0b"),
        lambda bench: bench.move_joint(1, 99, 0, (1, 1)),
        lambda bench: bench.move_joint(1, 9, 0, (np.nan, 1)),
    ],
)
def test_a_senseless_edit_is_refused_and_not_logged(bench, edit):
    with pytest.raises(UserError):
        edit(bench)
    assert bench.undo_title is None


def test_edits_made_in_mid_analysis_survive_new_people_and_linking(tmp_path):
    people = standing_at(100), standing_at(500, 0, 2), standing_at(900, 45), standing_at(520, 50)
    whole = recording_of(TIMES, *people)
    with Store(tmp_path / "growing.sqlite", create=True) as store:
        bench = Workbench(store)
        assert len(bench.analysis.at(0)) == 0
        for frame in range(60):
            store.append(frame, TIMES[frame], whole.at(frame))
            if frame == 40:
                bench.refresh()
                assert bench.split(1, 30) == 3
                bench.rename(3, "Cy")
                bench.delete(2)
        bench.refresh()
        assert places(bench, 55) == {3: 100, 4: 900, 5: 520}
        linked = np.array([0, 2, 1, 3, 1])[whole.poses.ids]
        store.write("links", {"ids": linked, "doubtful": []})
        bench.refresh()
        assert places(bench, 0) == {2: 100}
        assert places(bench, 55) == {1: 520, 3: 100, 4: 900}
        assert bench.analysis.names == {3: "Cy"}


def test_a_swap_is_not_reversed_when_linking_mends_the_same_mix_up(bench_of):
    pair = standing_at(100), standing_at(500)
    mixed = [Poses.concatenate([one[:20], other[20:]]) for one, other in (pair, pair[::-1])]
    recording = recording_of(TIMES, *mixed)
    bench = bench_of(recording)
    bench.swap(1, 2, 20)
    assert places(bench, 40) == {1: 100, 2: 500}
    linked = np.where(recording.row_frames < 20, recording.poses.ids, 3 - recording.poses.ids)
    bench.store.write("links", {"ids": linked, "doubtful": []})
    bench.refresh()
    assert places(bench, 0) == places(bench, 40) == {1: 100, 2: 500}


def test_an_edit_redoes_only_the_block_that_it_touches(bench_of, monkeypatch):
    times = np.arange(4 * BLOCK) / 30
    bench = bench_of(recording_of(times, walker(times, 100), walker(times, 500)))
    bench.analysis.between()
    finished, finish = [], filters.finish
    monkeypatch.setattr(filters, "finish", lambda *args: finished.append(1) or finish(*args))
    bench.rename(1, "Ana")
    bench.move_joint(1, BLOCK + BLOCK // 2, 0, (5, 5))
    bench.analysis.between()
    assert len(finished) == 1


def test_a_live_run_is_exported_as_it_was_shown(tmp_path):
    recording = recording_of(TIMES, with_noise(walker(TIMES), 3))
    with store_of(recording, tmp_path / "live.sqlite") as store:
        store.write("source", {"name": "Camera", "live": True})
        analysis = Workbench(store).analysis
    assert analysis.settings == LIVE
    assert np.array_equal(analysis.between().poses.joints, recording.poses.joints)


def test_edits_from_another_version_are_refused(bench):
    bench.store.add_edit({"kind": "Teleport"})
    with pytest.raises(UserError, match="does not know"):
        Workbench(bench.store)


@pytest.mark.parametrize("seed", range(4))
def test_any_edits_undo_redo_and_reopen_exactly_and_leave_the_raw_results(bench_of, seed):
    choose, count = random.Random(seed), BLOCK + 60
    times = np.arange(count) / 30
    spans = (100, 0, None), (500, 0, 300), (900, 250, None)
    people = [with_noise(standing_at(*each, times=times), 2, 0.1) for each in spans]
    recording = recording_of(times, *people)
    bench = bench_of(recording, mend_flips=True, max_gap_s=0.2 * (seed % 2))
    history = [values(bench.analysis)]
    while len(history) < 10 and bench.analysis.people:
        one, other = choose.choices(list(bench.analysis.people), k=2)
        first, last = sorted(choose.sample(range(count), 2))
        edit, *arguments = choose.choice(
            [
                (bench.swap, other, first, last),
                (bench.merge, other),
                (bench.split, first),
                (bench.delete, first, last),
                (bench.swap_sides, first, last),
                (bench.move_joint, first, choose.randrange(17), (first, last)),
                (bench.rename, f"name {first}"),
            ]
        )
        try:
            edit(one, *arguments)
        except UserError:
            continue
        history.append(values(bench.analysis))
        rows = bench.analysis.between()
        assert len(set(zip(rows.frames, rows.poses.ids, strict=True))) == len(rows)
        assert set(rows.poses.ids) == set(bench.analysis.people)
        shown = bench.analysis.at(first).joints
        assert np.array_equal(shown, rows.poses.joints[rows.frames == first], equal_nan=True)

    with Store(bench.store.path) as reopened:
        assert values(Workbench(reopened).analysis) == history[-1]
    for earlier in history[-2::-1]:
        bench.undo()
        assert values(bench.analysis) == earlier
    for later in history[1:]:
        bench.redo()
        assert values(bench.analysis) == later
    assert not bench.can_redo
    assert values(Analysis(bench.store.recording())) == values(Analysis(recording))
