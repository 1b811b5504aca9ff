"""Finds the moments at which a model exchanged left and right.

Exchanging a pair of joints negates the vector between them and leaves their middle alone. So for
each group of pairs this chooses a sign for each frame: those that bend the vectors' paths least,
at a price for each change of sign and for each second spent against the model's word. Legs that
pass each other keep a smooth path, and somebody who turns round stays turned, so neither pays.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from core.poses import Floats, Ints

GROUPS = ((1, 3), (5,), (7, 9), (11,), (13, 15))
"""The left joints of the pairs that flip together. Each one's right joint is the next."""

REACH_S = 2.0
"""How much is looked at on each side of a frame. Longer flips are left to the user."""

_LEAST_NOISE = 0.015
"""The bend that is always put down to jitter, in body sizes."""

_NOISE_PER_MEDIAN = 2.0
_ACCELERATION = 20.0
"""That of a brisk limb, in body sizes a second squared."""

_CHANGE_PRICE = 1.5
_PRICE_PER_S = 4.0


def find_flips(times: Floats, joints: Floats, body_size: float) -> NDArray[np.bool_]:
    """(N, 17): which joints of one person's rows belong on the other side."""
    flipped = np.zeros(joints.shape[:2], bool)
    points = (joints[..., 0] + 1j * joints[..., 1]).T / body_size
    for lefts in map(np.array, GROUPS):
        apart = points[lefts] - points[lefts + 1]
        rows = np.flatnonzero(~np.isnan(apart).all(axis=0))
        if len(rows) > 2:
            steps = np.maximum(np.diff(times[rows]), 1e-6)
            costs = _bend_costs(steps, apart[:, rows])
            if (suspect := _suspect(times[rows], costs)).any():
                wrong = rows[_cheapest_signs(steps, costs, suspect)]
                flipped[np.ix_(wrong, [*lefts, *lefts + 1])] = True
    return flipped


def _bend_costs(steps: Floats, apart: np.ndarray) -> Floats:
    """(4, N - 2): each inner frame's cost if the sign changes nowhere, after, before, or both."""
    before, after = steps[:-1], steps[1:]
    share = (after / (before + after)).astype(np.float32)
    past, future = share * apart[:, :-2], (1 - share) * apart[:, 2:]
    expected = np.stack([past + future, past - future, future - past, -past - future])
    bends = abs(apart[:, 1:-1] - expected)
    known = ~np.isnan(bends[0])
    usual = np.median(bends[0][known]) if known.any() else 0
    spread = max(_LEAST_NOISE, _NOISE_PER_MEDIAN * usual) + _ACCELERATION * before * after / 2
    return np.log1p(np.square(np.where(known, bends, 0) / spread.astype(np.float32))).sum(axis=1)


def _suspect(times: Floats, costs: Floats) -> NDArray[np.bool_]:
    """The frames near a step at which a change of sign could earn its price."""
    kept, after, before, both = costs
    gains = np.append(np.maximum(kept - before, after - both), 0)
    gains[1:] += np.maximum(kept - after, before - both)
    edges = times[1:][gains > _CHANGE_PRICE]
    return edges.searchsorted(times + REACH_S / 2) > edges.searchsorted(times - REACH_S / 2)


def _cheapest_signs(steps: Floats, costs: Floats, suspect: NDArray[np.bool_]) -> Ints:
    """The frames to negate, by Viterbi's search over the suspect ones.

    A state is whether each of the last two frames is kept (k) or negated (n).
    """
    rents = _PRICE_PER_S * np.minimum(steps, 3 * np.median(steps))
    rents = np.where(suspect, np.append(rents[0], rents), np.inf)
    searched = np.flatnonzero(suspect[:-2] | suspect[1:-1] | suspect[2:])
    costs = costs + np.array([0, _CHANGE_PRICE, 0, _CHANGE_PRICE])[:, None]
    first, second = rents[:2].tolist()
    kk, kn, nk, nn = 0.0, _CHANGE_PRICE + second, _CHANGE_PRICE + first, first + second
    choices = []
    for kept, after, before, both, rent in np.vstack([costs, rents[2:]]).T[searched].tolist():
        a, b, c, d = kk + kept, kk + after, kn + both, kn + before
        e, f, g, h = nk + before, nk + both, nn + after, nn + kept
        choices.append((e < a, f < b, g < c, h < d))
        kk, kn = e if e < a else a, (f if f < b else b) + rent
        nk, nn = g if g < c else c, (h if h < d else d) + rent
    state = int(np.argmin([kk, kn, nk, nn]))
    negated = [state & 1]
    for was_negated in reversed(choices):
        state = 2 * was_negated[state] + (state >> 1)
        negated.append(state & 1)
    return np.append([0, 1], searched + 2)[np.array([state >> 1, *reversed(negated)], bool)]
