"""The model's fixed proportions. Light to import, for whoever draws its results."""

import numpy as np

from core.poses import Floats, Poses

PART_COUNT = 6

ROOT_SHAPE = (14, 6)
"""Rows and columns of the root filter, in root cells."""

PERSON_SHAPE = (12, 4)
"""The person in the middle of the root filter. The cells around them see their outline."""

PART_SIDE = 6
"""The side of a part filter in part cells, which are half as wide as root cells."""

REACH = 4
"""How many part cells a part may move from its anchor, along each axis."""


def part_boxes(poses: Poses) -> Floats:
    """(N, 6, 4) left, top, right and bottom of each part of people that this model found.

    A person's box stops at the picture's border but their center is that of the whole body, so
    the further of the top and the bottom tells their size.
    """
    half_height = np.abs(poses.boxes[:, 1::2] - poses.centers[:, 1:]).max(axis=1)
    half_side = (half_height * PART_SIDE / (2 * PERSON_SHAPE[0]))[:, None, None]
    centers = poses.parts[:, :PART_COUNT]
    return np.concatenate([centers - half_side, centers + half_side], axis=-1)
