import numpy as np
import pytest

from benchmarks.motion import HEIGHT_PX, knee_flexion, recording_of, walker, with_noise
from core.analysis import measures
from core.analysis.doubts import Doubt, find_doubts, next_doubt
from core.analysis.measures import series
from core.analysis.settings import Settings
from core.analysis.view import Analysis
from core.errors import UserError
from core.poses import Poses

TIMES = np.cumsum(np.random.default_rng(0).uniform(0.01, 0.03, 200))


def analysis_of(*people, times=TIMES, **settings):
    return Analysis(recording_of(times, *people), settings=Settings(**settings))


@pytest.mark.parametrize(
    ("corner", "degrees"),
    [
        ([(0, 0), (1, 0), (2, 0)], 180),
        ([(0, 1), (0, 0), (1, 0)], 90),
        ([(1, 0), (0, 0), (1, -1)], 45),
        ([(0, 0), (0, 0), (1, 0)], np.nan),
        ([(np.nan, np.nan), (0, 0), (1, 0)], np.nan),
    ],
)
def test_joint_angle(corner, degrees):
    assert measures.joint_angle(np.array(corner, float)) == pytest.approx(degrees, nan_ok=True)


def test_a_walks_angles_are_those_that_made_it():
    analysis, swing = analysis_of(walker(TIMES, speed=250)), 25 * np.sin(2 * np.pi * TIMES)
    expected = {
        "left_knee_angle": 180 - knee_flexion(TIMES),
        "right_knee_angle": 180 - knee_flexion(TIMES, side=1),
        "left_hip_angle": 180 - abs(swing),
        "left_shoulder_angle": abs(swing),
        "left_elbow_angle": 180 - abs(20 - 0.3 * swing),
        "left_thigh_angle": swing - 90,
        "left_shank_angle": swing - knee_flexion(TIMES) - 90,
        "right_upper_arm_angle": swing - 90,
        "trunk_angle": 90,
    }
    for name, degrees in expected.items():
        np.testing.assert_allclose(series(analysis, 1, name).values, degrees, atol=0.3)


def test_smoothing_brings_a_noisy_knee_angle_nearer_the_truth():
    person, truth = with_noise(walker(TIMES), 3), 180 - knee_flexion(TIMES)
    raw, smoothed = (
        np.std(series(analysis_of(person, smooth=smooth), 1, "left_knee_angle").values - truth)
        for smooth in (False, True)
    )
    assert smoothed < 0.65 * raw


def test_speed_is_in_metres_a_real_second():
    analysis = analysis_of(walker(TIMES, speed=250), metres_per_pixel=0.004, slow_motion=4)
    found = series(analysis, 1, "center_speed")
    assert found.unit == "m/s"
    np.testing.assert_allclose(found.values, 250 * 0.004 * 4, rtol=2e-3)
    np.testing.assert_allclose(series(analysis, 1, "center_height").values, 381 * 0.004, rtol=1e-4)


def test_a_falling_joint_gains_speed_at_g_in_any_range():
    person = walker(TIMES, stride_hz=0)
    person.joints[:, 9, 1] += 9.81 / 2 * TIMES**2 / 0.01
    analysis = analysis_of(person, metres_per_pixel=0.01)
    found = series(analysis, 1, "left_wrist_speed", 50, 60)
    np.testing.assert_allclose(found.values, 9.81 * TIMES[50:61], rtol=1e-3)


def test_no_speed_is_made_up_across_a_gap():
    person = walker(TIMES, speed=100)
    person.scores[50:53] = 0
    person.centers[53:] += 500
    values = series(analysis_of(person, smooth=False), 1, "center_speed").values
    assert np.flatnonzero(np.isnan(values)).tolist() == [50, 51, 52]
    assert np.nanmax(abs(values - 100)) < 0.1


def test_scales():
    assert measures.scale_from_line((10, 10), (310, 410), 2) == 2 / 500
    analysis = analysis_of(with_noise(walker(TIMES), 2, 0.1))
    assert measures.scale_from_height(analysis, 1, 1.8) == pytest.approx(1.8 / HEIGHT_PX, rel=0.01)


def test_a_scale_that_cannot_be_right_is_refused():
    legless = walker(TIMES)
    legless.joints[:, 15:] = np.nan
    with pytest.raises(UserError, match="shoulder to ankle"):
        measures.scale_from_height(analysis_of(legless), 1, 1.8)
    with pytest.raises(UserError, match="in metres"):
        measures.scale_from_height(analysis_of(walker(TIMES)), 1, 180)
    with pytest.raises(UserError, match="line"):
        measures.scale_from_line((5, 5), (5, 5), 1)


def test_boxes_alone_give_a_speed_and_no_angle(bench_of):
    person = walker(TIMES, speed=250)
    bench = bench_of(recording_of(TIMES, Poses.from_boxes(person.boxes, person.scores)))
    assert series(bench.analysis, 1, "center_speed").values == pytest.approx(250, rel=1e-3)
    assert "left_knee_angle" not in measures.available(bench.analysis)
    for needs_joints in (
        lambda: series(bench.analysis, 1, "left_knee_angle"),
        lambda: bench.swap_sides(1),
        lambda: bench.move_joint(1, 0, 0, (1, 1)),
    ):
        with pytest.raises(UserError, match="needs joints"):
            needs_joints()


def test_doubtful_moments_are_found_and_go_once_mended(bench_of):
    times = np.arange(150) / 30
    right, left = walker(times, 300, speed=150), walker(times, 900, speed=-150)
    away, far = walker(times, 1500), walker(times, 2500)
    away.scores[20:40] = 0
    mixed = [Poses.concatenate([a[:100], b[100:]]) for a, b in ((away, far), (far, away))]
    bench = bench_of(recording_of(times, right, left, *mixed))
    ids = bench.analysis.recording.poses.ids
    bench.store.write("links", {"ids": ids, "doubtful": [{"frame": 120, "track_id": 2}]})
    doubts = find_doubts(bench.refresh())
    gap, crossing = Doubt(40, (3,), "gap"), Doubt(60, (1, 2), "crossing")
    jumps, join = [Doubt(100, (3,), "jump"), Doubt(100, (4,), "jump")], Doubt(120, (2,), "join")
    assert doubts == [gap, crossing, *jumps, join]
    assert next_doubt(doubts, 40) == crossing
    assert next_doubt(doubts, 60, person=2) == join
    assert next_doubt(doubts, 60, backwards=True) == gap
    assert next_doubt(doubts, 120) is None
    bench.swap(3, 4, 100)
    assert find_doubts(bench.analysis) == [gap, crossing, join]


def test_a_runner_at_a_low_frame_rate_is_not_doubted():
    times = np.arange(20) / 5
    runner = walker(times, speed=5 * HEIGHT_PX)
    assert find_doubts(analysis_of(runner, times=times)) == []
