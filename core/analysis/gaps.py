"""Fills short gaps along straight lines in time."""

import numpy as np

from core.poses import Floats, Ints

_ROUNDING_S = 1e-3


def frames_to_fill(present: Ints, times: Floats, max_gap_s: float) -> Ints:
    """The indices into ``times`` from ``present``, and those inside its short gaps."""
    marks = np.full((len(times), 1, 1), np.nan)
    marks[present] = 0
    return np.flatnonzero(~np.isnan(fill_gaps(times, marks, max_gap_s)))


def fill_gaps(times: Floats, points: Floats, max_gap_s: float) -> Floats:
    """(N, P, D) points, filled wherever two sightings are at most ``max_gap_s`` apart.

    Nothing is invented before a point's first sighting or after its last.
    """
    count = len(times)
    missing = np.isnan(points[..., 0])
    index = np.arange(count)[:, None]
    before = np.maximum.accumulate(np.where(missing, -1, index))
    after = np.minimum.accumulate(np.where(missing, count, index)[::-1])[::-1]
    row, point = np.nonzero(missing & (before >= 0) & (after < count))
    start, end = before[row, point], after[row, point]
    lengths = times[end] - times[start]
    short = lengths <= max_gap_s + _ROUNDING_S
    row, point, start, end = row[short], point[short], start[short], end[short]
    share = ((times[row] - times[start]) / np.maximum(lengths[short], 1e-9))[:, None]
    filled = points.copy()
    filled[row, point] = (1 - share) * points[start, point] + share * points[end, point]
    return filled
