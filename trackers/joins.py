"""The odds that one fragment carries on as another, from the past of one and the other's future."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from core.poses import Floats, Ints
from core.recording import Recording
from trackers import motion
from trackers.fragments import Fragments, usual_step
from trackers.motion import COVARIANCE, PLACE, PLACE_VARIANCE, SPEED, SPEED_VARIANCE

LONGEST_GAP_S = 6.0
CONTEXT_S = 1.5
MOST_CANDIDATES = 256
"""How many later starts each end is tried against, which keeps the work linear in the length."""

JOIN_ODDS = 5.0
ACROSS_COST = 1.0
FOOT_COST = 0.4
SPEED_COST = 1.0
HEIGHT_COST = 0.3
GAP_COST = 0.65
LOG_GAP_COST = 0.3
LIVE_ODDS = 1.0
STAY_WEIGHT = 1.2

_ENDS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Candidates:
    """Possible joins from the end of ``earlier[i]`` to the start of ``later[i]``."""

    earlier: Ints
    later: Ints
    odds: Floats
    """Log-odds against the two being different people."""

    @classmethod
    def likely(cls, parts: list[tuple[Ints, Ints, Floats]]) -> "Candidates":
        """Those of the parts whose odds are better than even."""
        earlier, later, odds = (np.concatenate(column) for column in zip(*parts, strict=True))
        return cls(earlier[odds > 0], later[odds > 0], odds[odds > 0])


def across_gaps(recording: Recording, fragments: Fragments) -> Candidates:
    """Joins over short gaps."""
    ends, starts = fragments.rows[fragments.last], fragments.rows[fragments.first]
    times, ids = recording.row_times, recording.poses.ids
    past, past_heights = _run_up(recording, fragments.rows, fragments.last, 1)
    future, future_heights = _run_up(recording, fragments.rows, fragments.first, -1)
    # Where people stay long, as on a stage, a new track is seldom a new person.
    stay_s = len(ids) * usual_step(recording) / len(np.unique(ids))
    prior = JOIN_ODDS + STAY_WEIGHT * np.log(np.clip(stay_s, 2, 50) / 10)
    parts = []
    for earlier, later in _pairs(times[ends], times[starts], LONGEST_GAP_S):
        gap_s = times[starts[later]] - times[ends[earlier]]
        same_track = ids[ends[earlier]] == ids[starts[later]]
        odds = (
            prior
            + LIVE_ODDS * (same_track & (later == earlier + 1))
            - _motion_cost(past[earlier], future[later], gap_s)
            - HEIGHT_COST * np.log1p(((past_heights[earlier] - future_heights[later]) / 0.05) ** 2)
            - GAP_COST * gap_s
            - LOG_GAP_COST * np.log1p(gap_s / 0.1)
        )
        parts.append((earlier[odds > 0], later[odds > 0], odds[odds > 0]))
    return Candidates.likely(parts)


def _pairs(ends_s: Floats, starts_s: Floats, longest_s: float) -> Iterator[tuple[Ints, Ints]]:
    """Each end with the starts that soon follow it, a batch at a time."""
    order = np.argsort(starts_s, kind="stable")
    low, high = np.searchsorted(starts_s[order], [ends_s, ends_s + longest_s], side="right")
    for first in range(0, len(ends_s), _ENDS_AT_ONCE):
        batch = slice(first, first + _ENDS_AT_ONCE)
        ends, nth = np.nonzero(np.arange(MOST_CANDIDATES) < (high - low)[batch, None])
        yield first + ends, order[low[first + ends] + nth]


def _run_up(recording: Recording, rows: Ints, tips: Ints, direction: int) -> tuple[Floats, Floats]:
    """The motion state and mean log height at each tip, from the stretch of track that leads to it.

    With a ``direction`` of -1 the filter runs from the future to the past.
    """
    poses, times = recording.poses, recording.row_times[rows]
    boxes, scores, step_s = poses.boxes[rows], poses.scores[rows], usual_step(recording)
    tracks = np.cumsum(np.diff(poses.ids[rows], prepend=0) != 0)
    clock = times + tracks * (np.ptp(times) + 2 * CONTEXT_S)
    at = np.searchsorted(clock, clock[tips] - direction * CONTEXT_S) - (direction < 0)
    heights = np.cumsum(np.append(0, np.log(np.maximum(boxes[:, 3] - boxes[:, 1], 1))))
    low, high = np.minimum(at, tips), np.maximum(at, tips) + 1
    states = motion.start(boxes[at], scores[at])
    while len(going := np.flatnonzero(at != tips)):
        here = at[going] + direction
        predicted = motion.predict(states[going], np.abs(times[here] - times[at[going]])[:, None])
        states[going] = motion.correct(predicted, boxes[here], scores[here], step_s)
        at[going] = here
    return states, (heights[high] - heights[low]) / (high - low)


def _motion_cost(past: Floats, future: Floats, gap_s: Floats) -> Floats:
    """How badly the two filters disagree when both are carried to the middle of the gap."""
    size = np.sqrt(motion.sizes(past) * motion.sizes(future))
    past, future = (motion.predict(states, gap_s[:, None] / 2) for states in (past, future))
    variance = past[:, PLACE_VARIANCE] + future[:, PLACE_VARIANCE]
    error = (past[:, PLACE] - future[:, PLACE]) / size
    # The future's filter ran backwards, so its speeds and covariances have the opposite sign.
    covariance = past[:, COVARIANCE] - future[:, COVARIANCE]
    speed_error = (past[:, SPEED] + future[:, SPEED]) / size - covariance / variance * error
    speed_variance = past[:, SPEED_VARIANCE] + future[:, SPEED_VARIANCE] - covariance**2 / variance
    place = np.log1p(error**2 / (2 * variance))
    speed = np.log1p(speed_error[:, 0] ** 2 / (2 * speed_variance[:, 0]))
    return ACROSS_COST * place[:, 0] + FOOT_COST * place[:, 2] + SPEED_COST * speed
