"""Live smoothing, which holds a point while it only trembles and lets go as soon as it moves.

Each point learns its own noise from the second differences of its measurements. The filter opens
when the point's drift from its smoothed place stands out from that noise, so the decision does
not depend on the frame rate or on how noisy the model is.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from core.poses import Floats, Poses
from core.skeleton import JOINTS, OKS_SIGMAS, PARTS

POINTS = len(JOINTS) + len(PARTS) + 1
SMOOTHED, MEASURED, STEP, DRIFT, NOISE = range(5)
STATE_SHAPE = (5, POINTS)
"""A state is complex, x + iy, and NaN for a point that was not seen."""

RESTING_GAIN = 0.06
DRIFT_GAIN = 0.3
NOISE_GAIN = 0.08
OPENING = 2.6
"""The drift, in units of the noise, at which the filter is half open."""
LEAST_NOISE, MOST_NOISE = 0.15, 0.4
"""As shares of the labelling spread, so that an eye follows more tightly than a hip."""

_SPREADS = np.append(OKS_SIGMAS, np.full(POINTS - len(JOINTS), OKS_SIGMAS.mean()))


def smooth(states: NDArray[np.complex64], poses: Poses) -> tuple[NDArray[np.complex64], Poses]:
    """The new states and the smoothed poses, given one state for each person."""
    points = np.concatenate([poses.joints, poses.parts, poses.centers[:, None]], 1, dtype="f4")
    measured = points.view(np.complex64)[..., 0]
    spread = _SPREADS * (poses.boxes[:, 2:] - poses.boxes[:, :2]).max(1, keepdims=True, initial=1)
    fresh = np.isnan(states[:, SMOOTHED])
    before = np.where(fresh, measured, states[:, SMOOTHED])
    step = measured - states[:, MEASURED]
    error = measured - before
    drift = np.where(fresh, 0, states[:, DRIFT] + DRIFT_GAIN * (error - states[:, DRIFT]))

    noise: Floats = states[:, NOISE].real
    noise = np.where(np.isnan(noise), LEAST_NOISE * spread, noise)
    tremble = np.abs(step - states[:, STEP]) / np.sqrt(6)
    change = np.minimum(tremble, 2.5 * noise) - noise
    noise = noise + NOISE_GAIN * np.where(np.isnan(change), 0, change)
    noise = noise.clip(LEAST_NOISE * spread, MOST_NOISE * spread)

    moving = np.square(np.square(np.square(np.minimum(np.abs(drift) / (OPENING * noise), 10))))
    smoothed = before + error * ((moving + RESTING_GAIN) / (moving + 1))
    states = np.stack([smoothed, measured, step, drift, noise], 1, dtype=np.complex64)
    points = states[:, SMOOTHED, :, None].copy().view(np.float32)
    joints, parts = points[:, : len(JOINTS)], points[:, len(JOINTS) : -1]
    return states, replace(poses, joints=joints, parts=parts, centers=points[:, -1])
