"""Smoothing with zero lag on true timestamps.

Each point is read off a parabola fitted to its neighbours in time, with Gaussian weights. That
leaves steady acceleration untouched, at a track's ends and beside gaps too, and needs no even
sampling. Where a point is so still that what remains is only jitter, a longer fit takes over.
"""

from collections.abc import Iterator

import numpy as np

from core.poses import Floats

_WIDTH_AT_1_HZ = 0.238
"""The Gaussian's deviation, in seconds, at which a fitted parabola halves the power at 1 Hz."""

_DEVIATIONS = 3.5
_STILL_WIDTH = 5.0
"""How many times wider the fit for a still point is."""

_STILL_POWER = 1.5
"""A point is still if its motion has less than this many times the power of its jitter."""

_MOST_JITTER = 0.02
"""In body sizes. Anything larger is motion, however fast."""

_STIFFNESS = 1e-6
"""Keeps a fit through only one or two samples solvable."""

_CHUNK = 64


def reach_s(cutoff_hz: float) -> float:
    """How far away a sample can be and still affect the result."""
    return 2 * _DEVIATIONS * _STILL_WIDTH * _WIDTH_AT_1_HZ / cutoff_hz


def smooth(times: Floats, points: Floats, cutoff_hz: float, body_size: float) -> Floats:
    """(N, P, 2) points without their jitter. Missing points stay missing."""
    width = _WIDTH_AT_1_HZ / cutoff_hz
    seen = ~np.isnan(points[..., 0])
    values = np.where(seen, points.transpose(2, 0, 1), 0).astype(np.float64, order="C")
    weights = seen.astype(np.float64)
    quick, slow = np.zeros_like(values), np.zeros_like(values)
    for rows, near, kernels in _kernels(times, width, 5):
        s0, s1, s2, s3, s4 = kernels @ weights[near]
        bent2, bent4 = s2 + _STIFFNESS, s4 + _STIFFNESS
        c0, c1, c2 = bent2 * bent4 - s3 * s3, s2 * s3 - s1 * bent4, s1 * s3 - bent2 * s2
        t0, t1, t2 = kernels[:3, None] @ values[:, near]
        total = c0 * s0 + c1 * s1 + c2 * s2
        np.divide(c0 * t0 + c1 * t1 + c2 * t2, total, out=quick[:, rows], where=seen[rows])

    wide = list(_kernels(times, _STILL_WIDTH * width, 3))
    for rows, near, kernels in wide:
        s0, s1, s2 = kernels @ weights[near]
        s2 += _STIFFNESS
        t0, t1 = kernels[:2, None] @ values[:, near]
        np.divide(s2 * t0 - s1 * t1, s0 * s2 - s1 * s1, out=slow[:, rows], where=seen[rows])

    motion = quick - slow
    roughness = np.minimum(_roughness(times, points, width), (_MOST_JITTER * body_size) ** 2)
    powers = np.stack([np.square(motion).sum(axis=0), roughness])
    for rows, near, kernels in wide:
        moving, jitter = kernels[0] @ powers[:, near]
        stillness = np.minimum(_STILL_POWER * jitter / (moving + 1e-12), 1)
        quick[:, rows] -= stillness**2 * motion[:, rows]
    return np.where(seen, quick, np.nan).transpose(1, 2, 0).astype(np.float32, order="C")


def _roughness(times: Floats, points: Floats, width: float) -> Floats:
    """(N, P) the power of the jitter, judged by how far points lie off their neighbours' line."""
    steps = np.maximum(np.diff(times), 1e-6).astype(np.float32)
    steps[steps > _DEVIATIONS * width] = np.nan  # So far apart, jitter and motion look alike.
    share = (steps[1:] / (steps[:-1] + steps[1:]))[:, None]
    power = np.zeros(points.shape[:2], np.float32)
    for axis in (points[..., 0], points[..., 1]):
        power[1:-1] += np.square(axis[1:-1] - share * axis[:-2] - (1 - share) * axis[2:])
    return np.where(np.isnan(power), 0, power / 1.5)


def _kernels(times: Floats, width: float, count: int) -> Iterator[tuple[slice, slice, Floats]]:
    """Runs of rows, the rows near them, and (count, rows, near) weights times powers of offset."""
    reach = _DEVIATIONS * width
    for start in range(0, len(times), _CHUNK):
        here = times[start : start + _CHUNK]
        near = slice(*times.searchsorted([here[0] - reach, here[-1] + reach]))
        offsets = (times[near] - here[:, None]) / width
        kernels = np.zeros((count, *offsets.shape))
        np.exp(-0.5 * offsets**2, out=kernels[0], where=abs(offsets) < _DEVIATIONS)
        for power in range(1, count):
            np.multiply(kernels[power - 1], offsets, out=kernels[power])
        yield slice(start, start + _CHUNK), near, kernels
