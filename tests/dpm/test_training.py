import json

import cv2
import numpy as np
import pytest
from scipy.optimize import minimize

from app.cli import main
from core.dpm import training
from core.dpm.detection import detect
from core.dpm.examples import View, collect
from core.dpm.matching import Matcher
from core.dpm.model import SHIPPED, PartModel
from core.dpm.svm import fit_svm
from core.errors import UserError
from core.training.annotations import read_annotations


def scene(rng, with_person):
    """Clutter, and perhaps a stick figure whose limbs vary."""
    picture = np.full((170, 150, 3), 120, np.uint8)
    for ends in rng.integers(0, 170, (10, 2, 2)):
        cv2.line(picture, *ends.tolist(), rng.integers(60, 180, 3).tolist(), 3)
    if not with_person:
        return picture, []
    x, y, stride, arm = rng.integers((40, 10, 6, 10), (110, 40, 20, 20)).tolist()
    white = (255, 255, 255)
    cv2.circle(picture, (x, y + 10), 10, white, -1)
    for start, end in (
        ((0, 20), (0, 65)),
        ((0, 30), (arm, 60)),
        *(((0, 65), (s, 116)) for s in (stride, -stride)),
    ):
        cv2.line(picture, np.add(start, (x, y)).tolist(), np.add(end, (x, y)).tolist(), white, 8)
    return picture, [[x - 22, y, 44, 120]]


def write_set(folder, name, people):
    rng = np.random.default_rng(len(people))
    images, annotations = [], []
    for number, with_person in enumerate(people):
        picture, boxes = scene(rng, with_person)
        file_name = f"{name}{number}.png"
        cv2.imwrite(str(folder / file_name), picture)
        images.append({"id": number, "file_name": file_name, "width": 150, "height": 170})
        annotations += [{"id": number, "image_id": number, "bbox": box} for box in boxes]
    path = folder / f"{name}.json"
    path.write_text(json.dumps({"images": images, "annotations": annotations}))
    return path


def test_train_then_eval_finds_unseen_figures(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "ROOT_ROUNDS", 1)
    monkeypatch.setattr(training, "PART_ROUNDS", 2)
    train = write_set(tmp_path, "train", [True] * 32 + [False] * 3)
    test = write_set(tmp_path, "test", [True] * 8 + [False] * 2)
    weights, results = tmp_path / "out" / "dpm.safetensors", tmp_path / "results.json"
    arguments = ["--annotations", str(train), "--output", str(weights.parent)]
    assert main(["train", "--model", "dpm", *arguments]) == 0
    model = PartModel.load(weights)
    assert len(np.unique(model.anchors, axis=0)) == 6
    assert (model.springs[..., 1] > 0.0099).all()
    assert not len(PartModel.load(weights.with_name("dpm-root.safetensors")).parts)

    arguments = ["--annotations", str(test), "--results", str(results)]
    assert main(["eval", "--model", str(weights), *arguments]) == 0
    best = sorted(json.loads(results.read_text()), key=lambda result: -result["score"])[:8]
    truth = {a["image_id"]: a["bbox"] for a in json.loads(test.read_text())["annotations"]}
    assert {result["image_id"] for result in best} == truth.keys()
    for result in best:
        np.testing.assert_allclose(result["bbox"], truth[result["image_id"]], atol=12)


def test_pictures_without_people_are_refused_before_anything_is_written(tmp_path):
    pictures = read_annotations(write_set(tmp_path, "empty", [False] * 9))
    with pytest.raises(UserError, match="Too few upright people"):
        training.train_dpm(pictures, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_labelled_person_is_a_positive_and_never_a_negative(picture):
    rng = np.random.default_rng(0)
    model = PartModel.load(SHIPPED)
    picture = picture[320:, :300]
    box = detect(Matcher(model), picture, 4).boxes[:1]
    labelled = collect(model, [View(picture, box, box, True)], rng)
    unlabelled = collect(model, [View(picture, box[:0], box[:0], True)], rng)
    [margin] = labelled.positives @ model.weights
    assert (labelled.negatives @ model.weights < margin).all()
    assert (unlabelled.negatives @ model.weights).max() == pytest.approx(margin, abs=1e-3)


def test_parts_go_on_the_roots_strongest_regions():
    root = PartModel.blank()
    spots = [(0, 0), (0, 3), (4, 2), (8, 0), (11, 0), (11, 3)]
    for rank, (row, column) in enumerate(spots):
        root.root[0, row : row + 3, column : column + 3] = 1 + rank % 2
    np.testing.assert_allclose(training.add_parts(root).anchors, 2 * np.array(spots), atol=1)


@pytest.mark.parametrize("bound", [-np.inf, 0.3])
def test_svm_reaches_the_minimum_that_a_general_solver_finds(bound):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.float32([1, -1]), 30)
    points = rng.standard_normal((60, 3), np.float32) + labels[:, None] * np.float32([1, -0.5, 0])
    examples = np.hstack([points + 5, np.ones((60, 1), np.float32)])
    lowest = np.float32([-np.inf, bound, -np.inf, -np.inf])

    def objective(weights):
        hinge = (1 - labels * (examples @ weights)).clip(0)
        return weights[:3] @ weights[:3] / 2 + 0.1 * hinge.sum()

    weights = fit_svm(examples, labels, 0.1, lowest, rng)
    best = minimize(objective, [0, 1, 0, 0], method="SLSQP", bounds=[(b, None) for b in lowest])
    assert weights[1] >= lowest[1]
    assert objective(weights) == pytest.approx(best.fun, rel=0.02)
