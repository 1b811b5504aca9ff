"""How far the camera moved between two frames, from the optical flow of the background."""

import cv2
import numpy as np

from core.poses import Floats
from core.video.frame import Picture, Size

THUMBNAIL = (128, 96)
FEWEST_POINTS = 5

_GRID = (np.mgrid[0.1:0.9:6j, 0.1:0.9:4j].reshape(2, -1).T * THUMBNAIL).astype(np.float32)


def thumbnail(picture: Picture) -> Picture:
    """The small grey picture that ``camera_shift`` compares."""
    small = cv2.resize(
        picture, (2 * THUMBNAIL[0], 2 * THUMBNAIL[1]), interpolation=cv2.INTER_NEAREST
    )
    grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
    return np.asarray(cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA), np.uint8)


def camera_shift(before: Picture, after: Picture, people: Floats, size: Size) -> Floats:
    """The background's (x, y) movement in a frame of ``size``, or zero if too little shows."""
    scale = np.divide(size, THUMBNAIL)
    places = _GRID[:, None] * scale
    points = _GRID[~((places > people[:, :2]) & (places < people[:, 2:])).all(-1).any(-1)]
    if len(points) < FEWEST_POINTS:
        return np.zeros(2)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=(9, 9), maxLevel=2, criteria=(3, 6, 0.03)
    )
    flow = np.sort((moved - points)[found[:, 0] == 1], axis=0)
    return flow[len(flow) // 2] * scale if len(flow) >= FEWEST_POINTS else np.zeros(2)
