"""Fitting a frame to a network's input, and taking points back to the frame."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from core.poses import Floats, Ints
from core.video.frame import Frame, Picture, Size, resize

SIDES: dict[str, dict[str, tuple[int, ...]]] = {
    "blaze": {"fast": (400, 168), "balanced": (608, 288, 144), "accurate": (768, 384, 192)},
    "dla34": {"fast": (384,), "balanced": (512,), "accurate": (512,)},
    "hrnet-w32": {"fast": (384,), "balanced": (512,), "accurate": (512,)},
    "hrnet-w48": {"fast": (480,), "balanced": (640,), "accurate": (640,)},
}
"""The long side of each copy of the frame for our own architecture; the short side for the others.

Ours knows a narrow range of sizes of person, so it is shown the frame at several.
"""

_LONGEST_SHAPE = 3
"""A published model's long side is at most this many times its side in ``SIDES``."""
_LEAST_CANVAS = 160
"""Leaves a cell for every candidate that may be asked for."""


class Tile(NamedTuple):
    """One scaled copy of a frame."""

    corner: tuple[int, int]
    size: Size
    mirrored: bool = False


@dataclass(frozen=True)
class Placement:
    """Where the copies of a frame lie on the black canvas that the network sees."""

    frame: Size
    canvas: Size
    tiles: tuple[Tile, ...]
    """Largest first."""

    def draw(self, frame: Frame) -> Picture:
        """The network's input."""
        picture = frame.picture(self.tiles[0].size)
        canvas = np.zeros((self.canvas[1], self.canvas[0], 3), np.uint8)
        for (left, top), (width, height), mirrored in self.tiles:
            picture = resize(picture, (width, height))
            shown = cv2.flip(picture, 1) if mirrored else picture
            canvas[top : top + height, left : left + width] = shown
        return canvas

    def tiles_at(self, points: Floats) -> Ints:
        """The number of the tile under, or else nearest to, each canvas point (N, 2)."""
        corners, sizes, _ = self._columns()
        beyond = np.abs(points[:, None] + 0.5 - corners - sizes / 2) - sizes / 2
        return beyond.max(2).argmin(1)

    def is_mirrored(self, tiles: Ints) -> NDArray[np.bool_]:
        """Whether left and right have changed places in each of these tiles."""
        return self._columns()[2][tiles]

    def to_frame(self, points: Floats, tiles: Ints) -> Floats:
        """Canvas points (N, P, 2), each row from its tile, in the frame's pixels.

        The first pixel's center is 0 in both.
        """
        corners, sizes, mirrored = (column[tiles, None] for column in self._columns())
        shares = (points + 0.5 - corners) / sizes
        shares[..., 0] = np.where(mirrored, 1 - shares[..., 0], shares[..., 0])
        return shares * np.array(self.frame, np.float32) - 0.5

    def _columns(self) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        corners, sizes, mirrored = zip(*self.tiles, strict=True)
        return np.array(corners, np.float32), np.array(sizes, np.float32), np.array(mirrored)


@lru_cache(maxsize=8)
def place(frame: Size, architecture: str, quality: str, zoom: float = 1.0) -> Placement:
    """The placement for frames of one size."""
    sides = [zoom * side for side in SIDES[architecture][quality]]
    return _pyramid(frame, sides) if architecture == "blaze" else _centered(frame, sides[0])


def candidates(architecture: str, people: int) -> int:
    """How many centers to read for that many people, each of whom may show in two tiles."""
    return 2 * people if architecture == "blaze" else people


def _centered(frame: Size, side: float) -> Placement:
    """As the published models were scored: one copy, padded all round."""
    size = _scaled(frame, side / max(min(frame), max(frame) / _LONGEST_SHAPE))
    width, height = (_padded(length + 1) for length in size)
    corner = (width - size[0]) // 2, (height - size[1]) // 2
    return Placement(frame, (width, height), (Tile(corner, size),))


def _pyramid(frame: Size, sides: list[float]) -> Placement:
    """The smaller copies line the largest one's long edge.

    Every second copy is mirrored, which gives the people who show in two a flip test for nothing.
    """
    first, *others = (_scaled(frame, side / max(frame)) for side in sides)
    wide, along = frame[0] >= frame[1], 0
    tiles = [Tile((0, 0), first)]
    for size in others:
        corner = (along, first[1]) if wide else (first[0], along)
        tiles.append(Tile(corner, size, mirrored=not tiles[-1].mirrored))
        along += max(size)
    width, height = (_padded(max(t.corner[axis] + t.size[axis] for t in tiles)) for axis in (0, 1))
    return Placement(frame, (width, height), tuple(tiles))


def _scaled(frame: Size, scale: float) -> Size:
    return max(round(frame[0] * scale), 1), max(round(frame[1] * scale), 1)


def _padded(length: int) -> int:
    return max(-(-length // 32) * 32, _LEAST_CANVAS)
