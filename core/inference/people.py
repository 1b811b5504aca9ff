"""From the network's candidates to the people in a frame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.inference.estimator import DEFAULT_THRESHOLD, WEAKEST_SCORE
from core.inference.merging import Found, Mask, blend, group, in_frame
from core.inference.sizing import Placement
from core.poses import Floats, Ints, Poses
from core.skeleton import PART_JOINTS
from core.video.frame import Size


class Calibration(NamedTuple):
    """What a model's own scores mean."""

    weakest: float
    """The score that is reported as ``WEAKEST_SCORE``."""
    usual: float
    """The score that is reported as ``DEFAULT_THRESHOLD``."""
    joint: float
    """The joint score under which a joint is unseen."""


_PUBLISHED = Calibration(weakest=0.1, usual=0.3, joint=0.05)
CALIBRATIONS = {
    "blaze": Calibration(weakest=0.12, usual=0.34, joint=0.15),
    "dla34": _PUBLISHED,
    "hrnet-w32": _PUBLISHED,
    "hrnet-w48": _PUBLISHED,
}

_FEWEST_JOINTS = 3
_FACE = slice(len(PART_JOINTS[0]))
_SIDE_MARGIN, _FOOT_MARGIN, _HEAD_MARGIN = 0.065, 0.09, 0.1
"""From the outermost joints to the box, as shares of the joints' diagonal."""
_HEAD_PER_FACE = 0.95
"""From the eyes to the crown in a close-up, as a share of the face joints' width."""


def find_people(
    rows: Floats, placement: Placement, calibration: Calibration, guesses: bool = False
) -> Poses:
    """The people among a runtime's rows, best first.

    ``guesses`` keeps the weakest people and the unseen joints, for scoring.
    """
    least = 0.0 if guesses else calibration.weakest
    rows = rows[(rows[:, 0] > least) & np.isfinite(rows).all(1)]
    if not len(rows):
        return Poses.empty()
    found, tiles = in_frame(rows, placement)
    seen, outline = _sight(found, placement.frame, calibration)
    allowed = _best_first(found.scores, np.logical_or(guesses, seen.any(1)))
    found = blend(found, group(outline, enclose(outline, placement.frame), tiles, allowed))
    seen, outline = _sight(found, placement.frame, calibration)
    scores = np.interp(
        found.scores,
        (0, calibration.weakest, calibration.usual, 1),
        (0, WEAKEST_SCORE, DEFAULT_THRESHOLD, 1),
    )
    people = replace(
        Poses.from_boxes(enclose(outline, placement.frame), scores),
        centers=found.body[:, 0],
        parts=found.body[:, 1:],
        joints=found.joints if guesses else _only(found.joints, seen),
        joint_scores=found.joint_scores,
    )
    return people[_best_first(found.scores, (seen.any(1) | guesses) & (found.scores > least))]


def enclose(joints: Floats, frame: Size) -> Floats:
    """(N, 4) boxes inside the frame, with room for the head, hands and feet beyond the joints."""
    low, high = np.fmin.reduce(joints, 1), np.fmax.reduce(joints, 1)
    diagonal = np.hypot(*(high - low).T)[:, None]
    boxes = np.hstack([low, high]) + diagonal * (
        -_SIDE_MARGIN,
        -_HEAD_MARGIN,
        _SIDE_MARGIN,
        _FOOT_MARGIN,
    )
    face_low, face_high = np.fmin.reduce(joints[:, _FACE], 1), np.fmax.reduce(joints[:, _FACE], 1)
    crown = face_low[:, 1] - _HEAD_PER_FACE * (face_high - face_low)[:, 0]
    boxes[:, 1] = np.fmin(boxes[:, 1], crown)
    return boxes.clip(0, (*frame, *frame))


def _only(joints: Floats, kept: Mask) -> Floats:
    return np.where(kept[..., None], joints, np.nan)


def _best_first(scores: Floats, kept: Mask) -> Ints:
    order = np.argsort(-scores, kind="stable")
    return order[kept[order]]


def _sight(found: Found, frame: Size, calibration: Calibration) -> tuple[Mask, Floats]:
    """Which joints are seen, and the joints that outline each person."""
    inside = ((found.joints >= -0.5) & (found.joints <= np.subtract(frame, 0.5))).all(2)
    seen = inside & (found.joint_scores >= calibration.joint)
    # Where next to nothing is seen, the guesses are still the best sign of where somebody is.
    return seen, _only(found.joints, seen | (seen.sum(1, keepdims=True) < _FEWEST_JOINTS))
