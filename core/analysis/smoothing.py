"""Smoothing with zero lag on true timestamps."""

import numpy as np

from core.poses import Floats

_WIDTH_AT_1_HZ = 0.2337
"""The Gaussian's deviation, in seconds, at which a fitted parabola halves the power at 1 Hz."""

_DEVIATIONS = 3.5
_CHUNK = 64


def reach_s(cutoff_hz: float) -> float:
    """How far away a sample can be and still affect the result."""
    return _DEVIATIONS * _WIDTH_AT_1_HZ / cutoff_hz


def smooth(times: Floats, points: Floats, cutoff_hz: float) -> Floats:
    """(N, P, 2) points without their jitter. Missing points stay missing."""
    width = _WIDTH_AT_1_HZ / cutoff_hz
    seen = ~np.isnan(points[..., 0])
    values = np.nan_to_num(points.transpose(2, 0, 1)).astype(np.float64)
    result = np.empty_like(values)
    for start in range(0, len(times), _CHUNK):
        rows = slice(start, start + _CHUNK)
        here = times[rows]
        near = slice(
            *times.searchsorted([here[0] - reach_s(cutoff_hz), here[-1] + reach_s(cutoff_hz)])
        )
        offsets = (times[near] - here[:, None]) / width
        weights = np.exp(-(offsets**2) / 2) * (abs(offsets) < _DEVIATIONS)
        kernels = np.stack([weights * offsets**power for power in range(5)])
        s0, s1, s2, s3, s4 = kernels @ seen[near]
        s2r, s4r = s2 + 1e-6, s4 + 1e-6
        c0, c1, c2 = s2r * s4r - s3 * s3, s2 * s3 - s1 * s4r, s1 * s3 - s2r * s2
        t0, t1, t2 = kernels[:3, None] @ values[:, near]
        result[:, rows] = (c0 * t0 + c1 * t1 + c2 * t2) / np.where(
            seen[rows], c0 * s0 + c1 * s1 + c2 * s2, np.nan
        )
    return result.transpose(1, 2, 0).astype(np.float32)
