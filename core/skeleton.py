"""The body as data: COCO's 17 joints and AdaptivePose's seven parts."""

import numpy as np

JOINTS = (
    "nose",
    "left_eye",
    "right_eye",
    "left_ear",
    "right_ear",
    "left_shoulder",
    "right_shoulder",
    "left_elbow",
    "right_elbow",
    "left_wrist",
    "right_wrist",
    "left_hip",
    "right_hip",
    "left_knee",
    "right_knee",
    "left_ankle",
    "right_ankle",
)
PARTS = ("face", "shoulder", "left_arm", "right_arm", "hip", "left_leg", "right_leg")

PART_JOINTS = ((0, 1, 2, 3, 4), (5, 6), (7, 9), (8, 10), (11, 12), (13, 15), (14, 16))
"""The joints that each part point leads to."""

PART_OF_JOINT = tuple(
    next(part for part, joints in enumerate(PART_JOINTS) if joint in joints)
    for joint in range(len(JOINTS))
)

MIRRORED_JOINTS = (0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15)
"""Indexing joints with this exchanges left and right."""

MIRRORED_PARTS = (0, 1, 3, 2, 4, 6, 5)

LIMBS = (
    *((0, 1), (0, 2), (1, 3), (2, 4)),
    *((5, 6), (5, 11), (6, 12), (11, 12)),
    *((5, 7), (7, 9), (6, 8), (8, 10)),
    *((11, 13), (13, 15), (12, 14), (14, 16)),
)

OKS_SIGMAS = np.array(
    [0.026, *np.repeat([0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089], 2)], np.float32
)
"""COCO's labelling spread for each joint, as a share of the person's scale."""

AREA_PER_BOX = 0.53
"""The share of their box that a person covers, which stands in for COCO's mask area."""
