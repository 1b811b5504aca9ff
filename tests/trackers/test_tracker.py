import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import UserError
from core.poses import Poses
from core.video.frame import Frame
from tests.helpers import ROOT
from tests.trackers.scenes import BLUE, GREEN, RED, Person, draw, film, ids_by_person, standing
from tests.trackers.scenes import track as track_scene
from trackers import create_tracker


def live_ids(people, times, **options):
    recording, truth = track_scene(people, times, **options)
    return ids_by_person(recording.poses.ids, truth)


def test_the_first_frame_reports_everybody_confident_even_if_they_overlap():
    poses = standing([100, 115, 400], scores=[0.9, 0.45, 0.39])
    tracked = create_tracker().update(poses, 0.0)
    assert tracked.ids.tolist() == [1, 2]
    np.testing.assert_array_equal(tracked.joints, poses.joints[:2])


def test_somebody_in_the_open_is_reported_from_their_first_frame():
    tracker = create_tracker()
    tracker.update(standing([100]), 0.0)
    assert tracker.update(standing([100, 400], scores=[0.8, 0.41]), 0.03).ids.tolist() == [1, 2]


def test_somebody_who_appears_on_top_of_another_is_tentative_for_a_tenth_of_a_second():
    tracker = create_tracker()
    tracker.update(standing([100]), 0.0)
    counts = [len(tracker.update(standing([100, 125]), n / 50)) for n in range(1, 8)]
    assert counts == [1, 1, 1, 1, 1, 2, 2]


def test_a_weak_sighting_carries_a_track_on_but_starts_none():
    tracker = create_tracker()
    for n in range(10):
        tracker.update(standing([100]), n / 30)
    assert tracker.update(standing([100, 400], scores=0.25), 10 / 30).ids.tolist() == [1]


@pytest.mark.parametrize("threshold", [0.1, 0.4, 0.9])
def test_any_threshold_keeps_one_id_for_somebody_just_above_it(threshold):
    tracker = create_tracker(threshold)
    seen = [tracker.update(standing([100 + n], scores=threshold + 0.01), n / 30) for n in range(30)]
    assert [poses.ids.tolist() for poses in seen] == [[1]] * 30


UNEVEN = np.sort(np.random.default_rng(0).choice(np.arange(0, 4, 1 / 60), 60, replace=False))


@pytest.mark.parametrize("times", [*(np.arange(0, 4, 1 / rate) for rate in (5, 30, 120)), UNEVEN])
def test_people_who_cross_keep_their_ids_at_any_frame_rate(times):
    hidden = Person(lambda t: None if 1.7 < t < 2.3 else 560 - 120 * t, top=95)
    assert live_ids([Person(lambda t: 80 + 120 * t), hidden], times, pictures=False) == [[1], [2]]


def test_a_runner_keeps_their_id_at_five_frames_a_second():
    runner = Person(lambda t: 40 + 400 * t)
    assert live_ids([runner], np.arange(0, 1.5, 0.2)) == [[1]]


def test_pose_tells_apart_two_people_with_the_same_box():
    upright = standing([100])
    inverted = replace(upright, joints=upright.joints * (1, -1) + (0, 360))
    tracker = create_tracker()
    tracker.update(Poses.concatenate([upright, inverted]), 0.0)
    tracked = tracker.update(Poses.concatenate([inverted, upright]), 0.03)
    np.testing.assert_array_equal(tracked.joints[0], upright.joints[0])


def test_colour_tells_apart_people_who_turn_back_while_hidden():
    def path(side):
        return lambda t: None if 1.6 < t < 2.4 else 320 + side * 100 * abs(t - 2)

    people = [Person(path(-1), RED), Person(path(1), BLUE)]
    assert live_ids(people, np.arange(0, 4, 0.1)) == [[1], [2]]


def test_a_pan_while_people_are_hidden_does_not_mix_them_up():
    people = [Person(lambda t, x=x: None if 1 < t < 2 else x) for x in (250, 350, 450)]
    ids = live_ids(people, np.arange(0, 3, 0.05), pan=lambda t: 100 * np.clip(t - 1, 0, 1))
    assert ids == [[1], [2], [3]]


