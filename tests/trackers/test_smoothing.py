from dataclasses import replace

import numpy as np
import pytest

from tests.trackers.scenes import standing
from trackers import create_tracker

WRIST = 9
STILL = standing([300])


def smoothed(joints, rate):
    tracker = create_tracker(live=True)
    poses = (replace(STILL, joints=each[None].astype(np.float32)) for each in joints)
    return np.array([tracker.update(each, n / rate).joints[0] for n, each in enumerate(poses)])


def trembling(count, noise):
    return STILL.joints + np.random.default_rng(0).normal(0, noise, (count, 17, 2))


@pytest.mark.parametrize("rate", [5, 30, 120])
@pytest.mark.parametrize("noise", [0.3, 1, 3])
def test_a_standing_person_jitters_at_most_a_third_as_much(rate, noise):
    raw = trembling(200, noise)
    calm = smoothed(raw, rate)[30:]
    assert np.std(calm - STILL.joints) < noise / 3
    assert np.std(np.diff(calm, axis=0)) < np.std(np.diff(raw, axis=0)) / 3


@pytest.mark.parametrize("rate", [5, 30, 120])
def test_a_fast_wrist_lags_by_under_a_frame(rate):
    times = np.arange(0, 3, 1 / rate)
    wave = 50 * np.sin(2 * np.pi * 1.2 * np.maximum(times - 1, 0))
    raw = trembling(len(times), 1)
    raw[:, WRIST, 0] += wave
    behind = (raw - smoothed(raw, rate))[:, WRIST, 0]
    steps = np.diff(wave, prepend=0)
    assert 0 <= behind @ steps / (steps @ steps) < 1


def test_an_unseen_joint_stays_unseen_and_returns_where_it_is_measured():
    raw = trembling(12, 0.5)
    raw[5:9, WRIST] = np.nan
    raw[9:, WRIST] += 2
    result = smoothed(raw, 30)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(raw))
    np.testing.assert_allclose(result[9, WRIST], raw[9, WRIST], atol=1e-3)
