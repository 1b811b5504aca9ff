from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.poses import Poses
from tests.trackers.scenes import BLUE, GREEN, Person, ids_by_person, record, standing, track
from trackers.linking import link_tracks


def with_ids(recording, ids):
    return replace(recording, poses=replace(recording.poses, ids=np.asarray(ids, np.int32)))


@pytest.mark.parametrize("rate", [5, 30, 120])
def test_fragments_of_one_walk_are_joined(rate):
    walker = Person(lambda t: None if 2 < t < 3 else 50 + 100 * t)
    recording, _ = track([walker], np.arange(0, 5, 1 / rate), pictures=False)
    links = link_tracks(with_ids(recording, np.where(recording.row_times < 2.5, 4, 9)))
    assert set(links.ids) == {1}


@pytest.mark.parametrize("rate", [5, 30, 120])
def test_a_swap_at_a_crossing_is_undone(rate):
    people = [Person(lambda t: 80 + 120 * t), Person(lambda t: 560 - 120 * t, top=95)]
    recording, truth = track(people, np.arange(0, 4, 1 / rate), pictures=False)
    swapped = np.where(recording.row_times > 2, 2 - truth, 1 + truth)
    apart = np.abs(recording.row_times - 2) > 0.2
    ids = link_tracks(with_ids(recording, swapped)).ids
    assert ids_by_person(ids[apart], truth[apart]) == [[1], [2]]


def meeting(second_colour):
    def path(side):
        return lambda t: None if 2 < t < 4 else 320 + side * 8 * (t < 3) + side * 25 * abs(t - 3)

    people = [Person(path(-1)), replace(Person(path(1)), **second_colour)]
    return track(people, np.arange(0, 6, 0.1), pictures=bool(second_colour))


def test_a_join_that_could_go_either_way_is_doubtful_until_colour_settles_it():
    doubtful = link_tracks(meeting({})[0]).doubtful
    assert {(join.track_id, join.last_frame, join.frame) for join in doubtful} == {
        (1, 20, 40),
        (2, 20, 40),
    }
    assert all(0.5 <= join.confidence < 0.9 for join in doubtful)
    recording, truth = meeting({"colour": BLUE})
    links = link_tracks(recording)
    assert ids_by_person(links.ids, truth) == [[1], [2]]
    assert links.doubtful == ()


def test_somebody_who_returns_much_later_is_joined_and_a_stranger_is_not():
    people = [
        Person(lambda t: 500 if t < 2 or t > 20 else None),
        Person(lambda t: 500 if 3 < t < 6 else None, GREEN),
    ]
    recording, truth = track(people, np.arange(0, 22, 0.2))
    visits = 1 + np.searchsorted([2.5, 10], recording.row_times)
    assert ids_by_person(link_tracks(with_ids(recording, visits)).ids, truth) == [[1], [2]]


@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_shortest_recordings_keep_their_people(count):
    groups = [replace(standing([100, 300]), ids=np.array([1, 2]))] * count
    assert link_tracks(record(groups, np.arange(count) / 30)).ids.tolist() == [1, 2] * count


@pytest.mark.filterwarnings("error")
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32 - 1))
def test_every_row_gets_an_id_that_is_its_own_in_the_frame(seed):
    rng = np.random.default_rng(seed)
    xs = 300 + rng.normal(0, 12, (40, 7)).cumsum(0) + rng.normal(0, 60, 7)
    groups = [
        replace(standing(row, scores=rng.uniform(0.1, 1, 7)), ids=np.arange(1, 8) + 7 * (n // 15))
        for n, row in enumerate(xs)
    ]
    groups = [
        group[rng.random(7) < 0.9] if rng.random() < 0.9 else Poses.empty() for group in groups
    ]
    recording = record(groups, rng.uniform(0.02, 0.2, 40).cumsum())
    links = link_tracks(recording)
    assert len(set(zip(recording.row_frames, links.ids, strict=True))) == len(recording.poses)
    assert list(dict.fromkeys(links.ids)) == list(range(1, links.ids.max() + 1))
    for join in links.doubtful:
        assert join.last_frame < join.frame
        assert join.track_id in links.ids[recording.row_frames == join.frame]
