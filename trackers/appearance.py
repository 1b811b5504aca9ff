"""What a person looks like: the colours at 32 places on the body.

A look is those colours in 8-bit CIELAB, with zeros where the place was not seen. A wardrobe is a
weighted sum of looks, (32, 4) with the weight last, so wardrobes merge by addition.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from core.poses import LOOK_SIZE, Floats, Poses
from core.video.frame import Picture, Size

PLACES = LOOK_SIZE // 3
WARDROBE_SHAPE = (PLACES, 4)

COLOUR_WEIGHTS = np.array([1, 3, 3], np.float32) ** 2
"""Lightness changes with shade, so it counts for less than hue."""
COLOUR_TOLERANCE = 25.0
EVEN_AGREEMENT = 0.5
EVIDENCE = 16.0

LONGEST_AWAY_S = 30.0
RETURN_COST = 3.0
DISTANCE_COST = 1.0


def _body_places() -> Floats:
    """(25, 17) each place along the body as a mixture of joints."""
    joint = np.eye(17, dtype=np.float32)
    torso = [
        (1 - down) * ((1 - across) * joint[5] + across * joint[6])
        + down * ((1 - across) * joint[11] + across * joint[12])
        for down in (0.1, 0.3, 0.55, 0.8)
        for across in (0.2, 0.5, 0.8)
    ]
    arms = [(5, 7, 0.5), (7, 9, 0.5)]
    legs = [(11, 13, 0.35), (11, 13, 0.75), (13, 15, 0.3), (13, 15, 0.7)]
    limbs = [
        (1 - along) * joint[first + side] + along * joint[second + side]
        for first, second, along in arms + legs
        for side in (0, 1)
    ]
    return np.array([*torso, *limbs, (joint[5] + joint[6]) / 2])


_BODY = _body_places()
_BOX_GRID = np.mgrid[0.38:0.62:4j, 0.15:0.85:8j].reshape(2, -1).T.astype(np.float32)
_PATCH = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]], np.float32) * 0.012


def sample_looks(poses: Poses, picture: Picture, size: Size) -> NDArray[np.uint8]:
    """(N, 96) the looks of people in a frame of ``size``, from its picture at any scale."""
    if not len(poses):
        return poses.looks
    corner, extent = poses.boxes[:, None, :2], poses.boxes[:, None, 2:] - poses.boxes[:, None, :2]
    # An unseen joint is put so far away that every place which leans on it is off the picture.
    body = _BODY @ np.where(np.isnan(poses.joints), np.float32(-1e7), poses.joints)
    places = np.concatenate([body, poses.parts], axis=1)
    jointless = np.isnan(poses.joint_scores[:, 0])
    if jointless.any():
        places[jointless] = (corner + extent * _BOX_GRID)[jointless]
    inside = (places >= 0) & (places < size)
    scale = np.divide(picture.shape[1::-1], size, dtype=np.float32)
    patches = places + _PATCH[:, None, None] * extent.max(-1, keepdims=True)
    points = np.fmax(patches * scale - 0.5, 0, dtype=np.float32).reshape(len(_PATCH), -1, 2)
    colours = cv2.remap(picture, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    mean = cv2.resize(colours, (colours.shape[1], 1), interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(mean, cv2.COLOR_BGR2Lab).reshape(-1, PLACES, 3)
    return np.asarray(lab * (inside[..., :1] & inside[..., 1:]), np.uint8).reshape(-1, LOOK_SIZE)


def wardrobes(looks: NDArray[np.uint8], weights: Floats) -> Floats:
    """(N, 32, 4) each look as a wardrobe of the given weight."""
    colours = looks.reshape(-1, PLACES, 3)
    seen = colours[..., 1:2] > 0
    return np.concatenate([colours, seen], -1, dtype=np.float32) * weights[:, None, None]


def likeness(first: Floats, second: Floats) -> Floats:
    """The log-odds that two wardrobes are one person's, and 0 where nothing is known.

    Leading axes broadcast.
    """
    weight, other_weight = first[..., 3:], second[..., 3:]
    apart = first[..., :3] / (weight + 1e-9) - second[..., :3] / (other_weight + 1e-9)
    agreement = 1 / (1 + np.square(apart) @ (COLOUR_WEIGHTS / COLOUR_TOLERANCE**2))
    shared = (weight[..., 0] > 0) & (other_weight[..., 0] > 0)
    return EVIDENCE * ((agreement - EVEN_AGREEMENT) * shared).mean(-1)


def return_odds(before: Floats, after: Floats, gap_s: Floats, distance: Floats) -> Floats:
    """The log-odds that somebody is back, ``distance`` body lengths from where they were lost."""
    odds = likeness(before, after) - RETURN_COST - DISTANCE_COST * distance
    return np.where((gap_s > 0) & (gap_s <= LONGEST_AWAY_S), odds, -np.inf)
