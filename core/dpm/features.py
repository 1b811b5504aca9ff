"""Histograms of oriented gradients, at every size of person that fits a picture.

A feature map is (CHANNELS, rows, columns). Its channels are nine unsigned orientations, six
harmonics that tell which side of an edge is the brighter, the gradient energy under each of four
normalisations, and a flag for cells outside the picture.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from core.dpm.geometry import PERSON_SHAPE, ROOT_SHAPE
from core.poses import Floats, Ints
from core.video.frame import Picture

Map = Callable[..., Iterator[Any]]
"""The built-in ``map``, or a thread pool's."""

CHANNELS = 20

PART_CELL = 4
"""The side of the smallest cell, in pixels."""

SMALLEST_PERSON = 2 * PART_CELL * PERSON_SHAPE[0]
"""The height in pixels of the person at the first level."""

ABOVE, BELOW, BESIDE = 2, 5, 3
"""Root cells added around the picture, so that people cut by its border are found."""

_PIXELS_AT_ONCE = 32_000
_ORIENTATIONS = 9
_CLIP = np.float32(0.2)
_NOISE_ENERGY = 50.0
_SQUARE_ROOTS = np.sqrt(255 * np.arange(256)).round().astype(np.uint8)
_ANGLES = np.outer([1, 3, 5], np.arange(_ORIENTATIONS) * np.pi / _ORIENTATIONS)
_HARMONICS = (np.concatenate([np.cos(_ANGLES), np.sin(_ANGLES)]) / 3).astype(np.float32)
_MIRRORED_ORDER = [0, *range(8, 0, -1), *range(9, 15), 16, 15, 18, 17, 19]
_COSINES = slice(9, 12)


@dataclass(frozen=True, eq=False)
class Level:
    """The features for one size of person."""

    cell: float
    """The side of a root cell, in pixels."""
    root: Floats
    parts: Floats
    """At twice the resolution of ``root``, with the same top left corner."""

    @property
    def shape(self) -> tuple[int, int]:
        """How many rows and columns the root filter can stand at."""
        return self.root.shape[1] - ROOT_SHAPE[0] + 1, self.root.shape[2] - ROOT_SHAPE[1] + 1

    def pixels(self, cells: Floats) -> Floats:
        """(..., 2) x and y in the picture, from rows and columns of ``root``."""
        return (cells[..., ::-1] - (BESIDE, ABOVE)) * self.cell

    def person_boxes(self, corners: Ints) -> Floats:
        """(N, 4) boxes of the people in root filters with these top left rows and columns."""
        first = corners + np.subtract(ROOT_SHAPE, PERSON_SHAPE) / 2
        return np.hstack([self.pixels(first), self.pixels(first + PERSON_SHAPE)])


def pyramid(picture: Picture, levels_per_octave: int, each: Map = map) -> list[Level]:
    """Levels from ``SMALLEST_PERSON`` up to a person a third taller than the picture."""
    room = min(picture.shape[0] * 4 / 3, picture.shape[1] * 3) / SMALLEST_PERSON
    count = int(np.floor(np.log2(room) * levels_per_octave)) + 1
    if count < 1:
        return []
    maps = _feature_maps(picture, levels_per_octave, count + levels_per_octave, each)
    return [
        Level(
            cell=2 * PART_CELL * 2 ** (index / levels_per_octave),
            root=maps[index + levels_per_octave][:, ABOVE:-BELOW, BESIDE:-BESIDE],
            parts=maps[index],
        )
        for index in range(count)
    ]


def mirror_channels(features: Floats) -> Floats:
    """What each cell of (..., CHANNELS, rows, columns) would hold if it were mirrored in place."""
    mirrored = np.take(features, _MIRRORED_ORDER, axis=-3)
    mirrored[..., _COSINES, :, :] *= -1
    return mirrored


def mirror(features: Floats) -> Floats:
    """The features, or the filters, of the mirror image."""
    return mirror_channels(features[..., ::-1])


