import subprocess
import sys
import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest
from safetensors.numpy import save_file

from core.dpm.detection import suppress
from core.dpm.estimator import DpmEstimator
from core.dpm.geometry import part_boxes
from core.dpm.model import SHIPPED, PartModel, find_weights
from core.errors import UserError
from core.inference.estimator import DEFAULT_THRESHOLD, WEAKEST_SCORE, ModelChoice
from core.poses import Poses, box_overlap
from core.video.frame import Frame
from tests.helpers import assert_same_poses

WALKER = np.array([[35, 365, 165, 680]], np.float32)


def find(picture, **choice):
    return DpmEstimator(ModelChoice("dpm", **choice)).estimate(Frame.from_picture(picture))


def walker(people, box=WALKER):
    overlap = box_overlap(box, people.boxes)[0]
    assert overlap.max() > 0.55
    return people[[overlap.argmax()]]


@pytest.mark.parametrize("quality", ["fast", "balanced", "accurate"])
def test_finds_the_demos_walker_with_six_parts_and_no_joints(picture, quality):
    people = find(picture, quality=quality)
    person = walker(people)
    assert person.scores[0] > (WEAKEST_SCORE if quality == "fast" else DEFAULT_THRESHOLD)
    assert (np.diff(people.scores) <= 0).all() and people.scores.min() >= WEAKEST_SCORE
    assert np.isnan(people.joints).all() and np.isnan(people.joint_scores).all()
    assert np.isnan(person.parts[0, 6]).all()
    parts = person.parts[0, :6]
    assert ((parts > WALKER[0, :2] - 20) & (parts < WALKER[0, 2:] + 20)).all()
    assert np.ptp(parts[:, 1]) > 180
    boxes = part_boxes(person)[0]
    np.testing.assert_allclose(boxes[:, 2:] - boxes[:, :2], 80, rtol=0.2)


def test_a_mirrored_picture_gives_the_mirrored_person(picture):
    picture = np.ascontiguousarray(picture[208:, :512])
    box = WALKER - (0, 208, 0, 208)
    plain = walker(find(picture), box)
    turned = walker(
        find(cv2.flip(picture, 1)), box[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + [512, 0] * 2
    )
    # Cells are counted from the left, so the two pictures are not cut up quite alike.
    assert turned.scores == pytest.approx(plain.scores, abs=0.2)
    np.testing.assert_allclose(turned.parts * (-1, 1) + (512, 0), plain.parts, atol=20)


def test_somebody_cut_by_the_border_keeps_their_size(picture):
    person = walker(find(picture[:620]), np.minimum(WALKER, 620))
    assert person.boxes[0, 3] == 620
    np.testing.assert_allclose(np.diff(part_boxes(person)[0, :, 1::2]), 80, rtol=0.2)


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (900, 3), (36, 16), (72, 33), (240, 320)])
def test_a_blank_picture_of_any_shape_has_nobody(size):
    assert not len(find(np.full((*size, 3), 128, np.uint8)))


def test_many_frames_give_the_same_in_order_and_leave_no_thread(picture, monkeypatch):
    monkeypatch.setattr(cv2, "getNumThreads", lambda: 2)
    threads = threading.active_count()
    estimator = DpmEstimator(ModelChoice("dpm", quality="fast", max_people=1))
    frames = [Frame.from_picture(picture[300:, shift:500], shift) for shift in range(0, 80, 16)]
    results = list(estimator.estimate_all(frames))
    assert [frame for frame, _ in results] == frames
    for frame, people in results:
        assert len(people) == 1
        assert_same_poses(people, estimator.estimate(frame))
    assert threading.active_count() == threads


def test_suppression_keeps_neighbours_and_drops_repeats():
    boxes = [[10, 0, 50, 120], [12, 0, 52, 120], [20, 60, 40, 115], [40, 0, 80, 120], [-9, 0, 0, 9]]
    kept = suppress(Poses.from_boxes(boxes, [1, 1, 0.5, 2, 3]), 70, 200)
    np.testing.assert_allclose(kept.boxes, [[40, 0, 70, 120], [11, 0, 51, 120]], atol=1e-4)
    np.testing.assert_allclose(kept.centers[0], [60, 60])


def test_a_model_is_recognised_by_its_contents(tmp_path):
    model = PartModel.load(SHIPPED)
    model.save(tmp_path / "renamed")
    assert find_weights(str(tmp_path / "renamed")) == tmp_path / "renamed"
    np.testing.assert_array_equal(PartModel.load(tmp_path / "renamed").weights, model.weights)
    save_file({"root": model.root}, tmp_path / "network")
    assert find_weights(str(tmp_path / "network")) is None
    assert find_weights(str(tmp_path)) is None


@pytest.mark.parametrize(
    "change",
    [
        {"bias": np.array([np.nan], np.float32)},
        {"anchors": np.full((6, 2), 99, np.int32)},
        {"root": np.zeros((31, 14, 6), np.float32)},
        {"calibration": np.zeros(2, np.float32)},
    ],
)
def test_an_unfit_model_is_refused_by_name(tmp_path, change):
    replace(PartModel.load(SHIPPED), **change).save(tmp_path / "unfit")
    with pytest.raises(UserError, match="unfit"):
        PartModel.load(tmp_path / "unfit")


@pytest.mark.parametrize("length", [0, 5, 200, -1])
def test_a_truncated_model_is_refused_by_name(tmp_path, length):
    (tmp_path / "short").write_bytes(SHIPPED.read_bytes()[:length])
    with pytest.raises(UserError, match="short"):
        PartModel.load(tmp_path / "short")


def test_needs_no_neural_network_library():
    code = "import sys, core.dpm.estimator, core.dpm.training; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=SHIPPED.parents[1]).returncode == 0
