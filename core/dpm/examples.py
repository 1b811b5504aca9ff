"""Training examples: the best placement on each person, and the worst mistakes elsewhere."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from core.dpm.detection import mirror_edges, peaks
from core.dpm.features import SMALLEST_PERSON, pyramid
from core.dpm.geometry import PERSON_SHAPE
from core.dpm.matching import Match, Matcher
from core.dpm.model import PartModel
from core.poses import Floats, Ints, box_overlap
from core.training.annotations import LabelledPicture
from core.video.frame import Picture, resize

_LEVELS_PER_OCTAVE = 4
_ON_PERSON = 0.65
_OFF_PERSON = 0.3
_HARD_MARGIN = -1.1
_NEGATIVES_PER_PICTURE = 16
_UNLABELLED_SHARE = 0.3
_CUT_SHARE = 0.2
_TURNED_SHARE = 0.3
_MOST_PIXELS = 640 * 480
_EMPTY_PIXELS = 480 * 360


@dataclass(frozen=True, eq=False)
class View:
    """A picture after augmentation. Boxes may reach beyond it."""

    picture: Picture
    people: Floats
    """(N, 4) those to learn from."""
    occupied: Floats
    """(M, 4) every labelled box. None of them is background."""
    trusted: bool
    """Whether the background is known to be free of people."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Feature vectors, and for the positive ones where the labelled box's edges lay."""

    positives: Floats
    edges: Floats
    negatives: Floats


def upright_people(labelled: LabelledPicture) -> Floats:
    """The boxes that the root filter can fit: tall, not tiny, and of one person."""
    width, height = (labelled.boxes[:, 2:] - labelled.boxes[:, :2]).T
    fitting = (height > 0.6 * SMALLEST_PERSON) & (width > 0) & (width < 0.7 * height)
    return labelled.boxes[fitting & ~labelled.crowds]


def random_view(labelled: LabelledPicture, rng: np.random.Generator) -> View:
    """The picture scaled, stretched, tilted and at times cut through a person.

    It is made just large enough for its smallest person, which saves time and also shrinks
    unlabelled people in the distance out of the search.
    """
    picture, people = labelled.read(), upright_people(labelled)
    if not len(labelled.boxes) and rng.random() < _TURNED_SHARE:
        picture = np.ascontiguousarray(np.rot90(picture, int(rng.integers(1, 4))))
    size = np.array(picture.shape[1::-1])
    if len(people):
        scale = SMALLEST_PERSON * rng.uniform(1, 1.6) / (people[:, 3] - people[:, 1]).min()
        scale = min(scale, np.sqrt(_MOST_PIXELS / size.prod()))
    else:
        scale = np.sqrt(_EMPTY_PIXELS / size.prod()) * rng.uniform(0.8, 1.2)
    width, height = np.maximum(size * scale * (rng.uniform(0.9, 1.1), 1), 1).astype(int).tolist()
    tilt = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-2, 2), 1)
    picture = resize(picture, (width, height))
    picture = np.asarray(
        cv2.warpAffine(picture, tilt, (width, height), borderMode=cv2.BORDER_REFLECT)
    )

    def moved(boxes: Floats) -> Floats:
        corners = boxes.reshape(-1, 2, 2) * (width, height) / size
        centers = corners.mean(axis=1, keepdims=True)
        return (corners - centers + centers @ tilt[:, :2].T + tilt[:, 2]).reshape(-1, 4)

    view = View(picture, moved(people), moved(labelled.boxes), not len(labelled.boxes))
    return _cut(view, rng) if len(people) and rng.random() < _CUT_SHARE else view


