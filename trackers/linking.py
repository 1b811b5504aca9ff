"""The offline pass, which joins fragments of tracks using both past and future."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from core.poses import Floats, Ints
from core.recording import Recording
from trackers.camera import steadied
from trackers.fragments import cut, label_rows
from trackers.joins import Candidates, across_absences, across_gaps, dress

SURE_MARGIN = 2.0
"""A join is doubtful unless it beats the next best reading by these log-odds."""


@dataclass(frozen=True)
class Join:
    """A place where a track carries on across a gap or a crossing."""

    track_id: int
    """The ID after linking."""
    last_frame: int
    """Where the earlier fragment ends."""
    frame: int
    """Where the later fragment starts."""
    confidence: float
    """From 0 to 1."""


@dataclass(frozen=True, eq=False)
class Links:
    """What the offline pass made of a recording."""

    ids: Ints
    """(R,) the new ID of each row, from 1 up. No frame has an ID twice."""
    doubtful: tuple[Join, ...]
    """The joins that somebody should check, in order of frame."""


def link_tracks(recording: Recording) -> Links:
    """Identities for a whole recording, which is left as it is."""
    fragments = cut(recording)
    if not len(fragments):
        return Links(recording.poses.ids.copy(), ())
    wardrobes = dress(recording, fragments)
    candidates = across_gaps(steadied(recording), fragments, wardrobes)
    chosen = _choose(candidates, len(fragments))
    returns = across_absences(recording, fragments, wardrobes, _chains(chosen, len(fragments)))
    candidates += returns
    chosen += _choose(returns, len(fragments))
    chains = _chains(chosen, len(fragments))
    ids = label_rows(recording, fragments, chains)
    ends = fragments.rows[fragments.last[chosen.earlier]]
    starts = fragments.rows[fragments.first[chosen.later]]
    margins = _margins(candidates, chosen, chains)
    frames = recording.row_frames
    doubtful = [
        Join(int(ids[end]), int(frames[end]), int(frames[start]), float(1 / (1 + np.exp(-margin))))
        for end, start, margin in zip(ends, starts, margins, strict=True)
        if margin < SURE_MARGIN
    ]
    return Links(ids, tuple(sorted(doubtful, key=lambda join: join.frame)))


def _table(joins: Candidates, count: int) -> csr_array:
    return csr_array((joins.odds, (joins.earlier, joins.later)), shape=(count, count))


def _choose(candidates: Candidates, count: int) -> Candidates:
    """The joins with the greatest total odds that use no end and no start twice."""
    # Each end also has a start of its own, worth nothing, which stands for not carrying on.
    each = np.arange(count, dtype=np.int32)
    earlier = np.append(candidates.earlier, each).astype(np.int32)
    later = np.append(candidates.later, count + each).astype(np.int32)
    # Whole numbers, and none zero: the solver can loop on rounding errors, and zero is no edge.
    worth = 1 + np.rint(1000 * np.append(candidates.odds, np.zeros(count)))
    graph = csr_array((worth, (earlier, later)))
    followers = min_weight_full_bipartite_matching(graph, maximize=True)[1]
    taken = followers[candidates.earlier] == candidates.later
    return Candidates(candidates.earlier[taken], candidates.later[taken], candidates.odds[taken])


def _chains(joins: Candidates, count: int) -> Ints:
    return connected_components(_table(joins, count), directed=False)[1]


def _margins(candidates: Candidates, chosen: Candidates, chains: Ints) -> Floats:
    """What each chosen join gains over leaving it out or exchanging partners with another chain."""
    count = len(chains)
    rival = chains[candidates.earlier] != chains[candidates.later]
    if not rival.any():
        return chosen.odds
    # The joins that a rival would break, or else one past the last, which is worth nothing.
    leaving, entering = np.full((2, count), len(chosen.odds))
    leaving[chosen.earlier] = entering[chosen.later] = np.arange(len(chosen.odds))
    left, entered = leaving[candidates.earlier[rival]], entering[candidates.later[rival]]
    odds = np.append(chosen.odds, 0)
    freed = np.append(chosen.earlier, count)[entered], np.append(chosen.later, count)[left]
    loss = (
        odds[left] + odds[entered] - candidates.odds[rival] - _table(candidates, count + 1)[freed]
    )
    for broken in (left, entered):
        np.minimum.at(odds, broken, np.maximum(loss, 0))
    return odds[:-1]
