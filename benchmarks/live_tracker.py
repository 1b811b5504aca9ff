"""The live tracker's cost, jitter and lag: ``python -m benchmarks.live_tracker [VIDEO...]``."""

import argparse
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from app.commands.options import add_model_options, model_choice
from core.inference.models import load_estimator
from core.poses import Floats, Poses
from core.skeleton import JOINTS
from core.video.frame import Frame
from core.video.sources import open_clip
from trackers import create_tracker

WRISTS = [JOINTS.index("left_wrist"), JOINTS.index("right_wrist")]
STILL_RANGE = 0.03
"""A joint stands still if it stays within this share of the person's size for a second."""
FAST_SPEED = 0.5
"""In person sizes a second."""


def cost_ms(people: int, live: bool) -> float:
    """The median processor time of an update, with people who cross in a panning 720p picture."""
    rng = np.random.default_rng(0)
    wall = cv2.resize(rng.integers(0, 255, (36, 128, 3), np.uint8), (1024, 288)).astype(np.uint8)
    starts, speeds = rng.uniform(0, 1100, (people, 1)), rng.uniform(-100, 100, (people, 1))
    tops, shape = rng.uniform(200, 400, (people, 1)), rng.uniform(0, (100, 280), (people, 24, 2))
    tracker, costs = create_tracker(live=live), []
    for index in range(500):
        corners = np.hstack([np.abs((starts + speeds * index / 30) % 2200 - 1100), tops])
        points = (corners[:, None] + shape + rng.normal(size=shape.shape)).astype(np.float32)
        boxes = np.hstack([corners, np.add(corners, (100, 280))])
        poses = replace(
            Poses.from_boxes(boxes, np.full(people, 0.8)),
            joints=points[:, :17],
            parts=points[:, 17:],
            joint_scores=np.ones((people, 17), np.float32),
        )
        frame = Frame.from_picture(wall[:, index : index + 512].copy())
        frame.first_picture()
        frame = replace(frame, size=(1280, 720))
        began = time.thread_time()
        tracker.update(poses, index / 30, frame)
        costs.append(time.thread_time() - began)
    return 1000 * float(np.median(costs))


def follow(found: Iterable[tuple[Frame, Poses]]) -> tuple[Floats, Floats]:
    """The measured and smoothed joints of the longest track, (F, 17, 2), in units of its size."""
    trackers = create_tracker(live=False), create_tracker(live=True)
    frames = [
        [each.update(poses, frame.time_s, frame) for each in trackers] for frame, poses in found
    ]
    everybody = Poses.concatenate([measured for measured, _ in frames])
    longest = np.bincount(everybody.ids, minlength=1).argmax()
    joints = np.full((2, len(frames), len(JOINTS), 2), np.nan)
    for index, pair in enumerate(frames):
        if longest in pair[0].ids:
            joints[:, index] = [poses.joints[poses.ids == longest][0] for poses in pair]
    boxes = everybody.boxes[everybody.ids == longest]
    measured, smoothed = joints / np.median((boxes[:, 2:] - boxes[:, :2]).max(1))
    return measured, smoothed


def jitter(measured: Floats, smoothed: Floats, rate: float) -> float:
    """The smoothed frame-to-frame movement of still joints, as a share of the measured (RMS)."""
    window = max(round(rate), 5)
    seconds = sliding_window_view(measured, window, axis=0)
    still = np.ptp(seconds, axis=-1).max(-1) < STILL_RANGE
    middles = slice(window // 2, window // 2 + len(still))
    raw, calm = (np.diff(each, axis=0, prepend=0)[middles][still] for each in (measured, smoothed))
    return float(np.linalg.norm(calm) / np.linalg.norm(raw)) if still.any() else np.nan


def lag(measured: Floats, smoothed: Floats, rate: float) -> float:
    """How many frames fast wrists trail by, along their path."""
    steps = (measured[4:, WRISTS] - measured[:-4, WRISTS]) / 4
    behind = (measured - smoothed)[2:-2, WRISTS]
    fast = (np.linalg.norm(steps, axis=-1) * rate > FAST_SPEED) & ~np.isnan(behind[..., 0])
    steps, behind = steps[fast], behind[fast]
    return float(np.vdot(behind, steps) / np.vdot(steps, steps)) if fast.any() else np.nan


def main() -> None:
    """The command."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.live_tracker")
    parser.add_argument("videos", nargs="*", type=Path, metavar="VIDEO")
    add_model_options(parser)
    args = parser.parse_args()
    for people in (1, 10, 20):
        plain, live = cost_ms(people, live=False), cost_ms(people, live=True)
        print(f"{people:2} people: {plain:.2f} ms a frame, {live:.2f} ms with smoothing")
    for video in args.videos:
        clip = open_clip(video)
        joints = follow(load_estimator(model_choice(args)).estimate_all(clip.frames()))
        print(
            f"{video.name}: jitter {jitter(*joints, clip.frame_rate):.2f} of the measured, "
            f"lag {lag(*joints, clip.frame_rate):.2f} frames"
        )


if __name__ == "__main__":
    main()
