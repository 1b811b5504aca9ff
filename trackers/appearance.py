"""What a person looks like: the colours at the seven part points and 25 places along the body.

A look is those colours in 8-bit CIELAB, with zeros where a place was not seen. A wardrobe pools
looks into seven regions of clothing. It is a weighted sum, (7, 4) with the weight last, so
wardrobes merge by addition.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from core.poses import LOOK_SIZE, Floats, Ints, Poses
from core.video.frame import Picture, Size

PLACES = LOOK_SIZE // 3
REGIONS = {
    "head": (0.15, (25,)),
    "shoulders": (0.6, (0, 1, 2, 24, 26)),
    "chest": (0.7, (3, 4, 5, 6, 7, 8)),
    "arms": (0.15, (12, 13, 14, 15, 27, 28)),
    "hips": (0.2, (9, 10, 11, 29)),
    "thighs": (0.35, (16, 17, 18, 19)),
    "shins": (0.8, (20, 21, 22, 23, 30, 31)),
}
"""How much each region's colour says about who somebody is, and its places."""
WARDROBE_SHAPE = (len(REGIONS), 4)

BLACK_LEVEL = 25
"""Added to lightness before dividing by it, so that noise in black clothes is not taken for hue."""
COLOUR_TOLERANCE = np.array([0.15, 0.025, 0.025], np.float32)
EVEN_DIFFERENCE = 1.9
"""The difference in a region that speaks neither for nor against."""

LONGEST_AWAY_S = 30.0
RETURN_COST = 1.0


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
_EVIDENCE = np.array([evidence for evidence, _ in REGIONS.values()], np.float32)
_POOL = np.array([np.isin(range(PLACES), places) for _, places in REGIONS.values()], np.float32)
_DOWN_THE_BOX = np.array([0.14, 0.25, 0.35, 0.42, 0.52, 0.63, 0.75]) @ _POOL
_BOX_PLACES = np.column_stack([np.resize([0.43, 0.5, 0.57], PLACES), _DOWN_THE_BOX])
"""Where the regions of somebody upright lie in their box, for models that find no joints."""


def sample_looks(poses: Poses, picture: Picture, size: Size) -> NDArray[np.uint8]:
    """(N, 96) the looks of people in a frame of ``size``, from its picture at any scale."""
    if not len(poses):
        return poses.looks
    # An unseen joint is put so far away that every place which leans on it is off the picture.
    places = np.concatenate([_BODY @ np.fmax(poses.joints, -1e7), poses.parts], axis=1)
    jointless = np.isnan(poses.joint_scores[:, 0])
    if jointless.any():
        low, high = poses.boxes[jointless, None, :2], poses.boxes[jointless, None, 2:]
        places[jointless] = low + (high - low) * _BOX_PLACES
    inside = (places >= 0) & (places < size)
    scale = np.divide(picture.shape[1::-1], size, dtype=np.float32)
    points = np.fmax(places * scale - 0.5, 0, dtype=np.float32)
    colours = cv2.remap(picture, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    lab = cv2.cvtColor(colours, cv2.COLOR_BGR2Lab)
    return np.asarray(lab * (inside[..., :1] & inside[..., 1:]), np.uint8).reshape(-1, LOOK_SIZE)


def wardrobes(looks: NDArray[np.uint8], weights: Floats) -> Floats:
    """(N, 7, 4) each look as a wardrobe of the given weight.

    Its colours are log lightness, and hue relative to lightness, which shade leaves much the same.
    """
    colours = looks.reshape(-1, PLACES, 3).astype(np.float32)
    lightness, seen = colours[..., :1] + BLACK_LEVEL, colours[..., 1:2] > 0
    places = np.concatenate([np.log(lightness), (colours[..., 1:] - 128) / lightness, seen], -1)
    return _POOL @ (places * (seen * weights[:, None, None]))


def likeness(first: Floats, second: Floats) -> Floats:
    """The log-odds that two wardrobes are one person's, and 0 where nothing is known.

    Leading axes broadcast.
    """
    weight, other_weight = first[..., 3:], second[..., 3:]
    apart = first[..., :3] / (weight + 1e-9) - second[..., :3] / (other_weight + 1e-9)
    difference = np.log1p(np.square(apart) @ COLOUR_TOLERANCE**-2)
    shared = (weight[..., 0] > 0) & (other_weight[..., 0] > 0)
    return ((EVEN_DIFFERENCE - difference) * shared) @ _EVIDENCE


def return_odds(
    before: Floats, after: Floats, lost: Floats, found: Floats, missing: Ints
) -> Floats:
    """The log-odds that somebody is back, from two wardrobes and two boxes. Leading axes broadcast.

    People mostly come back near where they were lost, and the more people are ``missing``, the
    likelier it is that one of them looks the same by chance.
    """
    moved = found - lost
    size = np.maximum((lost[..., 2:] - lost[..., :2]).max(-1), 1)
    distance = np.linalg.norm(moved[..., :2] + moved[..., 2:], axis=-1) / (2 * size)
    return likeness(before, after) - RETURN_COST - np.log((1 + distance) * np.maximum(missing, 1))
