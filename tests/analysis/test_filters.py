from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from benchmarks.motion import jumper, recording_of, walker, with_flips, with_noise
from core.analysis.excerpt import Origin
from core.analysis.flips import find_flips
from core.analysis.settings import Settings
from core.analysis.smoothing import smooth
from core.analysis.view import BLOCK, Analysis
from core.errors import UserError
from core.skeleton import MIRRORED_JOINTS

SIZE = 402


def uneven_times(count, rate=30, seed=0):
    steps = np.random.default_rng(seed).choice([0.5, 1, 1, 2], count - 1) / rate
    return np.r_[0, np.cumsum(steps)]


def as_points(x):
    return np.stack([x, -x], axis=-1)[:, None]


@pytest.mark.parametrize("seed", range(3))
def test_smoothing_leaves_a_thrown_point_alone_on_uneven_times_with_holes(seed):
    times = uneven_times(90, 60, seed)
    points = as_points(100 + 900 * times - 490 * times**2)
    points[[7, 30, 31, 32]] = np.nan
    np.testing.assert_allclose(smooth(times, points, 6, SIZE), points, atol=0.02)


@pytest.mark.parametrize("rate", [60, 240])
@pytest.mark.parametrize(("hz", "gain"), [(1, 1), (2, 0.99), (6, 0.707)])
def test_smoothing_has_the_stated_cutoff_and_no_lag(rate, hz, gain):
    times = np.arange(6 * rate) / rate
    wave = np.exp(2j * np.pi * hz * times)
    result = smooth(times, as_points(100 * wave.real), 6, SIZE)[:, 0, 0]
    response = 2 * np.mean((result * wave.conj())[2 * rate : 4 * rate]) / 100
    assert abs(response) == pytest.approx(gain, abs=0.015)
    assert np.angle(response, deg=True) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("rate", [15, 30, 60])
def test_a_still_joint_loses_its_jitter_and_does_not_lag_when_it_moves(rate):
    times = np.arange(12 * rate) / rate
    truth = as_points(500 + 150 * np.tanh((times - 9) / 0.15))
    noise = np.random.default_rng(0).normal(0, 1, truth.shape)
    errors = smooth(times, truth + noise, 6, SIZE) - truth
    assert errors[times < 8].std() < 1 / 3
    assert abs(errors).max() < 4


def test_smoothing_leaves_slow_video_and_lone_rows_as_they_are():
    times = np.arange(20) / 5
    joints = walker(times).joints
    np.testing.assert_allclose(smooth(times, joints, 6, SIZE), joints, atol=0.5)
    np.testing.assert_allclose(smooth(times[:1], joints[:1], 6, SIZE), joints[:1], atol=1e-3)


def test_blocks_leave_no_seam():
    times = uneven_times(BLOCK + 200)
    person = with_noise(walker(times), 2, 0.05)
    rows = Analysis(recording_of(times, person), settings=Settings(mend_flips=False)).between()
    np.testing.assert_allclose(rows.poses.joints, smooth(times, person.joints, 6, SIZE), atol=1e-3)


def test_slow_motion_is_filtered_as_the_real_motion_would_be():
    times = np.arange(300) / 120
    person = with_noise(walker(times), 2)
    real = Analysis(recording_of(times, person))
    slowed = Analysis(recording_of(4 * times, person), settings=Settings(slow_motion=4))
    np.testing.assert_allclose(slowed.between().poses.joints, real.between().poses.joints)


def test_short_gaps_are_filled_on_true_times_and_marked():
    times = uneven_times(80)
    truth = walker(times, speed=300, stride_hz=0)
    person = replace(truth, joints=truth.joints.copy(), scores=truth.scores.copy())
    person.joints[[0, 10, 11, *range(20, 40)], 9] = np.nan
    person.scores[[50, 51, *range(58, 75), 79]] = 0
    recording = recording_of(times, person)
    rows = Analysis(recording, settings=Settings(max_gap_s=0.25, smooth=False)).between()

    assert rows.frames.tolist() == [*range(58), *range(75, 79)]
    assert rows.frames[rows.row_origins == Origin.FILLED].tolist() == [50, 51]
    assert rows.frames[rows.origins[:, 9] == Origin.FILLED].tolist() == [10, 11, 50, 51]
    assert rows.frames[rows.origins[:, 9] == Origin.MISSING].tolist() == [0, *range(20, 40)]
    seen = rows.poses.seen
    np.testing.assert_allclose(rows.poses.joints[seen], truth.joints[rows.frames][seen], atol=0.01)
    np.testing.assert_allclose(rows.poses.boxes, truth.boxes[rows.frames], atol=0.01)
    assert Origin.FILLED not in Analysis(recording).between().origins


@pytest.mark.parametrize("rate", [5, 15, 30, 60, 240])
@pytest.mark.parametrize("stride_hz", [0, 1, 1.6])
def test_the_flip_mender_leaves_clean_side_on_motion_alone(rate, stride_hz):
    times = uneven_times(600, rate)
    person = with_noise(walker(times, speed=200, stride_hz=stride_hz), 1.5, 0.05)
    assert not find_flips(times, person.joints, SIZE).any()


