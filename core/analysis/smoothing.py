"""Smoothing with zero lag on true timestamps.

Each point is read off a parabola fitted to its neighbours in time, with Gaussian weights. That
leaves steady acceleration untouched, at a track's ends and beside gaps too, and needs no even
sampling. Where a point is so still that what remains is only jitter, a longer mean takes over.
"""

from collections.abc import Iterator

import numpy as np

from core.poses import Floats

_WIDTH_AT_1_HZ = 0.238
"""The Gaussian's deviation, in seconds, at which a fitted parabola halves the power at 1 Hz."""

_DEVIATIONS = 3.5

_STILL_WIDTH, _WIDEST_STILL_S = 5.0, 0.2
"""How many times wider the mean for a still point is, and its limit."""

_STILL_POWER = 1.5
"""A point is still if its motion has less than this many times the power of its jitter."""

_MOST_JITTER = 0.02
"""In body sizes. Anything larger is motion, however fast."""

_STIFFNESS = 1e-6
"""Keeps a fit through only one or two samples solvable."""

_CHUNK = 48


def reach_s(cutoff_hz: float) -> float:
    """How far away a sample can be and still affect the result."""
    width = _WIDTH_AT_1_HZ / cutoff_hz
    return _DEVIATIONS * (width + 2 * _still_width(width))


def smooth(times: Floats, points: Floats, cutoff_hz: float, body_size: float) -> Floats:
    """(N, P, 2) points without their jitter. Missing points stay missing."""
    width = _WIDTH_AT_1_HZ / cutoff_hz
    axes = np.ascontiguousarray(points.transpose(2, 0, 1), np.float32)
    seen = ~np.isnan(axes[0])
    fitted = _fit_parabolas(times, np.where(seen, axes, 0), seen, width)

    wide = [(near, weights) for _, near, _, weights in _neighbours(times, _still_width(width))]

    def sums(columns: Floats) -> Floats:
        return np.concatenate([weights @ columns[:, near] for near, weights in wide], axis=1)

    totals = sums(np.concatenate([fitted, seen[None]]))
    motion = (fitted - totals[:2] / np.maximum(totals[2], 1)) * seen
    roughness = np.minimum(_roughness(times, axes, width), (_MOST_JITTER * body_size) ** 2)
    moving, jitter = sums(np.stack([np.square(motion).sum(axis=0), roughness]))
    stillness = np.minimum(_STILL_POWER * jitter / (moving + 1e-12), 1)
    result = np.where(seen, fitted - stillness**2 * motion, np.nan)
    return np.stack(list(result), axis=-1)


def _still_width(width: float) -> float:
    return min(_STILL_WIDTH * width, _WIDEST_STILL_S)


def _fit_parabolas(times: Floats, axes: Floats, seen: np.ndarray, width: float) -> Floats:
    """(2, N, P) each parabola's value at its own time, and 0 where the point is missing."""
    values, counts = axes.astype(np.float64), seen.astype(np.float64)
    fitted = np.zeros_like(values)
    for rows, near, offsets, weights in _neighbours(times, width):
        kernels = np.empty((5, *weights.shape))
        kernels[0] = weights
        for power in range(1, 5):
            np.multiply(kernels[power - 1], offsets, out=kernels[power])
        s0, s1, s2, s3, s4 = kernels @ counts[near]
        bent2, bent4 = s2 + _STIFFNESS, s4 + _STIFFNESS
        c0, c1, c2 = bent2 * bent4 - s3 * s3, s2 * s3 - s1 * bent4, s1 * s3 - bent2 * s2
        t0, t1, t2 = kernels[:3, None] @ values[:, near]
        total = c0 * s0 + c1 * s1 + c2 * s2
        np.divide(c0 * t0 + c1 * t1 + c2 * t2, total, out=fitted[:, rows], where=seen[rows])
    return fitted.astype(np.float32)


def _roughness(times: Floats, axes: Floats, width: float) -> Floats:
    """(N, P) the power of the jitter, judged by how far points lie off their neighbours' line."""
    steps = np.maximum(np.diff(times), 1e-6).astype(np.float32)
    steps[steps > _DEVIATIONS * width] = np.nan  # So far apart, jitter and motion look alike.
    share = (steps[1:] / (steps[:-1] + steps[1:]))[:, None]
    power = np.zeros(axes.shape[1:], np.float32)
    power[1:-1] = np.square(axes[:, 1:-1] - share * axes[:, :-2] - (1 - share) * axes[:, 2:]).sum(0)
    return np.fmax(power / 1.5, 0)


def _neighbours(times: Floats, width: float) -> Iterator[tuple[slice, slice, Floats, Floats]]:
    """Runs of rows, the rows near them, and (rows, near) offsets in widths and their weights."""
    reach = _DEVIATIONS * width
    for start in range(0, len(times), _CHUNK):
        here = times[start : start + _CHUNK]
        near = slice(*times.searchsorted([here[0] - reach, here[-1] + reach]))
        offsets = (times[near] - here[:, None]) / width
        squares = np.square(offsets.astype(np.float32))
        weights = np.exp(-0.5 * np.minimum(squares, _DEVIATIONS**2)) * (squares < _DEVIATIONS**2)
        yield slice(start, start + _CHUNK), near, offsets, weights
