"""The odds that one fragment carries on as another, from the past of one and the other's future."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import starmap

import numpy as np

from core.poses import Floats, Ints
from core.recording import Recording
from trackers import appearance, motion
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
LIKENESS_WEIGHT = 1.0

_ENDS_AT_ONCE = 128
_LOOKS_A_FRAGMENT = 24


@dataclass(frozen=True, eq=False)
class Candidates:
    """Possible joins from the end of ``earlier[i]`` to the start of ``later[i]``."""

    earlier: Ints
    later: Ints
    odds: Floats
    """Log-odds against the two being different people."""

    @classmethod
    def likely(cls, parts: Iterable[tuple[Ints, Ints, Floats]]) -> Candidates:
        """Those of the parts whose odds are better than even."""
        kept = ([column[part[2] > 0] for column in part] for part in parts)
        return cls(*map(np.concatenate, zip(*kept, strict=True)))

    def __add__(self, other: Candidates) -> Candidates:
        return self.likely([(each.earlier, each.later, each.odds) for each in (self, other)])


def dress(recording: Recording, fragments: Fragments) -> Floats:
    """The wardrobe of each fragment."""
    poses, lengths = recording.poses, fragments.last - fragments.first + 1
    shares = np.linspace(0, 1, _LOOKS_A_FRAGMENT, endpoint=False) + 0.5 / _LOOKS_A_FRAGMENT
    samples = fragments.rows[fragments.first + (shares[:, None] * lengths).astype(int)]
    weights = (lengths * usual_step(recording) / _LOOKS_A_FRAGMENT).astype(np.float32)
    each = (
        appearance.wardrobes(poses.looks[rows], poses.scores[rows] * weights) for rows in samples
    )
    return reduce(np.add, each)


def across_gaps(recording: Recording, fragments: Fragments, wardrobes: Floats) -> Candidates:
    """Joins over short gaps."""
    ends, starts = fragments.rows[fragments.last], fragments.rows[fragments.first]
    times, ids = recording.row_times, recording.poses.ids
    past, past_heights = _run_up(recording, fragments.rows, fragments.last, 1)
    future, future_heights = _run_up(recording, fragments.rows, fragments.first, -1)
    # Where people stay long, as on a stage, a new track is seldom a new person.
    stay_s = len(ids) * usual_step(recording) / len(np.unique(ids))
    prior = JOIN_ODDS + STAY_WEIGHT * np.log(np.clip(stay_s, 2, 50) / 10)

    def judge(earlier: Ints, later: Ints) -> tuple[Ints, Ints, Floats]:
        gap_s = times[starts[later]] - times[ends[earlier]]
        same_track = ids[ends[earlier]] == ids[starts[later]]
        odds = (
            prior
            + LIVE_ODDS * (same_track & (later == earlier + 1))
            + LIKENESS_WEIGHT * appearance.likeness(wardrobes[earlier], wardrobes[later])
            - _motion_cost(past[earlier], future[later], gap_s)
            - HEIGHT_COST * np.log1p(((past_heights[earlier] - future_heights[later]) / 0.05) ** 2)
            - GAP_COST * gap_s
            - LOG_GAP_COST * np.log1p(gap_s / 0.1)
        )
        return earlier, later, odds

    return Candidates.likely(starmap(judge, _pairs(times[ends], times[starts], LONGEST_GAP_S)))


def across_absences(
    recording: Recording, fragments: Fragments, wardrobes: Floats, chains: Ints
) -> Candidates:
    """Joins from the end of one chain of fragments to the start of another that looks the same."""
    ends, starts = fragments.rows[fragments.last], fragments.rows[fragments.first]
    times, poses = recording.row_times, recording.poses
    order = np.argsort(starts)
    heads = order[np.unique(chains[order], return_index=True)[1]]
    tails = order[::-1][np.unique(chains[order[::-1]], return_index=True)[1]]
    ends, starts = ends[tails], starts[heads]
    outfits = np.zeros((len(heads), *appearance.WARDROBE_SHAPE))
    np.add.at(outfits, chains, wardrobes)
    recently = [times[starts] - appearance.LONGEST_AWAY_S, times[starts]]
    missing = np.diff(np.searchsorted(np.sort(times[ends]), recently), axis=0)[0]
    parts = []
    for earlier, later in _pairs(times[ends], times[starts], appearance.LONGEST_AWAY_S):
        end, start = ends[earlier], starts[later]
        odds = appearance.return_odds(
            outfits[earlier], outfits[later], poses.boxes[end], poses.boxes[start], missing[later]
        )
        parts.append((tails[earlier], heads[later], odds))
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