def collect(model: PartModel, views: Iterable[View], rng: np.random.Generator) -> Examples:
    """Choose the latent placements of the people, and mine hard negatives.

    Where some people are labelled, others often are not, so the very hardest negatives from such
    pictures are left out. A blank model takes each person's best-fitting window, and negatives
    at random.
    """
    matcher = Matcher(model)
    blank = not model.weights.any()
    positives, edges = [], []
    negatives: list[Floats] = []
    doubtful: list[Floats] = []
    for view in views:
        matches = [Match(matcher, level) for level in pyramid(view.picture, _LEVELS_PER_OCTAVE)]
        if not matches:
            continue
        windows = [
            m.level.person_boxes(np.indices(m.level.shape).reshape(2, -1).T) for m in matches
        ]
        for person in view.people:
            for match, placement in _on_person(matches, windows, person, blank):
                offsets = (person - match.level.person_boxes(placement[:, 1:])) / match.level.cell
                positives.append(_features(match, placement))
                edges.append(mirror_edges(offsets, placement[:, 0]))
        if blank:
            for match in matches:
                match.margins = rng.random(match.margins.shape, np.float32)
        mistakes = (_features(*found) for found in _mistakes(matches, windows, view))
        (negatives if view.trusted else doubtful).extend(mistakes)
    weights = model.weights
    doubtful.sort(key=lambda features: -float(features[0] @ weights))
    negatives += doubtful[int(_UNLABELLED_SHARE * min(len(positives), len(doubtful))) :]
    none = np.empty((0, len(model.weights)), np.float32)
    return Examples(
        np.vstack([none, *positives]),
        np.vstack([np.empty((0, 4)), *edges]),
        np.vstack([none, *negatives]),
    )


def _cut(view: View, rng: np.random.Generator) -> View:
    """Put a border through one person's legs or side, and drop those who are then mostly gone."""
    left, top, right, bottom = view.people[rng.integers(len(view.people))]
    height, width = view.picture.shape[:2]
    if rng.random() < 0.6:
        height = int(np.clip(bottom - rng.uniform(0.05, 0.4) * (bottom - top), 1, height))
    else:
        width = int(np.clip(right - rng.uniform(0, 0.4) * (right - left), 1, width))
    shown = box_overlap(view.people, view.people.clip(0, (width, height) * 2)).diagonal()
    picture = np.ascontiguousarray(view.picture[:height, :width])
    return View(picture, view.people[shown > 0.55], view.occupied, view.trusted)


def _standard(boxes: Floats) -> Floats:
    """Boxes given the root's proportions, so that a stride or an arm does not affect a match."""
    middle = boxes[:, ::2].mean(axis=1)
    half = (boxes[:, 3] - boxes[:, 1]) * PERSON_SHAPE[1] / PERSON_SHAPE[0] / 2
    return np.stack([middle - half, boxes[:, 1], middle + half, boxes[:, 3]], axis=1)


def _on_person(
    matches: list[Match], windows: list[Floats], person: Floats, blank: bool
) -> Iterator[tuple[Match, Ints]]:
    """The best placement that covers the person, if any does."""
    options = []
    for match, boxes in zip(matches, windows, strict=True):
        if _ON_PERSON < (boxes[0, 3] - boxes[0, 1]) / (person[3] - person[1]) < 1 / _ON_PERSON:
            overlap = box_overlap(_standard(person[None]), boxes).reshape(match.level.shape)
            merit = np.where(overlap > _ON_PERSON, match.margins + blank * overlap, -np.inf)
            options.append((merit.max(), match, peaks(merit, -np.inf, 1)))
    if options:
        _, match, placement = max(options, key=lambda option: option[0])
        if len(placement):
            yield match, placement


def _mistakes(
    matches: list[Match], windows: list[Floats], view: View
) -> Iterator[tuple[Match, Ints]]:
    """The highest-scoring placements that are on nobody."""
    occupied = np.vstack([view.occupied, _standard(view.people)])
    found = []
    for match, boxes in zip(matches, windows, strict=True):
        overlap = box_overlap(occupied, boxes).max(axis=0, initial=0).reshape(match.level.shape)
        margins = np.where(overlap < _OFF_PERSON, match.margins, -np.inf)
        for placement in peaks(margins, _HARD_MARGIN, _NEGATIVES_PER_PICTURE):
            found.append((margins[tuple(placement)], match, placement[None]))
    found.sort(key=lambda option: -option[0])
    for _, match, placement in found[:_NEGATIVES_PER_PICTURE]:
        yield match, placement


def _features(match: Match, placements: Ints) -> Floats:
    return match.features(placements, match.part_corners(placements))
