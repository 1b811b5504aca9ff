"""Scoring a model at every place in a level, with its parts where they do best.

Arrays whose first axis has length 2 hold the model and then its mirror image. A placement is a
row of three integers: that index, and the row and column of the root's top left corner.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from core.dpm.features import Level, mirror, mirror_channels
from core.dpm.geometry import PART_SIDE, REACH, ROOT_SHAPE
from core.dpm.model import LAST_ANCHOR, PartModel
from core.poses import Floats, Ints

_SHIFTS = np.arange(-REACH, REACH + 1, dtype=np.float32)
_CELLS_AT_ONCE = 4096
"""Few enough for the operands of a matrix product to stay in the processor's cache."""


class FilterBank:
    """Filters of one even width, applied together with their mirror images.

    A filter is the sum of a symmetric and an antisymmetric one, and its mirror image is their
    difference. Each of those needs only its left half, so the pair costs as much as one filter.
    """

    def __init__(self, filters: Floats) -> None:
        self._count, _, self._height, self._width = filters.shape
        left, right = (f[..., : self._width // 2] for f in (filters, mirror(filters)))
        halves = np.stack([left + right, left - right]) / 2
        self._matrices = halves.transpose(0, 3, 1, 4, 2).reshape(2, self._height * self._count, -1)

    def responses(self, features: Floats) -> Floats:
        """(2, filters, rows, columns) dot products, wherever a filter lies inside the map."""
        channels, rows, columns = features.shape
        half = self._width // 2
        plain, mirrored = (f.reshape(channels, -1) for f in (features, mirror_channels(features)))
        length = rows * columns - self._width + 1
        left = sliding_window_view(plain, length, axis=1).swapaxes(0, 1)[:half]
        right = sliding_window_view(mirrored, length, axis=1).swapaxes(0, 1)[: half - 1 : -1]

        # One product applies every row of every filter. Each row's share is added to the cell
        # that many rows up, which for the first few lies in spare rows above the map.
        spare = self._height - 1
        total = np.zeros((2, self._count, (spare + rows) * columns), np.float32)
        for start in range(0, length, _CELLS_AT_ONCE):
            cells = slice(start, start + _CELLS_AT_ONCE)
            for index, fold in enumerate((np.add, np.subtract)):
                folded = fold(left[..., cells], right[..., cells], order="C")
                shares = self._matrices[index] @ folded.reshape(half * channels, -1)
                for row, share in enumerate(shares.reshape(self._height, self._count, -1)):
                    first = start + (spare - row) * columns
                    total[index, :, first : first + share.shape[1]] += share

        symmetric, antisymmetric = total[..., spare * columns : rows * columns]
        symmetric += antisymmetric
        antisymmetric *= -2
        antisymmetric += symmetric
        return total.reshape(2, self._count, -1, columns)[:, :, spare:rows, : 1 - self._width]


def distance_transform(responses: Floats, costs: Floats) -> Floats:
    """The best response less the cost of reaching it, from every second cell.

    ``responses`` is (..., rows, columns) and includes a border of ``REACH`` cells. ``costs`` is
    (..., 2, 2 * REACH + 1), for each shift along rows and along columns. The two costs add, so
    each axis is maximised in turn.
    """
    for axis in range(2):
        span = responses.shape[-2] - 2 * REACH
        best = responses[..., :span:2, :] - costs[..., axis, 0, None, None]
        for shift in range(1, 2 * REACH + 1):
            moved = responses[..., shift : shift + span : 2, :]
            np.maximum(best, moved - costs[..., axis, shift, None, None], out=best)
        responses = np.ascontiguousarray(best.swapaxes(-1, -2))
    return responses


class Matcher:
    """A model and its mirror image, laid out for searching."""

    def __init__(self, model: PartModel) -> None:
        self.model = model
        self.root = FilterBank(model.root[None])
        self.parts = FilterBank(model.parts) if len(model.parts) else None
        self.anchors = np.stack([model.anchors, model.anchors * (1, -1) + LAST_ANCHOR * (0, 1)])
        self.costs = np.stack([model.springs @ np.stack([_SHIFTS, _SHIFTS**2])] * 2)
        self.costs[1, :, 1] = self.costs[0, :, 1, ::-1]


class Match:
    """A model's margin at every placement in one level."""

    def __init__(self, matcher: Matcher, level: Level) -> None:
        self.level = level
        self._matcher = matcher
        self._responses = self._responses_from_anchors()
        self.margins: Floats = matcher.root.responses(level.root)[:, 0] + matcher.model.bias
        """(2, rows, columns)."""
        self.margins += distance_transform(self._responses, matcher.costs).sum(axis=1)

    def part_corners(self, placements: Ints) -> Ints:
        """(N, P, 2) the row and column in ``level.parts`` where each part does best."""
        side, row, column = placements.T
        reach = len(_SHIFTS)
        windows = sliding_window_view(self._responses, (reach, reach), axis=(2, 3))
        costs = self._matcher.costs[:, :, 0, :, None] + self._matcher.costs[:, :, 1, None, :]
        gains = windows[side, :, 2 * row, 2 * column] - costs[side]
        best = gains.reshape(*gains.shape[:2], reach * reach).argmax(axis=-1)
        return self._resting_corners(placements) + np.stack(np.divmod(best, reach), -1) - REACH

    def features(self, placements: Ints, part_corners: Ints) -> Floats:
        """(N, D) what ``PartModel.weights`` multiplies. Mirror images are turned back."""
        root = _windows(self.level.root, ROOT_SHAPE, placements[:, 1:])
        parts = _windows(self.level.parts, (PART_SIDE, PART_SIDE), part_corners)
        shifts = (part_corners - self._resting_corners(placements)).astype(np.float32)
        mirrored = placements[:, 0] == 1
        root[mirrored], parts[mirrored] = mirror(root[mirrored]), mirror(parts[mirrored])
        shifts[mirrored, :, 1] *= -1
        stretch = -np.stack([shifts, shifts**2], axis=-1)
        pieces = (root, parts, stretch, np.ones((len(placements), 1), np.float32))
        return np.hstack([p.reshape(len(p), math.prod(p.shape[1:])) for p in pieces])

    def _resting_corners(self, placements: Ints) -> Ints:
        return 2 * placements[:, None, 1:] + self._matcher.anchors[placements[:, 0]]

    def _responses_from_anchors(self) -> Floats:
        """Each part's responses, moved so that all parts rest at the same cell."""
        anchors = self._matcher.anchors
        rows, columns = (2 * (count + REACH) - 1 for count in self.level.shape)
        moved = np.full((*anchors.shape[:2], rows, columns), -np.inf, np.float32)
        if self._matcher.parts:
            responses = self._matcher.parts.responses(self.level.parts)
            for index in np.ndindex(anchors.shape[:2]):
                top, left = (anchors[index] - REACH).tolist()
                source = responses[index][max(top, 0) : top + rows, max(left, 0) : left + columns]
                target = moved[index][max(-top, 0) :, max(-left, 0) :]
                target[: source.shape[0], : source.shape[1]] = source
        return moved


def _windows(features: Floats, shape: tuple[int, int], corners: Ints) -> Floats:
    views = np.moveaxis(sliding_window_view(features, shape, axis=(1, 2)), 0, 2)
    return views[corners[..., 0], corners[..., 1]]
