"""Sizing, and the way from a runtime's rows to people."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.inference.estimator import DEFAULT_THRESHOLD, WEAKEST_SCORE
from core.inference.people import Calibration, find_people
from core.inference.sizing import SIDES, Placement
from core.video.frame import Frame
from tests.helpers import STANDING

CALIBRATION = Calibration(weakest=0.05, usual=0.2, joint=0.3)
UNSCALED = Placement((640, 480), (640, 480), (640, 480), (0, 0))


def row(score=0.8, left=100, top=50, joint_scores=0.9):
    joints = STANDING * (100, 300) + (left, top)
    points = np.vstack([np.tile(joints.mean(0), (8, 1)), joints])
    return np.hstack([score, points.ravel(), np.broadcast_to(joint_scores, 17)]).astype("f4")


def find(*rows, guesses=False):
    return find_people(np.stack(rows), UNSCALED, CALIBRATION, guesses)


@pytest.mark.parametrize(
    ("architecture", "frame", "scaled", "canvas", "corner"),
    [
        ("blaze", (1280, 720), (512, 288), (512, 288), (0, 0)),
        ("blaze", (427, 640), (342, 512), (352, 512), (0, 0)),
        ("dla34", (640, 480), (683, 512), (704, 544), (10, 16)),
        ("hrnet-w48", (500, 500), (640, 640), (672, 672), (16, 16)),
    ],
)
def test_placements(architecture, frame, scaled, canvas, corner):
    assert Placement.of(frame, architecture, "balanced") == Placement(frame, scaled, canvas, corner)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.tuples(st.integers(1, 16384), st.integers(1, 16384)), st.sampled_from(list(SIDES)))
def test_any_frame_fits_a_bounded_canvas_and_its_edges_map_back(size, architecture):
    placement = Placement.of(size, architecture, "accurate")
    assert all(side % 32 == 0 and 128 <= side <= 1952 for side in placement.canvas)
    edges = np.array([(0, 0), placement.scaled]) + placement.corner
    assert (edges[1] <= placement.canvas).all()
    np.testing.assert_allclose(placement.to_frame(edges - 0.5) + 0.5, [(0, 0), size], atol=0.01)


@pytest.mark.parametrize("architecture", ["blaze", "dla34"])
def test_a_spot_on_the_canvas_maps_back_to_where_it_was(architecture):
    picture = np.zeros((1000, 1500, 3), np.uint8)
    picture[300:341, 900:941] = 255
    picture = cv2.GaussianBlur(picture, (31, 31), 4)
    placement = Placement.of((1500, 1000), architecture, "balanced")
    canvas = placement.draw(Frame.from_picture(picture))[..., 0]
    middle = [np.average(axis, weights=canvas) for axis in np.indices(canvas.shape)[::-1]]
    assert placement.to_frame(np.array(middle)) == pytest.approx((920, 320), abs=0.1)


def test_scores_are_calibrated_best_first_and_the_weakest_dropped():
    people = find(row(0.0501, 0), row(0.04, 150), row(1.0, 300), row(0.2, 450))
    assert people.scores == pytest.approx([1, DEFAULT_THRESHOLD, WEAKEST_SCORE], abs=1e-3)


def test_a_duplicate_goes_and_a_close_neighbour_stays():
    people = find(row(0.5, 102), row(0.8, 100), row(0.6, 150))
    assert people.joints[:, 0, 0].tolist() == [150, 200]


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
