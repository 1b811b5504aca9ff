"""Training a deformable part model by latent SVM."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from core.dpm.calibration import calibrate
from core.dpm.examples import Examples, collect, random_view, upright_people
from core.dpm.features import mirror
from core.dpm.geometry import PART_COUNT, PART_SIDE
from core.dpm.model import PartModel
from core.dpm.svm import fit_svm
from core.errors import UserError
from core.poses import Floats
from core.training.annotations import LabelledPicture

ROOT_ROUNDS, PART_ROUNDS = 3, 6

_COST = 0.008
_HELD_OUT_EVERY = 8
_MOST_PICTURES = 1500
_POSITIVE_ROUNDS = 4
_MOST_POSITIVES, _MOST_NEGATIVES = 8000, 14000
_FIRST_SPRING, _WEAKEST_SPRING = 0.05, 0.01
_SPRING_SCALE = 0.25
_BOX_RIDGE = 200.0


def train_dpm(
    samples: Sequence[LabelledPicture],
    output: Path,
    seed: int = 0,
    report: Callable[[str], None] = print,
) -> Path:
    """Train on people's boxes, and return the model's file in the folder ``output``.

    The root filter, as it was before it got parts, is saved beside it. One picture in eight is
    kept out of training, to calibrate the scores.
    """
    held_out = samples[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    pictures = [s for number, s in enumerate(samples, 1) if number % _HELD_OUT_EVERY]
    if not all(any(len(upright_people(s)) for s in group) for group in (pictures, held_out)):
        raise UserError(
            "Too few upright people to train the part model: it needs them both in and outside "
            f"every {_HELD_OUT_EVERY}th picture, at 60 pixels tall or more"
        )
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {output}: {error.strerror}") from error

    trainer = Trainer(pictures, np.random.default_rng(seed), report)
    with threadpool_limits(1, "blas"):
        root = trainer.refine(trainer.first_root(), ROOT_ROUNDS, "Root")
        calibrate(root, held_out).save(output / "dpm-root.safetensors")
        model = trainer.refine(add_parts(root), PART_ROUNDS, "Parts")
        calibrate(model, held_out).save(output / "dpm.safetensors")
    return output / "dpm.safetensors"


class Trainer:
    """Alternates between choosing placements and fitting weights."""

    def __init__(
        self,
        pictures: Sequence[LabelledPicture],
        rng: np.random.Generator,
        report: Callable[[str], None],
    ) -> None:
        self._pictures, self._rng, self._report = pictures, rng, report

    def first_root(self) -> PartModel:
        """An ordinary SVM on the labelled windows, turned to face one way, and on random ones."""
        model = PartModel.blank()
        examples = self._collect(model)
        if not (len(examples.positives) and len(examples.negatives)):
            raise UserError("The pictures are too small or too crowded to train the part model")
        windows = examples.positives[:, :-1].reshape(-1, *model.root.shape)
        examples.positives[:, :-1] = _face_one_way(windows).reshape(len(windows), -1)
        self._report(f"First root filter: {len(windows)} people")
        return self._fit(model, examples.positives, examples.negatives[:_MOST_NEGATIVES])

    def refine(self, model: PartModel, rounds: int, stage: str) -> PartModel:
        """Rounds of latent SVM, each on new views of the pictures."""
        recent: list[Examples] = []
        negatives = np.empty((0, len(model.weights)), np.float32)
        for number in range(1, rounds + 1):
            examples = self._collect(model)
            negatives = np.vstack([negatives, examples.negatives])
            negatives = negatives[np.argsort(-(negatives @ model.weights))[:_MOST_NEGATIVES]]
            recent = [replace(examples, negatives=negatives[:0].copy()), *recent][:_POSITIVE_ROUNDS]
            positives = np.vstack([e.positives for e in recent])[:_MOST_POSITIVES]
            model = self._fit(model, positives, negatives)
            margins = negatives @ model.weights
            losses = np.concatenate([1 - positives @ model.weights, 1 + margins]).clip(0)
            self._report(
                f"{stage}, round {number} of {rounds}: {len(positives)} positives, "
                f"{len(examples.negatives)} new hard negatives, hinge loss {losses.sum():.0f}"
            )
            negatives = negatives[margins > -1.25]
        edges = np.vstack([e.edges for e in recent])[:_MOST_POSITIVES]
        return replace(model, box_weights=_fit_boxes(positives, edges))

    def _collect(self, model: PartModel) -> Examples:
        chosen = self._rng.permutation(len(self._pictures))[:_MOST_PICTURES]
        views = (random_view(self._pictures[index], self._rng) for index in chosen)
        return collect(model, views, self._rng)

    def _fit(self, model: PartModel, positives: Floats, negatives: Floats) -> PartModel:
        springs = slice(-1 - model.springs.size, -1)
        examples = np.vstack([positives, negatives])
        examples[:, springs] *= _SPRING_SCALE
        labels = np.repeat(np.array([1, -1], np.float32), [len(positives), len(negatives)])
        lowest = np.full(len(model.weights), -np.inf, np.float32)
        lowest[springs][1::2] = _WEAKEST_SPRING / _SPRING_SCALE
        weights = fit_svm(examples, labels, _COST, lowest, self._rng)
        weights[springs] *= _SPRING_SCALE
        return model.with_weights(weights)


def add_parts(root: PartModel) -> PartModel:
    """Cut six parts, from top to bottom, out of the strongest regions of the enlarged root."""
    fine = np.array(
        [cv2.resize(plane, None, None, 2, 2, cv2.INTER_CUBIC) for plane in root.root], np.float32
    )
    energy = np.square(fine[:9].clip(0)).sum(axis=0)
    corners = []
    for _ in range(PART_COUNT):
        covered = sliding_window_view(energy, (PART_SIDE, PART_SIDE)).sum(axis=(2, 3))
        row, column = divmod(int(covered.argmax()), covered.shape[1])
        energy[row : row + PART_SIDE, column : column + PART_SIDE] = 0
        corners.append((row, column))
    corners.sort()
    parts = np.array([fine[:, r : r + PART_SIDE, c : c + PART_SIDE] for r, c in corners])
    model = PartModel.blank(PART_COUNT)
    model.springs[..., 1] = _FIRST_SPRING
    return replace(
        model, root=root.root, parts=parts / 4, bias=root.bias, anchors=np.array(corners, np.int32)
    )


def _face_one_way(windows: Floats) -> Floats:
    """Mirror the windows that lie on one side of the main direction of their asymmetry."""
    mirrored = mirror(windows)
    asymmetry = (windows - mirrored).reshape(len(windows), -1)
    sides = asymmetry @ asymmetry[0]
    for _ in range(30):
        sides = asymmetry @ (np.sign(sides) @ asymmetry)
    return np.where((sides < 0)[:, None, None, None], mirrored, windows)


def _fit_boxes(positives: Floats, edges: Floats) -> Floats:
    """Ridge regression from a placement's features to the labelled box, with a free constant."""
    mean, mean_edges = positives.mean(axis=0), edges.mean(axis=0)
    centered = positives - mean
    gram = centered @ centered.T + _BOX_RIDGE * np.eye(len(centered), dtype=np.float32)
    weights = np.linalg.solve(gram, edges - mean_edges).T.astype(np.float32) @ centered
    weights[:, -1] = mean_edges - weights @ mean
    return weights