@pytest.mark.parametrize("rate", [5, 30])
def test_somebody_hidden_for_five_seconds_keeps_their_id(rate):
    person = Person(lambda t: None if 2 < t < 7 else 200 + 20 * t)
    assert live_ids([person], np.arange(0, 8, 1 / rate)) == [[1]]


@pytest.mark.parametrize("away_s", [1, 10])
def test_whoever_steps_out_gets_their_id_back_and_a_stranger_does_not(away_s):
    def leaves(t):
        return 400 + 100 * t if t < 2 else None

    def enters(t):
        return 600 - 100 * (t - 2 - away_s) if t > 2 + away_s else None

    times = np.arange(0, 4 + away_s, 0.1)
    assert live_ids([Person(leaves), Person(enters)], times) == [[1], [1]]
    assert live_ids([Person(leaves), Person(enters, GREEN)], times) == [[1], [2]]


def test_time_that_stands_still_or_goes_back_loses_nobody():
    tracker = create_tracker(live=True)
    ids = [tracker.update(standing([100]), time_s).ids.tolist() for time_s in (5, 5, 5.1, 0, 0.1)]
    assert ids == [[1]] * 5


def test_a_restored_tracker_carries_on_exactly():
    people = [Person(lambda t: None if 1 < t < 5 else 100 + 30 * t), Person(lambda t: 500, BLUE)]
    unbroken, snapshot = create_tracker(live=True), create_tracker().snapshot()
    for poses, time_s, frame, _ in film(people, np.arange(0, 6, 0.2)):
        resumed = create_tracker(live=True)
        resumed.restore(snapshot)
        expected, got = (each.update(poses, time_s, frame) for each in (unbroken, resumed))
        np.testing.assert_array_equal(got.ids, expected.ids)
        np.testing.assert_array_equal(got.joints, expected.joints)
        snapshot = resumed.snapshot()


@pytest.mark.parametrize("length", [0, 3, 200, -40])
def test_a_damaged_snapshot_is_refused(length):
    with pytest.raises(UserError, match="damaged"):
        create_tracker().restore(create_tracker().snapshot()[:length])


def test_reset_counts_from_one_again():
    tracker = create_tracker()
    tracker.update(standing([100, 300]), 0.0)
    tracker.reset()
    assert tracker.update(standing([300]), 0.1).ids.tolist() == [1]


def test_memory_does_not_grow_with_the_number_of_passers_by():
    tracker, sizes, rng = create_tracker(), [], np.random.default_rng(0)
    for n in range(400):
        poses = standing([rng.uniform(40, 600)])
        picture = draw(poses, [rng.integers(0, 255, 3).tolist()])
        tracker.update(poses, n * 0.5, Frame.from_picture(picture))
        sizes.append(len(tracker.snapshot()))
    assert max(sizes) < 100_000


BOX = st.tuples(*[st.integers(-50, 700)] * 2, *[st.integers(0, 300)] * 2, st.integers(0, 100))


@pytest.mark.filterwarnings("error")
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.sampled_from([0, 0.01, 0.2, 9, -1]), st.lists(BOX, max_size=6))))
def test_any_boxes_come_back_unchanged_with_ids_of_their_own(frames):
    tracker, time_s = create_tracker(live=True), 0.0
    frame = Frame.from_picture(draw(standing([300]), [RED]))
    for step_s, rows in frames:
        time_s += step_s
        rows = np.array(rows, float).reshape(-1, 5)
        rows[:, 2:4] += rows[:, :2]
        tracked = tracker.update(Poses.from_boxes(rows[:, :4], rows[:, 4] / 100), time_s, frame)
        assert (np.diff(tracked.ids, prepend=0) > 0).all()
        assert all(box in rows[:, :4].tolist() for box in tracked.boxes.tolist())


def test_creating_a_tracker_does_not_import_scipy():
    code = "import sys, trackers; trackers.create_tracker(); sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
