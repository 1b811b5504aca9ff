"""Finds the moments at which a model exchanged left and right.

Exchanging a pair of joints negates the vector between them and leaves their middle alone. So for
each group of pairs this chooses a sign for each frame: those that bend the vectors' paths least,
at a price for each change of sign and for each second spent against the model's word. Legs that
pass each other keep a smooth path, and somebody who turns round stays turned, so neither pays.

The smoothest choice is not always the true one: limbs that rebound look smoother if they pass, and
a right stretch between two wrong ones looks like a flip. So each stretch that the search proposes
is then put to the tests of ``_Proposal``, and where there is doubt the model's word stands.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.poses import Floats, Ints

GROUPS = ((1, 3), (5,), (7, 9), (11,), (13, 15))
"""The left joints of the pairs that flip together. Each one's right joint is the next."""

REACH_S = 2.0
"""How much is looked at on each side of a frame."""

_LEAST_NOISE = 0.015
"""The bend that is always put down to jitter, in body sizes."""

_NOISE_PER_MEDIAN = 2.0
_ACCELERATION = 20.0
"""That of a brisk limb, in body sizes a second squared."""

_CHANGE_PRICE = 1.5
_PRICE_PER_S = 4.0

_LONGEST_S, _LONGEST_STEP_S = 0.6, 0.15
"""The longest stretch that is mended, and the longest step into or out of it."""

_MOST_SHARE = 1 / 3
"""Of the frames within ``_LONGEST_S`` of a stretch, how many may be negated."""

_LEAST_LEAP, _LEAP_PER_STEP = 0.05, 2.0
"""A leap is at least this many body sizes, and this many times the steps beside it."""

_LEAP_PER_BEND, _FLANK_S = 2.5, 0.3
"""How far a leap must exceed the mended path's bends, and for how long on each side."""

_FACING_WIDTH = 0.1
"""Shoulders this far apart, in body sizes, say on which side each limb belongs."""


def find_flips(times: Floats, joints: Floats, body_size: float) -> NDArray[np.bool_]:
    """(N, 17): which joints of one person's rows belong on the other side."""
    flipped = np.zeros(joints.shape[:2], bool)
    points = (joints[..., 0] + 1j * joints[..., 1]).T / body_size
    shoulders = points[5] - points[6]
    for lefts in map(np.array, GROUPS):
        apart = points[lefts] - points[lefts + 1]
        rows = np.flatnonzero(~np.isnan(apart).all(axis=0))
        if len(rows) > 2:
            steps = np.maximum(np.diff(times[rows]), 1e-6)
            costs = _bend_costs(steps, apart[:, rows])
            if (suspect := _suspect(times[rows], costs)).any():
                signs = np.ones(len(rows), np.float32)
                signs[_cheapest_signs(steps, costs, suspect)] = -1
                proposal = _Proposal(times[rows], signs, signs * apart[:, rows], shoulders[rows])
                for stretch in proposal.convincing():
                    flipped[np.ix_(rows[stretch], [*lefts, *lefts + 1])] = True
    return flipped


@dataclass(frozen=True, eq=False)
class _Proposal:
    """A sign for each frame of one group of pairs."""

    times: Floats
    signs: Floats
    mended: np.ndarray
    """(pairs, N) from right to left under those signs, as complex numbers in body sizes."""
    shoulders: np.ndarray
    """(N,) the same for the shoulders, as the model gave them."""

    def convincing(self) -> list[slice]:
        """The negated stretches that can hardly be anything but flips."""
        edges = np.flatnonzero(np.diff(self.signs, prepend=1, append=1)).tolist()
        stretches = map(slice, edges[::2], edges[1::2], strict=True)
        return [
            each
            for each in stretches
            if self._is_brief(each) and self._stands_out(each) and not self._would_cross(each)
        ]

    def _is_brief(self, stretch: slice) -> bool:
        """Whether it is short, seen to begin and end, and outvoted by the frames around it."""
        if stretch.start == 0 or stretch.stop == len(self.times):
            return False
        before, first, last, after = self.times[
            [stretch.start - 1, stretch.start, stretch.stop - 1, stretch.stop]
        ]
        return bool(
            last - first <= _LONGEST_S
            and max(first - before, after - last) <= _LONGEST_STEP_S
            and np.mean(self.signs[self._around(stretch, _LONGEST_S)] < 0) <= _MOST_SHARE
        )

    def _stands_out(self, stretch: slice) -> bool:
        """Whether mending removes leaps that dwarf every jolt that it leaves nearby.

        One leap shows that there is a flip, but not on which side of it. So each end needs one.
        """
        lesser, leap = sorted(map(self._leap, (stretch.start, stretch.stop)))
        near = self._around(stretch, _FLANK_S)
        steps = np.diff(self.times[near])
        speeds = np.diff(self.mended[:, near]) / np.maximum(steps, 1e-6)
        bends = _largest(np.diff(speeds) * np.minimum(steps[1:], steps[:-1]))
        return lesser > 0 and leap > _LEAP_PER_BEND * bends

    def _leap(self, row: int) -> float:
        """How far the model's joints moved into a row, or 0 if they could have got there."""
        leap = _largest(self.mended[:, row] + self.mended[:, row - 1])
        step = _largest(np.diff(self.mended[:, max(row - 2, 0) : row + 2]))
        return leap if leap > max(_LEAST_LEAP, _LEAP_PER_STEP * step) else 0.0

    def _would_cross(self, stretch: slice) -> bool:
        """Whether mending would take limbs away from the sides that their shoulders are on."""
        usual = self.shoulders[self._around(stretch, _LONGEST_S)]
        usual = usual[~np.isnan(usual)]
        across = complex(np.median(usual.real), np.median(usual.imag)) if len(usual) else 0j
        agreement = np.nansum((self.mended[:, stretch] * across.conjugate()).real)
        return bool(abs(across) > _FACING_WIDTH and agreement < 0)

    def _around(self, stretch: slice, seconds: float) -> slice:
        ends = self.times[stretch.start] - seconds, self.times[stretch.stop - 1] + seconds
        return slice(*self.times.searchsorted(ends))


def _largest(vectors: np.ndarray) -> float:
    return float(np.fmax.reduce(abs(vectors), axis=None, initial=0))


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
