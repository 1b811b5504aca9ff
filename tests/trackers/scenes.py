"""Drawn people who move as a test says, and the poses that a good model would find."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from core.poses import Poses
from core.recording import Recording
from core.skeleton import LIMBS, PART_JOINTS
from core.video.frame import Frame
from tests.helpers import STANDING
from trackers import create_tracker

SIZE = (640, 360)
RED, BLUE, GREEN = (40, 40, 200), (200, 70, 30), (50, 170, 50)
_WALL = cv2.resize(
    np.random.default_rng(0).integers(90, 200, (18, 120, 1), np.uint8).repeat(3, 2),
    (2400, SIZE[1]),
    interpolation=cv2.INTER_CUBIC,
)


@dataclass
class Person:
    """``path`` gives the x of their middle at a time, or None while they cannot be seen."""

    path: object
    colour: tuple = RED
    score: float = 0.8
    top: float = 100


def standing(xs, tops=100, scores=0.8):
    xs = np.asarray(xs, float)
    tops = np.broadcast_to(tops, xs.shape)
    boxes = np.column_stack([xs - 30, tops, xs + 30, tops + 160])
    joints = (boxes[:, None, :2] + STANDING * (60, 160)).astype(np.float32)
    return replace(
        Poses.from_boxes(boxes, np.broadcast_to(scores, xs.shape)),
        joints=joints,
        parts=np.stack([joints[:, part].mean(1) for part in PART_JOINTS], 1),
        joint_scores=np.full((len(xs), 17), 0.9, np.float32),
    )


def draw(poses, colours, pan=0):
    picture = _WALL[:, 800 + round(pan) :][:, : SIZE[0]].copy()
    for joints, colour in zip(poses.joints.round().astype(int), colours, strict=True):
        cv2.fillConvexPoly(picture, joints[[5, 6, 12, 11]], colour)
        for limb in LIMBS:
            cv2.line(picture, *joints[list(limb)].tolist(), colour, 14)
    return picture


def film(people, times, pictures=True, pan=lambda time_s: 0):
    """Yields each frame's poses, time and picture, and which person each row is."""
    rng = np.random.default_rng(1)
    for time_s in times:
        who = [n for n, person in enumerate(people) if person.path(time_s) is not None]
        here = [people[n] for n in who]
        xs = [person.path(time_s) - pan(time_s) + rng.normal(0, 0.5) for person in here]
        poses = standing(xs, [person.top for person in here], [person.score for person in here])
        picture = draw(poses, [person.colour for person in here], pan(time_s)) if pictures else None
        yield poses, float(time_s), Frame.from_picture(picture) if pictures else None, who


def track(people, times, **options):
    """The live tracker's recording, and which person each of its rows is."""
    tracker, groups, truth = create_tracker(), [], []
    for poses, time_s, frame, who in film(people, times, **options):
        groups.append(tracker.update(poses, time_s, frame))
        truth += [who[np.abs(poses.boxes - box).sum(1).argmin()] for box in groups[-1].boxes]
    return record(groups, times), np.array(truth)


def record(groups, times):
    frames = np.arange(len(groups))
    rows = np.repeat(frames, [len(group) for group in groups])
    return Recording(SIZE, frames, np.asarray(times, float), rows, Poses.concatenate(groups))


def ids_by_person(ids, truth):
    return [sorted(set(ids[truth == person].tolist())) for person in np.unique(truth)]
