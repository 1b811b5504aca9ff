"""One picture of a source, with its place in time."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from core.errors import UserError

Picture = NDArray[np.uint8]
"""(height, width, 3), BGR."""

Size = tuple[int, int]
"""Width and height."""

LONGEST_SIDE = 16384
MOST_PIXELS = 2**26


@dataclass(frozen=True, eq=False)
class Frame:
    """A frame whose pixels are converted only at the sizes that somebody asks for."""

    index: int
    time_s: float
    size: Size
    """As a player shows it: upright, with square pixels. Poses are in these pixels."""
    render: Callable[[Size], Picture]
    _pictures: dict[Size, Picture] = field(default_factory=dict, repr=False)

    @classmethod
    def from_picture(cls, picture: Picture, index: int = 0, time_s: float = 0.0) -> Frame:
        """A frame around pixels that are already in memory."""
        size = (picture.shape[1], picture.shape[0])
        return cls(index, time_s, size, lambda wanted: resize(picture, wanted))

    def picture(self, size: Size | None = None) -> Picture:
        """The pixels at ``size``, by default the frame's own. Any thread may call; do not write."""
        size = size or self.size
        if size not in self._pictures:
            self._pictures[size] = self.render(size)
        return self._pictures[size]

    def first_picture(self) -> Picture:
        """The pixels at whatever size was first asked for, usually the model's: they are free."""
        return self.picture(next(iter(self._pictures.copy()), None))


def resize(picture: Picture, size: Size) -> Picture:
    """Scale a picture, averaging where it shrinks enough to alias."""
    height, width = picture.shape[:2]
    if size == (width, height):
        return picture
    method = cv2.INTER_AREA if 2 * size[0] <= width else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, size, interpolation=method), np.uint8)


def check_size(size: Size, name: str) -> None:
    """Refuse a picture that would exhaust memory."""
    if max(size) > LONGEST_SIDE or size[0] * size[1] > MOST_PIXELS:
        raise UserError(
            f"{name} is {size[0]} x {size[1]} pixels: the limit is "
            f"{MOST_PIXELS // 10**6} megapixels, and {LONGEST_SIDE} on a side"
        )
