"""A linear support vector machine whose weights can be bounded from below."""

import numpy as np

from core.poses import Floats

_BIAS_SCALE = 2.0
_TOLERANCE = 0.05
_MOST_PASSES = 200
_FULL_PASS_EVERY = 5


def fit_svm(
    examples: Floats, labels: Floats, cost: float, lowest: Floats, rng: np.random.Generator
) -> Floats:
    """Minimise half the squared weights plus ``cost`` times the summed hinge loss.

    The last column of ``examples`` is 1, for the bias, and labels are 1 or -1. No weight ends under
    its ``lowest``. The method is coordinate descent on the dual. Centering the examples speeds it
    up and all but frees the bias from the penalty.
    """
    mean = examples.mean(axis=0)
    signed = examples - mean
    signed[:, -1] = _BIAS_SCALE
    signed *= labels[:, None]
    lengths = np.einsum("ij,ij->i", signed, signed).tolist()
    bounded = np.flatnonzero(np.isfinite(lowest))
    bounds, bounded_columns = lowest[bounded], signed[:, bounded]

    duals = np.zeros(len(signed))
    weights = np.maximum(lowest, 0).astype(np.float32)
    unclamped = np.zeros(len(bounded), np.float32)
    for done in range(_MOST_PASSES):
        if done % _FULL_PASS_EVERY == 0:
            slopes = signed @ weights - 1
            wrong = np.where(slopes > 0, slopes * (duals > 0), -slopes * (duals < cost))
            if wrong.max() < _TOLERANCE:
                break
            active = np.flatnonzero((wrong > 0) | (np.abs(slopes) < _TOLERANCE))
        for row in rng.permutation(active).tolist():
            dual = float(duals[row])
            wanted = dual + (1 - float(signed[row] @ weights)) / lengths[row]
            if step := min(max(wanted, 0.0), cost) - dual:
                duals[row] = min(max(wanted, 0.0), cost)
                weights += step * signed[row]
                unclamped += step * bounded_columns[row]
                weights[bounded] = np.maximum(unclamped, bounds)
    weights[-1] = _BIAS_SCALE * weights[-1] - weights[:-1] @ mean[:-1]
    return weights
