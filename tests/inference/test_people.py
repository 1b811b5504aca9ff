"""The way from a runtime's rows to people."""

import numpy as np
import pytest

from core.inference.estimator import DEFAULT_THRESHOLD, WEAKEST_SCORE
from core.inference.people import Calibration, find_people
from core.inference.sizing import Placement, Tile
from core.skeleton import MIRRORED_JOINTS, MIRRORED_PARTS, PART_JOINTS
from tests.helpers import STANDING

CALIBRATION = Calibration(weakest=0.05, usual=0.2, joint=0.3)
TILES = Tile((0, 0), (640, 480)), Tile((0, 480), (320, 240), mirrored=True)
PLACEMENT = Placement((640, 480), (640, 736), TILES)


def row(score=0.8, left=100, top=50, joint_scores=0.9):
    joints = STANDING * (100, 300) + (left, top)
    parts = [joints[list(members)].mean(0) for members in PART_JOINTS]
    points = np.vstack([joints.mean(0), parts, joints])
    return np.hstack([score, points.ravel(), np.broadcast_to(joint_scores, 17)]).astype("f4")


def in_small_tile(full):
    """The same person, as the network would see them at half size in a mirror."""
    points = (full[1:-17].reshape(-1, 2) + 0.5) * (-0.5, 0.5) + (319.5, 479.5)
    order = [0, *(1 + part for part in MIRRORED_PARTS), *(8 + joint for joint in MIRRORED_JOINTS)]
    return np.hstack([full[0], points[order].ravel(), full[-17:][list(MIRRORED_JOINTS)]])


def find(*rows, guesses=False):
    return find_people(np.stack(rows), PLACEMENT, CALIBRATION, guesses)


def test_scores_are_calibrated_best_first_and_the_weakest_dropped():
    people = find(row(0.0501, 0), row(0.04, 150), row(1.0, 300), row(0.2, 450))
    assert people.scores == pytest.approx([1, DEFAULT_THRESHOLD, WEAKEST_SCORE], abs=1e-3)


def test_a_duplicate_goes_and_a_close_neighbour_stays():
    people = find(row(0.5, 102), row(0.8, 100), row(0.6, 150))
    assert people.joints[:, 0, 0] == pytest.approx([150, 200])


def test_a_small_mirrored_tile_gives_the_same_person():
    person = row(joint_scores=np.linspace(0.4, 1, 17))
    wanted, found = find(person), find(in_small_tile(person))
    for column in ("scores", "boxes", "centers", "parts", "joints", "joint_scores"):
        np.testing.assert_allclose(getattr(found, column), getattr(wanted, column), atol=1e-3)


def test_two_tiles_blend_each_joint_toward_the_surer_one():
    unsure_left_wrist = np.where(np.arange(17) == 9, 0.1, 0.9)
    first = row(left=100, joint_scores=unsure_left_wrist)
    people = find(first, in_small_tile(row(left=104)))
    moved = (people.joints[0] - find(row(left=100)).joints[0])[:, 0]
    assert len(people) == 1
    assert moved == pytest.approx(np.where(np.arange(17) == 9, 4, 2), abs=0.05)


def test_agreement_raises_a_score_and_a_speck_in_a_small_tile_counts_for_less():
    alone, speck = row(0.3), row(0.3)
    speck[1:-17] /= 5
    assert find(alone, in_small_tile(alone)).scores[0] > find(alone).scores[0]
    assert find(in_small_tile(speck)).scores[0] < find(speck).scores[0] == find(alone).scores[0]


def test_a_rough_or_back_to_front_repeat_in_another_tile_goes_without_a_trace():
    best, turned = row(0.8), row(0.5)
    turned[17:51] = turned[17:51].reshape(17, 2)[list(MIRRORED_JOINTS)].ravel()
    for repeat in (turned, row(0.5, 128)):
        np.testing.assert_allclose(find(best, in_small_tile(repeat)).joints, find(best).joints)
    assert len(find(best, row(0.5, 128))) == 2


def test_neighbours_are_blended_with_themselves_alone():
    rows = row(0.8, 100), row(0.6, 150)
    people = find(*rows, *map(in_small_tile, rows))
    np.testing.assert_allclose(people.joints, find(*rows).joints, atol=1e-3)


def test_a_joint_that_strays_into_the_next_tile_is_unseen():
    assert np.flatnonzero(~find(in_small_tile(row(top=-40))).seen[0]).tolist() == [0, 1, 2, 3, 4]


def test_weak_joints_and_those_outside_are_unseen_and_keep_their_scores():
    scores = np.full(17, 0.9)
    scores[9] = 0.2
    people = find(row(top=220, joint_scores=scores))
    assert np.flatnonzero(~people.seen[0]).tolist() == [9, 15, 16]
    assert people.joint_scores[0] == pytest.approx(scores)


def test_scoring_keeps_every_guess():
    people = find(row(0.01, top=220, joint_scores=0.1), guesses=True)
    assert len(people) == 1
    assert people.seen.all()


def test_the_box_holds_the_head_and_feet_and_ignores_unseen_legs():
    assert find(row()).boxes[0] == pytest.approx([100, 50, 200, 350], abs=16)
    assert find(row(joint_scores=np.arange(17) < 13)).boxes[0, 3] < 230


def test_nobody_comes_of_numbers_that_are_not_finite_or_of_no_seen_joint():
    assert len(find(row(left=np.nan), row(np.nan), row(joint_scores=0.1))) == 0
