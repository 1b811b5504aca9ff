"""From a picture to one box a person."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from core.dpm.features import Level, Map, pyramid
from core.dpm.geometry import PART_SIDE
from core.dpm.matching import Match, Matcher
from core.poses import Floats, Ints, Poses, box_overlap
from core.video.frame import Picture, Size

LOWEST_MARGIN = -1.5
"""Training pushes the background under -1, so nothing this low is worth listing."""

_PEAKS_PER_LEVEL = 100
_SAME_PERSON = 0.4
_MOSTLY_INSIDE = 0.8
_VOTING_OVERLAP = 0.6
_VOTING_SOFTNESS = 0.3


@dataclass(frozen=True)
class Search:
    """How thoroughly to look. Time grows in step with the pixels and with the levels."""

    fewest_pixels: int
    most_pixels: int
    levels_per_octave: int

    def size(self, size: Size) -> Size:
        """The size to scale a picture to. It is at most doubled."""
        pixels = size[0] * size[1]
        scale = min(np.sqrt(np.clip(pixels, self.fewest_pixels, self.most_pixels) / pixels), 2)
        return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


SEARCHES = {
    "fast": Search(0, 480 * 360, 3),
    "balanced": Search(480 * 360, 960 * 540, 4),
    "accurate": Search(1280 * 720, 1920 * 1080, 6),
}


def detect(
    matcher: Matcher,
    picture: Picture,
    levels_per_octave: int,
    floor: float = LOWEST_MARGIN,
    each: Map = map,
) -> Poses:
    """People whose margin is above ``floor``, best first. ``scores`` holds the margins."""
    levels = pyramid(picture, levels_per_octave, each)
    found = list(each(lambda level: _people(matcher, level, floor), levels))
    return suppress(Poses.concatenate(found), picture.shape[1], picture.shape[0])


def peaks(margins: Floats, floor: float, limit: int) -> Ints:
    """The best placements that are above ``floor`` and that no neighbour beats."""
    best = margins.max(axis=0)
    nearby = cv2.dilate(best, np.ones((3, 3), np.uint8))
    rows, columns = np.nonzero((best > floor) & (best >= nearby))
    kept = np.argsort(-best[rows, columns], kind="stable")[:limit]
    rows, columns = rows[kept], columns[kept]
    return np.stack([margins[:, rows, columns].argmax(axis=0), rows, columns], axis=1)


def mirror_edges(offsets: Floats, mirrored: Ints) -> Floats:
    """Movements of (N, 4) box edges, with left and right exchanged in the rows so marked."""
    return np.where(mirrored[:, None], offsets[:, [2, 1, 0, 3]] * (-1, 1, -1, 1), offsets)


def suppress(found: Poses, width: int, height: int) -> Poses:
    """Keep the best of each group of overlapping boxes, moved to the group's weighted mean.

    Boxes stop at the picture's border. Centers remain those of the whole body.
    """
    corner = np.array([width, height] * 2, np.float32)
    found = found[np.argsort(-found.scores, kind="stable")]
    visible = found.boxes.clip(0, corner)
    waiting = np.flatnonzero((visible[:, 2:] > visible[:, :2]).all(axis=1))
    kept, boxes = [], []
    while len(waiting):
        best, others = waiting[0], visible[waiting]
        overlap = box_overlap(others[:1], others)[0]
        voters = waiting[overlap > _VOTING_OVERLAP]
        votes = np.exp((found.scores[voters] - found.scores[best]) / _VOTING_SOFTNESS)
        kept.append(best)
        boxes.append(votes @ found.boxes[voters] / votes.sum())
        areas = (others[:, 2:] - others[:, :2]).prod(axis=1)
        shared = overlap * (areas + areas[0]) / (1 + overlap)
        inside = shared / np.minimum(areas, areas[0])
        waiting = waiting[(overlap < _SAME_PERSON) & (inside < _MOSTLY_INSIDE)]
    whole = Poses.from_boxes(np.array(boxes), found.scores[kept])
    return replace(whole, boxes=whole.boxes.clip(0, corner), parts=found.parts[kept])


def _people(matcher: Matcher, level: Level, floor: float) -> Poses:
    match = Match(matcher, level)
    placements = peaks(match.margins, floor, _PEAKS_PER_LEVEL)
    if not len(placements):
        return Poses.empty()
    corners = match.part_corners(placements)
    edges = match.features(placements, corners) @ matcher.model.box_weights.T
    offsets = mirror_edges(edges, placements[:, 0])
    boxes = level.person_boxes(placements[:, 1:]) + level.cell * offsets
    people = Poses.from_boxes(boxes, match.margins[tuple(placements.T)])
    people.parts[:, : corners.shape[1]] = level.pixels((corners + PART_SIDE / 2) / 2)
    return people
