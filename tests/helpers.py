"""Videos and cameras whose pictures show their own frame number, and a model that reads it."""

import time
from dataclasses import fields, replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from core.poses import Poses
from core.video.frame import Frame
from core.video.live import LiveSource

ROOT = Path(__file__).parents[1]
SIZE = (160, 96)
BITS = 12

STANDING = np.array(
    [
        *[(0.5, 0.08), (0.55, 0.06), (0.45, 0.06), (0.6, 0.08), (0.4, 0.08)],
        *[(0.75, 0.2), (0.25, 0.2), (0.85, 0.37), (0.15, 0.37), (0.9, 0.52), (0.1, 0.52)],
        *[(0.65, 0.52), (0.35, 0.52), (0.66, 0.74), (0.34, 0.74), (0.67, 0.96), (0.33, 0.96)],
    ],
    np.float32,
)
"""A person's joints, as shares of their box."""


def numbered_picture(number, size=SIZE):
    """The number in binary across the top half, above a red left and a blue right quarter."""
    cells = np.zeros((2, BITS, 3), np.uint8)
    cells[0] = 255 * ((number >> np.arange(BITS)) & 1)[:, None]
    cells[1, : BITS // 2], cells[1, BITS // 2 :] = (40, 40, 200), (200, 40, 40)
    return cv2.resize(cells, size, interpolation=cv2.INTER_NEAREST)


def frame_number(picture):
    """The number that an upright ``numbered_picture`` shows, at any size."""
    height, width = picture.shape[:2]
    columns = ((np.arange(BITS) + 0.5) * width / BITS).astype(int)
    return int((picture[height // 4, columns].mean(axis=1) > 128) @ (1 << np.arange(BITS)))


def write_video(
    path,
    frames=30,
    size=SIZE,
    *,
    rate=30,
    times=None,
    codec="libx264",
    pixels="yuv420p",
    options=None,
    muxer_options=None,
    draw=numbered_picture,
    prepare=None,
    sound_s=0,
):
    """Write a numbered video. ``times`` are whole milliseconds; ``prepare`` gets the stream."""
    tick = Fraction(1, 1000) if times is not None else 1 / Fraction(rate)
    stamps = range(frames) if times is None else [round(t * 1000) for t in times]
    with av.open(f"file:{path}", "w", container_options=muxer_options or {}) as container:
        stream = container.add_stream(codec, rate, options or {})
        stream.cctx.width, stream.cctx.height = size
        stream.cctx.pix_fmt = pixels
        stream.cctx.thread_count = 1
        stream.time_base = stream.cctx.time_base = tick
        if prepare:
            prepare(stream)
        if sound_s:
            _write_silence(container, sound_s)
        for number, stamp in enumerate(stamps):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(draw(number, size)), "bgr24")
            frame.pts, frame.time_base = stamp, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(path)


def write_sound(path, seconds=1):
    with av.open(str(path), "w") as container:
        _write_silence(container, seconds)
    return path


def _write_silence(container, seconds):
    stream = container.add_stream("aac", 16000, layout="mono")
    samples = np.zeros((1, int(16000 * seconds)), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
    frame.sample_rate, frame.pts = 16000, 0
    container.mux([*stream.encode(frame), *stream.encode(None)])


def people_in(number, size=SIZE, count=2):
    """The people that ``FakeEstimator`` finds in a frame: each drifts right, then back."""
    width, height = size
    drift = abs((number + 100) % 200 - 100) / 1000
    lefts = (0.05 + 0.8 * np.arange(count) / max(count, 1) + drift) * width
    boxes = [(left, 0.1 * height, left + 0.2 * width, 0.9 * height) for left in lefts]
    poses = Poses.from_boxes(np.array(boxes), np.full(count, 0.9))
    corners, sides = poses.boxes[:, None, :2], poses.boxes[:, None, 2:] - poses.boxes[:, None, :2]
    joints = corners + STANDING * sides
    scores = np.full((count, len(STANDING)), 0.8, np.float32)
    return replace(
        poses, joints=joints, parts=joints[:, [0, 5, 7, 8, 11, 13, 14]], joint_scores=scores
    )


class FakeEstimator:
    """Finds ``people_in`` the number that a picture shows, and lists those numbers in ``seen``."""

    device = "CPU (fake)"
    notice = None

    def __init__(self, people=2, delay_s=0.0):
        self.people, self.delay_s = people, delay_s
        self.seen = []

    def estimate(self, frame):
        time.sleep(self.delay_s)
        number = frame_number(frame.picture())
        self.seen.append(number)
        return people_in(number, frame.size, self.people)

    def estimate_all(self, frames):
        for frame in frames:
            yield frame, self.estimate(frame)


def camera_frames(numbers, rate=30, size=SIZE):
    """Numbered frames, in real time."""
    for number in numbers:
        time.sleep(1 / rate)
        yield Frame.from_picture(numbered_picture(number, size), time_s=time.perf_counter())


def fake_camera(rate=30, size=SIZE):
    """A live source whose pictures show their frame's number."""
    return LiveSource("Fake camera", lambda: camera_frames(range(2**BITS), rate, size))


def wait_for(condition, timeout_s=20):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def assert_same_poses(poses, others):
    for field in fields(Poses):
        np.testing.assert_array_equal(getattr(poses, field.name), getattr(others, field.name))


def damaged(whole, chance):
    """Some bytes cut short, with a stretch zeroed, garbled or removed, or with bits flipped."""
    data = bytearray(whole)
    start, length = chance.randrange(len(data)), chance.choice([1, 8, 100, 2000])
    length = min(length, len(data) - start)
    kind = chance.choice(["cut", "zero", "garble", "remove", "flip"])
    if kind == "cut":
        del data[start:]
    elif kind == "flip":
        for _ in range(min(length, 30)):
            data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    else:
        fill = {"zero": bytes(length), "garble": chance.randbytes(length), "remove": b""}
        data[start : start + length] = fill[kind]
    return bytes(data)
