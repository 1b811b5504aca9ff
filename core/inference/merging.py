"""Making one person of the candidates that the tiles of a canvas give for them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.inference.sizing import Placement
from core.poses import Floats, Ints, pose_similarity
from core.skeleton import JOINTS, MIRRORED_JOINTS, MIRRORED_PARTS, PARTS

Mask = NDArray[np.bool_]

DUPLICATE_SIMILARITY = 0.5
"""The OKS with a better candidate above which a candidate is the same person."""
ECHO_SIMILARITY = 0.2
"""The same for the likest candidate of another tile, which can hardly have missed that person."""
SURENESS = 6
"""The power of its score by which a joint is weighted against the same joint in another tile."""
CLEAR_SPAN = 80
"""Somebody who spans fewer pixels of a reduced tile counts for less: a larger one shows more."""
MERGING = (DUPLICATE_SIMILARITY, ECHO_SIMILARITY, SURENESS, CLEAR_SPAN)
"""All of these, on which stored results depend."""

_BODY = 1 + len(PARTS)
_MIRRORED_POINTS = np.hstack([0, np.add(MIRRORED_PARTS, 1), np.add(MIRRORED_JOINTS, _BODY)])


class Found(NamedTuple):
    """Candidates or people, in the frame's pixels, before any threshold."""

    scores: Floats
    body: Floats
    """(N, 8, 2) the center and the part points."""
    joints: Floats
    joint_scores: Floats


def in_frame(rows: Floats, placement: Placement) -> tuple[Found, Ints]:
    """A runtime's rows in the frame's pixels, and the tile that each came from."""
    points = rows[:, 1 : -len(JOINTS)].reshape(len(rows), -1, 2)
    tiles = placement.tiles_at(points[:, 0])
    spans = np.ptp(points[:, _BODY:], axis=1).max(1)
    scores = rows[:, 0] * np.where(tiles > 0, np.clip(spans / CLEAR_SPAN, 0.1, 1), 1)
    points, joint_scores = placement.to_frame(points, tiles), rows[:, -len(JOINTS) :].copy()
    mirrored = placement.is_mirrored(tiles)
    points[mirrored] = points[mirrored][:, _MIRRORED_POINTS]
    joint_scores[mirrored] = joint_scores[mirrored][:, MIRRORED_JOINTS]
    return Found(scores, points[:, :_BODY], points[:, _BODY:], joint_scores), tiles


def group(joints: Floats, boxes: Floats, tiles: Ints, best_first: Ints) -> Mask:
    """(people, candidates): the best candidate left is a person, with its repeat in each tile.

    A repeat that is rough, or has left and right the other way, is dropped and not blended.
    """
    alike = pose_similarity(joints, joints, boxes)
    either_way = np.fmax(alike, pose_similarity(joints, joints[:, MIRRORED_JOINTS], boxes))
    groups, left = np.zeros(alike.shape, bool), best_first.tolist()
    while left:
        best = left.pop(0)
        groups[best, best], met = True, {tiles[best]}
        near = [each for each in left if either_way[best, each] > ECHO_SIMILARITY]
        for each in sorted(near, key=lambda each: either_way[best, each] <= DUPLICATE_SIMILARITY):
            first = tiles[each] not in met
            met.add(tiles[each])
            groups[best, each] = first and alike[best, each] > DUPLICATE_SIMILARITY
            if first or either_way[best, each] > DUPLICATE_SIMILARITY:
                left.remove(each)
    return groups[groups.any(1)]


def blend(found: Found, groups: Mask) -> Found:
    """Each group's mean pose, in which surer joints count for more. Agreement adds to a score."""
    shares = groups * found.scores
    weights = shares[..., None] * (found.joint_scores**SURENESS + 1e-12)
    weights /= weights.sum(1, keepdims=True)
    return Found(
        np.linalg.norm(shares, axis=1),
        np.tensordot(shares / shares.sum(1, keepdims=True), found.body, 1),
        np.einsum("pcj,cjx->pjx", weights, found.joints),
        (weights * found.joint_scores).sum(1),
    )
