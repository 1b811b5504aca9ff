"""Fitting a frame to a network's input, and taking points back to the frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from core.poses import Floats
from core.video.frame import Frame, Picture, Size

SIDES = {
    "blaze": {"fast": 384, "balanced": 512, "accurate": 768},
    "dla34": {"fast": 384, "balanced": 512, "accurate": 512},
    "hrnet-w32": {"fast": 384, "balanced": 512, "accurate": 512},
    "hrnet-w48": {"fast": 480, "balanced": 640, "accurate": 640},
}
"""The input's long side for our own architecture, and its short side for the published models."""

_LONGEST_SHAPE = 3
"""A published model's long side is at most this many times its side in ``SIDES``."""
_LEAST_CANVAS = 128
"""Leaves a cell for every person that may be asked for."""


@dataclass(frozen=True)
class Placement:
    """Where a scaled frame lies on the black canvas that the network sees."""

    frame: Size
    scaled: Size
    canvas: Size
    corner: tuple[int, int]

    @classmethod
    def of(cls, frame: Size, architecture: str, quality: str, zoom: float = 1.0) -> Placement:
        """Ours is padded at the right and bottom, and the published ones all round."""
        size = np.array(frame)
        ours = architecture == "blaze"
        measured = size.max() if ours else max(size.min(), size.max() / _LONGEST_SHAPE)
        scaled = np.rint(size * zoom * SIDES[architecture][quality] / measured).astype(int).clip(1)
        canvas = (((scaled - ours) | 31) + 1).clip(_LEAST_CANVAS)
        corner = np.zeros(2, int) if ours else (canvas - scaled) // 2
        return cls(frame, *((int(x), int(y)) for x, y in (scaled, canvas, corner)))

    def draw(self, frame: Frame) -> Picture:
        """The network's input."""
        picture = frame.picture(self.scaled)
        if self.scaled == self.canvas:
            return picture
        (left, top), (width, height) = self.corner, self.scaled
        canvas = np.zeros((self.canvas[1], self.canvas[0], 3), np.uint8)
        canvas[top : top + height, left : left + width] = picture
        return canvas

    def to_frame(self, points: Floats) -> Floats:
        """Canvas points (..., 2) in the frame's pixels. The first pixel's center is 0 in both."""
        scale = np.divide(self.frame, self.scaled, dtype=np.float32)
        return (points - np.array(self.corner, np.float32) + 0.5) * scale - 0.5
