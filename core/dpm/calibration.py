"""Turning a model's margins into scores, on pictures that it was not trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from core.dpm.detection import SEARCHES, detect
from core.dpm.matching import Matcher
from core.dpm.model import PartModel
from core.poses import Floats, box_overlap
from core.training.annotations import LabelledPicture
from core.video.frame import resize

_MOST_PICTURES = 500


def calibrate(model: PartModel, pictures: Sequence[LabelledPicture]) -> PartModel:
    """Fit the score to the chance that a detection is a labelled person (Platt scaling)."""
    matcher = Matcher(model)
    search = SEARCHES["balanced"]
    margins, hits = [], []
    for labelled in pictures[:: 1 + len(pictures) // _MOST_PICTURES]:
        picture = labelled.read()
        size = (picture.shape[1], picture.shape[0])
        searched = search.size(size)
        found = detect(matcher, resize(picture, searched), search.levels_per_octave)
        overlap = box_overlap(found.boxes, labelled.boxes * np.tile(np.divide(searched, size), 2))
        margins.append(found.scores)
        hits.append(overlap.max(axis=1, initial=0) >= 0.5)
    return replace(model, calibration=_fit_logistic(np.concatenate(margins), np.concatenate(hits)))


def _fit_logistic(margins: Floats, hits: Floats) -> Floats:
    """The targets stop short of 0 and 1, so that a few perfect results give a finite slope."""
    targets = np.where(hits, 1 - 1 / (hits.sum() + 2), 1 / ((hits == 0).sum() + 2))

    def loss(line: Floats) -> float:
        log_odds = line[0] * margins.astype(np.float64) + line[1]
        return float(np.sum(np.logaddexp(0, log_odds) - targets * log_odds))

    return np.asarray(minimize(loss, (1, 0), bounds=((0.1, 50), (None, None))).x, np.float32)