@pytest.mark.parametrize("turn_s", [0, 0.3])
def test_somebody_who_turns_round_is_not_flipped_back(turn_s):
    times = np.arange(300) / 30
    person = walker(times, 0, stride_hz=0)
    person.joints[:, 1::2, 0], person.joints[:, 2::2, 0] = 50, -50
    person.joints[..., 0] *= np.tanh((times - 5.01) / (turn_s + 1e-6))[:, None]
    assert not find_flips(times, person.joints, SIZE).any()


@pytest.mark.parametrize("rate", [30, 60])
def test_flips_in_a_walk_are_mended_and_marked(rate):
    times = uneven_times(40 * rate, rate)
    truth = with_noise(walker(times), 1.5, 0.03)
    flipped = with_flips(times, truth)
    settings = Settings(smooth=False)
    rows = Analysis(recording_of(times, flipped), settings=settings).between()

    def wrong(joints):
        return np.count_nonzero(np.linalg.norm(joints - truth.joints, axis=-1) > 40)

    assert wrong(flipped.joints) > 100
    assert wrong(rows.poses.joints) < 0.6 * wrong(flipped.joints)
    mended = rows.origins == Origin.MENDED
    assert np.array_equal(rows.poses.joints[mended], flipped.joints[:, MIRRORED_JOINTS][mended])


@pytest.mark.parametrize("motion", [walker, jumper, partial(jumper, hz=2, facing=False)])
@pytest.mark.parametrize("seed", range(5))
def test_mending_lone_flips_spoils_no_joint_even_where_limbs_rebound(motion, seed):
    times = np.arange(900) / 30
    truth = with_noise(motion(times), 1 + seed, 0.03, seed)
    assert not find_flips(times, truth.joints, SIZE).any()
    flipped = with_flips(times, truth, seed=seed).joints
    untouched = np.isclose(flipped, truth.joints, equal_nan=True).all(axis=(1, 2))
    found = find_flips(times, flipped, SIZE)
    assert found.any()
    assert not found[untouched].any()


def test_a_right_stretch_between_two_flips_is_not_taken_for_one():
    times = np.arange(150) / 30
    joints = jumper(times).joints
    rows = [*range(60, 70), *range(80, 91)]
    joints[rows, 13:] = joints[rows][:, MIRRORED_JOINTS[13:]]
    assert not np.delete(find_flips(times, joints, SIZE), rows, axis=0).any()


def test_the_mender_does_not_undo_a_users_swap(bench_of):
    times = np.arange(90) / 30
    person = walker(times)
    bench = bench_of(recording_of(times, person), mend_flips=True, smooth=False)
    bench.swap_sides(1, 37, 38)
    assert np.array_equal(bench.analysis.at(37).joints[0], person.joints[37, MIRRORED_JOINTS])


def walk_with_flipped_legs(times, rows):
    truth = walker(times)
    joints = truth.joints.copy()
    joints[rows, 11:] = joints[rows][:, MIRRORED_JOINTS[11:]]
    assert find_flips(times, joints, SIZE)[rows, 13:].all()
    return truth, replace(truth, joints=joints)


@pytest.mark.parametrize("mending", [False, True])
@pytest.mark.parametrize("ranges", [[(36, 39)], [(20, 70)], [(20, 37), (37, 70)]])
def test_a_swap_keeps_the_sides_that_the_user_saw_when_mending_is_switched(
    bench_of, mending, ranges
):
    times = np.arange(90) / 30
    _, flipped = walk_with_flipped_legs(times, slice(36, 40))
    bench = bench_of(recording_of(times, flipped), mend_flips=mending, smooth=False)
    expected = bench.analysis.between().poses.joints
    for first, last in ranges:
        bench.swap_sides(1, first, last, "legs")
        expected[first : last + 1, 11:] = expected[first : last + 1][:, MIRRORED_JOINTS[11:]]
    for switched in (mending, not mending):
        bench.configure(Settings(mend_flips=switched, smooth=False))
        assert np.array_equal(bench.analysis.between().poses.joints, expected)


def test_a_swap_holds_when_the_slow_motion_factor_lets_the_mender_see_the_flip(bench_of):
    times = np.arange(90) / 30
    truth, flipped = walk_with_flipped_legs(times, slice(36, 40))
    bench = bench_of(recording_of(8 * times, flipped), smooth=False)
    bench.swap_sides(1, 36, 39, "legs")
    bench.configure(Settings(smooth=False, slow_motion=8))
    assert np.array_equal(bench.analysis.between().poses.joints, truth.joints)


def test_the_mender_still_works_on_the_joints_that_a_swap_leaves_out(bench_of):
    times = np.arange(90) / 30
    truth, flipped = walk_with_flipped_legs(times, slice(36, 40))
    bench = bench_of(recording_of(times, flipped), mend_flips=False)
    bench.swap_sides(1, body_part="arms")
    bench.configure(Settings(smooth=False))
    assert np.array_equal(bench.analysis.between().poses.joints[:, 13:], truth.joints[:, 13:])


@pytest.mark.parametrize(
    "setting", [{"cutoff_hz": 0}, {"max_gap_s": 60}, {"slow_motion": np.nan}, {"slow_motion": -1}]
)
def test_settings_out_of_range_are_refused(setting):
    with pytest.raises(UserError, match="must be from"):
        Settings(**setting)
