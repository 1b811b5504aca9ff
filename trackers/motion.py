"""A Kalman filter for boxes, on true time steps, for many people at once.

A box is four independent coordinates: middle, top, bottom and width. Each has a velocity that
fades, so a hidden person's box coasts to a halt. Noise is in units of the person's size, and each
coordinate learns how restless it is, which lets one set of constants suit walkers and dancers.

A state is an array of shape (..., 6, 4): the rows named below, by the four coordinates.
"""

import numpy as np

from core.poses import Floats

PLACE, SPEED, PLACE_VARIANCE, COVARIANCE, SPEED_VARIANCE, RESTLESSNESS = range(6)
STATE_SHAPE = (6, 4)

MEASUREMENT_NOISE = np.array([0.014, 0.014, 0.01, 0.055])
DOUBT = 8.5
"""How much the noise of a measurement grows as its score falls from 1 to 0."""
ACCELERATION_NOISE = np.array([0.9, 0.15, 0.18, 0.25])
WANDER_NOISE = np.array([0.065, 0.06, 0.033, 0.32])
FIRST_SPEED_NOISE = np.array([0.65, 0.25, 0.25, 0.25])
SPEED_MEMORY_S = np.array([2.5, 0.16, 0.16, 0.35])
RESTLESSNESS_MEMORY_S = 0.5
RESTLESSNESS_RANGE = (0.03, 20.0)
USUAL_SURPRISE = 0.55
"""The squared, standardised error at which a coordinate's restlessness stays as it is."""
USUAL_VARIANCE = 0.05**2

_FROM_CORNERS = np.array([[0.5, 0, 0, -1], [0, 1, 0, 0], [0.5, 0, 0, 1], [0, 0, 1, 0]])
_TO_CORNERS = np.linalg.inv(_FROM_CORNERS)
_TO_MIDDLES = (_TO_CORNERS[:, :2] + _TO_CORNERS[:, 2:]) / 2


def start(boxes: Floats, scores: Floats) -> Floats:
    """The states of people who have been seen once."""
    states = np.zeros((len(boxes), *STATE_SHAPE))
    states[:, PLACE] = boxes @ _FROM_CORNERS
    states[:, PLACE_VARIANCE] = _noise(scores)
    states[:, SPEED_VARIANCE] = FIRST_SPEED_NOISE**2
    states[:, RESTLESSNESS] = 1
    return states


def predict(states: Floats, step_s: float | Floats) -> Floats:
    """The states ``step_s`` later: one number, or (N, 1)."""
    place, speed, variance, covariance, speed_variance, restlessness = states.swapaxes(0, 1)
    kept = np.exp(-step_s / SPEED_MEMORY_S)
    reach = SPEED_MEMORY_S * (1 - kept)
    push = ACCELERATION_NOISE**2
    carried = covariance + reach * speed_variance
    after = states.copy()
    after[:, PLACE] = place + reach * speed
    after[:, SPEED] = kept * speed
    after[:, PLACE_VARIANCE] = (
        variance
        + reach * (covariance + carried)
        + restlessness * ((push * reach**2 / 3 + WANDER_NOISE**2) * step_s)
    )
    after[:, COVARIANCE] = kept * carried + restlessness * (push * reach**2 / 2)
    after[:, SPEED_VARIANCE] = kept**2 * speed_variance + restlessness * (
        push * SPEED_MEMORY_S * (1 - kept**2) / 2
    )
    return after


def correct(states: Floats, boxes: Floats, scores: Floats, step_s: float | Floats) -> Floats:
    """The predicted states after each has seen its box."""
    place, speed, variance, covariance, speed_variance, restlessness = states.swapaxes(0, 1)
    error = boxes @ _FROM_CORNERS - place
    spread = variance + _noise(scores)
    gain, speed_gain = variance / spread, covariance / spread
    surprise = np.minimum((error / sizes(states)) ** 2 / (spread * USUAL_SURPRISE), 5)
    restlessness = restlessness * (1 - np.expm1(-step_s / RESTLESSNESS_MEMORY_S) * (surprise - 1))
    after = np.empty_like(states)
    after[:, PLACE] = place + gain * error
    after[:, SPEED] = speed + speed_gain * error
    after[:, PLACE_VARIANCE] = variance - gain * variance
    after[:, COVARIANCE] = covariance - gain * covariance
    after[:, SPEED_VARIANCE] = speed_variance - speed_gain * covariance
    after[:, RESTLESSNESS] = restlessness.clip(*RESTLESSNESS_RANGE)
    return after


def fit(states: Floats, boxes: Floats, scores: Floats) -> Floats:
    """(N, M) the log-likelihood of each box under each state."""
    error = (boxes @ _FROM_CORNERS - states[:, None, PLACE]) / sizes(states)[:, None]
    return log_likelihood(error, states[:, None, PLACE_VARIANCE] + _noise(scores))


def log_likelihood(error: Floats, variance: Floats) -> Floats:
    """Student's t with two degrees of freedom, which forgives one edge that jumps."""
    each = 1.5 * np.log1p(error**2 / (2 * variance))
    return -(each + 0.5 * np.log(variance / USUAL_VARIANCE)) @ np.ones(4)


def shift(states: Floats, offset: Floats) -> None:
    """Move the states, in place, by the camera's (x, y)."""
    states[:, PLACE, :3] += offset[[0, 1, 1]]


def corners(states: Floats) -> Floats:
    """(N, 4) the states as boxes."""
    return states[:, PLACE] @ _TO_CORNERS


def middles(states: Floats) -> Floats:
    """(N, 2) the middle of each box."""
    return states[:, PLACE] @ _TO_MIDDLES


def sizes(states: Floats) -> Floats:
    """(N, 1) the longer side of each box."""
    place = states[:, PLACE]
    return np.maximum(np.maximum(place[:, 2:3] - place[:, 1:2], place[:, 3:]), 1)


def _noise(scores: Floats) -> Floats:
    return (MEASUREMENT_NOISE * (1 + DOUBT * (1 - scores[:, None]))) ** 2
