"""From the network's candidates to the people in a frame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.inference.estimator import DEFAULT_THRESHOLD, WEAKEST_SCORE
from core.inference.sizing import Placement
from core.poses import Floats, Ints, Poses, pose_similarity
from core.skeleton import JOINTS, MIRRORED_JOINTS, MIRRORED_PARTS, PART_JOINTS, PARTS
from core.video.frame import Size

Mask = NDArray[np.bool_]


class Calibration(NamedTuple):
    """What a model's own scores mean."""

    weakest: float
    """The score that is reported as ``WEAKEST_SCORE``."""
    usual: float
    """The score that is reported as ``DEFAULT_THRESHOLD``."""
    joint: float
    """The joint score under which a joint is unseen."""


class _Found(NamedTuple):
    """Candidates or people, in the frame's pixels, before any threshold."""

    scores: Floats
    body: Floats
    """(N, 8, 2) the center and the part points."""
    joints: Floats
    joint_scores: Floats


_PUBLISHED = Calibration(weakest=0.1, usual=0.3, joint=0.05)
CALIBRATIONS = {
    "blaze": Calibration(weakest=0.1, usual=0.205, joint=0.18),
    "dla34": _PUBLISHED,
    "hrnet-w32": _PUBLISHED,
    "hrnet-w48": _PUBLISHED,
}
DUPLICATE_SIMILARITY = 0.5
"""The OKS with a better candidate above which a candidate is the same person."""
SURENESS = 6
"""The power of its score by which a joint is weighted against the same joint in another tile."""
CLEAR_SPAN = 80
"""Somebody who spans fewer pixels of a reduced tile counts for less: a larger one shows more."""

_BODY = 1 + len(PARTS)
_MIRRORED_POINTS = np.hstack([0, np.add(MIRRORED_PARTS, 1), np.add(MIRRORED_JOINTS, _BODY)])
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
    found, tiles = _in_frame(rows, placement)
    seen, outline = _sight(found, placement.frame, calibration)
    alike = pose_similarity(outline, outline, enclose(outline, placement.frame))
    allowed = _best_first(found.scores, np.logical_or(guesses, seen.any(1)))
    found = _blend(found, _groups(alike > DUPLICATE_SIMILARITY, tiles, allowed))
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


def _in_frame(rows: Floats, placement: Placement) -> tuple[_Found, Ints]:
    """A runtime's rows in the frame's pixels, and the tile that each came from."""
    points = rows[:, 1 : -len(JOINTS)].reshape(len(rows), -1, 2)
    tiles = placement.tiles_at(points[:, 0])
    spans = np.ptp(points[:, _BODY:], axis=1).max(1)
    scores = rows[:, 0] * np.where(tiles > 0, np.clip(spans / CLEAR_SPAN, 0.1, 1), 1)
    points, joint_scores = placement.to_frame(points, tiles), rows[:, -len(JOINTS) :].copy()
    mirrored = placement.is_mirrored(tiles)
    points[mirrored] = points[mirrored][:, _MIRRORED_POINTS]
    joint_scores[mirrored] = joint_scores[mirrored][:, MIRRORED_JOINTS]
    return _Found(scores, points[:, :_BODY], points[:, _BODY:], joint_scores), tiles


def _sight(found: _Found, frame: Size, calibration: Calibration) -> tuple[Mask, Floats]:
    """Which joints are seen, and the joints that outline each person."""
    inside = ((found.joints >= -0.5) & (found.joints <= np.subtract(frame, 0.5))).all(2)
    seen = inside & (found.joint_scores >= calibration.joint)
    # Where next to nothing is seen, the guesses are still the best sign of where somebody is.
    return seen, _only(found.joints, seen | (seen.sum(1, keepdims=True) < _FEWEST_JOINTS))


def _groups(same: Mask, tiles: Ints, best_first: Ints) -> Mask:
    """(people, candidates): the best candidate left is a person, with its best repeat a tile."""
    groups, left = np.zeros_like(same), best_first
    np.fill_diagonal(same, True)
    while len(left):
        repeats = same[left[0], left]
        groups[left[0], list({tiles[each]: each for each in left[repeats][::-1]}.values())] = True
        left = left[~repeats]
    return groups[groups.any(1)]


def _blend(found: _Found, groups: Mask) -> _Found:
    """Each group's mean pose, in which surer joints count for more. Agreement adds to a score."""
    shares = groups * found.scores
    weights = shares[..., None] * (found.joint_scores**SURENESS + 1e-12)
    weights /= weights.sum(1, keepdims=True)
    return _Found(
        np.linalg.norm(shares, axis=1),
        np.tensordot(shares / shares.sum(1, keepdims=True), found.body, 1),
        np.einsum("pcj,cjx->pjx", weights, found.joints),
        (weights * found.joint_scores).sum(1),
    )
