"""How the camera moves: live from the background, and offline from the crowd."""

from dataclasses import replace

import cv2
import numpy as np

from core.poses import Floats
from core.recording import Recording
from core.video.frame import Picture, Size

THUMBNAIL = (128, 96)
FEWEST_POINTS = 5
FEWEST_PEOPLE = 6

_GRID = (np.mgrid[0.1:0.9:5j, 0.1:0.9:4j].reshape(2, -1).T * THUMBNAIL).astype(np.float32)


def thumbnail(picture: Picture) -> Picture:
    """The small grey picture that ``camera_shift`` compares."""
    return np.asarray(cv2.cvtColor(cv2.resize(picture, THUMBNAIL), cv2.COLOR_BGR2GRAY), np.uint8)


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


def steadied(recording: Recording) -> Recording:
    """The recording with the people's median movement taken out of its boxes."""
    poses = recording.poses
    rows = np.argsort(poses.ids, kind="stable")
    frames = np.searchsorted(recording.frames, recording.row_frames)
    followed = (np.diff(frames[rows]) == 1) & (np.diff(poses.ids[rows]) == 0)
    steps = np.diff(poses.boxes[rows, :2] + poses.boxes[rows, 2:], axis=0)[followed] / 2
    arrivals = frames[rows[1:][followed]]
    counts = np.bincount(arrivals, minlength=len(recording.frames))
    crowded = counts >= FEWEST_PEOPLE
    middles = np.cumsum(counts) - counts + np.stack([counts - 1, counts]) // 2
    shifts = np.zeros((len(counts), 2))
    for axis, along in enumerate(steps.T):
        shifts[crowded, axis] = along[np.lexsort((along, arrivals))][middles[:, crowded]].mean(0)
    boxes = poses.boxes - np.tile(np.cumsum(shifts, axis=0), 2)[frames]
    return replace(recording, poses=replace(poses, boxes=boxes))
