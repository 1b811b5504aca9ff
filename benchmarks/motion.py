"""People who walk by formula, so that every angle and speed is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from core.poses import Floats, Poses
from core.recording import Recording
from core.skeleton import MIRRORED_JOINTS, PART_JOINTS
from core.store import Store

SIZE = (1920, 1080)
HEIGHT_PX = 400.0
GROUND_Y = 900.0


def knee_flexion(times: Floats, stride_hz: float = 1.0, side: int = 0) -> Floats:
    """Degrees, for the left (0) or right (1) knee."""
    return 30 + 28 * np.sin(2 * np.pi * stride_hz * times + np.pi * side + 2)


def walker(times: Floats, start_x: float = 300, speed: float = 0, stride_hz: float = 1) -> Poses:
    """One person seen from the side, with an adult's proportions, whose hips move at ``speed``."""

    def down(length: float, degrees: Floats | float) -> np.ndarray:
        return np.asarray(HEIGHT_PX * length * 1j * np.exp(-1j * np.radians(degrees)))

    pelvis = start_x + speed * times + 1j * GROUND_Y - down(0.53, 0)
    nose = pelvis - down(0.4, -5)
    joints = np.empty((len(times), 17), complex)
    joints[:, :5] = nose[:, None] + [0, -4 - 8j, -8 - 8j, -24 - 4j, -32 - 4j]
    for side, offset in enumerate((4, -4)):
        swing = 25 * np.sin(2 * np.pi * stride_hz * times + np.pi * side)
        hip = pelvis + offset
        shoulder = hip - down(0.288, 0)
        elbow, knee = shoulder + down(0.186, -swing), hip + down(0.245, swing)
        wrist = elbow + down(0.146, 20 - 1.3 * swing)
        ankle = knee + down(0.246, swing - knee_flexion(times, stride_hz, side))
        joints[:, 5 + side :: 2] = np.stack([shoulder, elbow, wrist, hip, knee, ankle], axis=1)
    points = np.stack([joints.real, joints.imag], axis=-1).astype(np.float32)
    middle = np.stack([pelvis.real, pelvis.imag], axis=-1)
    boxes = np.hstack([middle, middle]) + np.array([-100, -190, 100, 212])
    return replace(
        Poses.from_boxes(boxes, np.full(len(times), 0.9)),
        joints=points,
        parts=np.stack([points[:, part].mean(axis=1) for part in PART_JOINTS], axis=1),
        joint_scores=np.full((len(times), 17), 0.8, np.float32),
    )


def jumper(times: Floats, hz: float = 1, facing: bool = True) -> Poses:
    """Somebody whose hands and feet part, meet and rebound at full speed, and never pass.

    From the front these are jumping jacks. From the side they are lunges on one leg.
    """
    poses = walker(times, stride_hz=0)
    opening = abs(np.sin(np.pi * hz * times))[:, None]
    at_rest = np.array([0.1, 0.1, 0, 0.06, 0.03, 0]) if facing else np.full(6, 0.01)
    half_widths = HEIGHT_PX * (at_rest + opening * [0, 0.12, 0.35, 0, 0.12, 0.25])
    middle = poses.centers[:, :1]
    poses.joints[:, 5::2, 0], poses.joints[:, 6::2, 0] = middle + half_widths, middle - half_widths
    poses.joints[:, 6::2, 1] = poses.joints[:, 5::2, 1]
    return poses


def with_noise(poses: Poses, pixels: float, unseen: float = 0, seed: int = 0) -> Poses:
    """Joints with Gaussian jitter, and a share of them unseen."""
    random = np.random.default_rng(seed)
    joints = poses.joints + pixels * random.standard_normal(poses.joints.shape, np.float32)
    joints[random.random(joints.shape[:2]) < unseen] = np.nan
    return replace(poses, joints=joints)


def with_flips(times: Floats, poses: Poses, every_s: float = 3, seed: int = 0) -> Poses:
    """Now and then the legs, the arms or all joints change sides, for up to half a second."""
    random = np.random.default_rng(seed)
    joints = poses.joints.copy()
    for earliest in np.arange(times[0], times[-1], every_s):
        first = min(times.searchsorted(earliest + random.uniform(0, every_s - 1)), len(times) - 1)
        rows = slice(first, times.searchsorted(times[first] + random.uniform(0, 0.7) ** 2, "right"))
        part = (slice(13, 17), slice(7, 11), slice(0, 17))[random.integers(3)]
        joints[rows, part] = poses.joints[rows, MIRRORED_JOINTS[part]]
    return replace(poses, joints=joints)


def recording_of(times: Floats, *people: Poses) -> Recording:
    """People with IDs from 1 up, each with a row for every time. Rows that score 0 are left out."""
    frames = np.arange(len(times))
    poses = Poses.concatenate(people)
    poses = replace(poses, ids=np.repeat(np.arange(1, len(people) + 1, dtype=np.int32), len(times)))
    rows = np.arange(len(poses)).reshape(len(people), len(times)).T.ravel()
    rows = rows[poses.scores[rows] > 0]
    return Recording(SIZE, frames, times, rows % len(times), poses[rows])


def store_of(recording: Recording, path: Path) -> Store:
    """A new results file that holds a recording."""
    store = Store(path, create=True)
    store.write("size", recording.size)
    for frame, time_s in zip(recording.frames.tolist(), recording.times.tolist(), strict=True):
        store.append(frame, time_s, recording.at(frame))
    store.commit()
    store.write("outcome", {"problem": None})
    return store