def _feature_maps(picture: Picture, levels_per_octave: int, count: int, each: Map) -> list[Floats]:
    """Gradients are binned once an octave, and the levels between resample those bins."""
    pictures = [cv2.LUT(picture, _SQUARE_ROOTS)]
    while len(pictures) * levels_per_octave < count:
        pictures.append(cv2.resize(pictures[-1], None, None, 0.5, 0.5, cv2.INTER_AREA))
    octaves = list(each(_bin_gradients, pictures))

    def feature_map(index: int) -> Floats:
        octave, step = divmod(index, levels_per_octave)
        scale = 2 / PART_CELL * 2 ** (-step / levels_per_octave)
        cells = [cv2.resize(plane, None, None, scale, scale) for plane in octaves[octave]]
        return _normalise(np.array(cells))

    return list(each(feature_map, range(count)))


def _bin_gradients(picture: Picture) -> Floats:
    """(18, height / 2, width / 2) gradient strength by direction, spread over about a cell."""
    height, width = picture.shape[:2]
    rows, columns = (height + 1) // 2, (width + 1) // 2
    bins = np.zeros((2 * _ORIENTATIONS + 2, rows, columns), np.float32)
    band = min(2 * (_PIXELS_AT_ONCE // (2 * width) + 1), height)
    places = (np.arange(band) // 2 * columns)[:, None] + np.arange(width) // 2
    for top in range(0, height, band):
        above = min(top, 1)
        x, y = _strongest_gradient(picture[top - above : top + band + 1])
        strength, angle = cv2.cartToPolar(x[above : above + band], y[above : above + band])
        angle *= np.float32(_ORIENTATIONS / np.pi)
        lower = np.floor(angle)
        upper_share = strength * (angle - lower)
        index = (lower.astype(np.intp) * (rows * columns) + places[: len(lower)]).ravel()
        first = top // 2 * columns
        np.add.at(bins.ravel()[first:], index, (strength - upper_share).ravel())
        np.add.at(bins[1:].ravel()[first:], index, upper_share.ravel())
    bins[:2] += bins[-2:]
    for plane in bins[:-2]:
        cv2.GaussianBlur(plane, (3, 3), 0.95, plane)
    return bins[:-2]


def _strongest_gradient(picture: Picture) -> tuple[Floats, Floats]:
    """The x and y gradient of whichever colour changes most at each pixel.

    Squares of whole numbers are exact. ``cv2.magnitude`` would break ties differently each run.
    """
    gradients = (
        [cv2.Sobel(colour, cv2.CV_32F, x, 1 - x, ksize=1) for x in (1, 0)]
        for colour in cv2.split(picture)
    )
    best_x, best_y = next(gradients)
    best = np.square(best_x) + np.square(best_y)
    for x, y in gradients:
        strength = np.square(x) + np.square(y)
        stronger = (strength > best).view(np.uint8)
        for new, old in ((x, best_x), (y, best_y), (strength, best)):
            cv2.copyTo(new, stronger, old)
    return np.asarray(best_x, np.float32), np.asarray(best_y, np.float32)


def _normalise(cells: Floats) -> Floats:
    """A padded feature map. Each cell is scaled by the four 2 x 2 blocks that it belongs to."""
    _, rows, columns = cells.shape
    unsigned = cells[:_ORIENTATIONS] + cells[_ORIENTATIONS:]
    energy = cv2.copyMakeBorder(np.square(unsigned).sum(0), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    blocks = energy[1:] + energy[:-1]
    scales = 1 / np.sqrt(blocks[:, 1:] + blocks[:, :-1] + _NOISE_ENERGY)

    inside = np.zeros((CHANNELS, rows, columns), np.float32)
    limit = np.full((rows, columns), _CLIP)
    for block, (row, column) in enumerate(np.ndindex(2, 2)):
        clipped = unsigned * scales[row : row + rows, column : column + columns].copy()
        np.minimum(clipped, limit, out=clipped)
        inside[:_ORIENTATIONS] += clipped
        inside[15 + block] = clipped.sum(0) / 2
    signed = cells[:_ORIENTATIONS] - cells[_ORIENTATIONS:]
    signed *= inside[:_ORIENTATIONS]
    signed /= unsigned + 1e-6
    inside[9:15] = (_HARMONICS @ signed.reshape(_ORIENTATIONS, -1)).reshape(-1, rows, columns)

    padded = np.zeros((CHANNELS, rows + 2 * (ABOVE + BELOW), columns + 4 * BESIDE), np.float32)
    padded[-1] = 0.5
    np.multiply(inside, 0.5, out=padded[:, 2 * ABOVE : -2 * BELOW, 2 * BESIDE : -2 * BESIDE])
    return padded
