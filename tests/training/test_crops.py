from dataclasses import replace

import pytest
import torch

from core.network.sampling import sample
from core.training.annotations import read_annotations
from core.training.bank import Bank
from core.training.colour import spoil
from core.training.crops import Cropper
from core.training.recipe import RECIPES
from core.training.targets import gaussian_radius, make_targets

SIZE, STRIDE = 160, 8


def draw(path, recipe, seed):
    torch.manual_seed(seed)
    bank = Bank(read_annotations(path), torch.device("cpu"))
    return Cropper(bank, replace(RECIPES[recipe].augmentation, size=SIZE), 12, 20)()


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("seed", range(3))
def test_joints_stay_on_their_pixels_and_left_stays_left(make_set, recipe, seed):
    pixels, people = draw(make_set(), recipe, seed)
    blue, _, red = sample(pixels, people.joints, outside="border").unbind(1)
    in_view = (people.in_view & people.targets[..., None])[..., 5:]
    assert in_view.sum() > 50
    assert ((red + blue)[..., 5:][in_view] > 200).float().mean() > 0.97

    # Mirroring exchanges the labels, so every figure still faces the camera.
    across = people.joints[:, :, 5] - people.joints[:, :, 6]
    down = people.joints[:, :, 11] - people.joints[:, :, 5]
    turn = across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]
    assert (turn[people.targets] > 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_each_person_peaks_at_the_mean_of_their_joints(make_set, seed):
    _, people = draw(make_set(), "blaze", seed)
    targets = make_targets(people, SIZE, STRIDE, near_centers=False)
    assert torch.equal(targets.weights > 0, people.targets)
    for crop, person in people.targets.nonzero().tolist():
        joints = people.joints[crop, person][people.in_view[crop, person]] / STRIDE
        column, row = joints.mean(0).floor().clamp(min=0).long().tolist()
        assert targets.cells[crop, person].tolist() == [column, row]
        assert targets.heatmaps[crop, 0, row, column] == 1
    assert (targets.heatmaps[:, 0] == 1).sum() <= people.targets.sum()


def test_a_person_without_joints_is_neither_target_nor_background(make_set):
    def change(document):
        for person in document["annotations"]:
            person["keypoints"] = [0] * 51

    pixels, people = draw(make_set(change=change), "paper", 0)
    targets = make_targets(people, SIZE, STRIDE, near_centers=True)
    dots = torch.nn.functional.avg_pool2d(pixels.amax(1), STRIDE) > 80
    assert targets.heatmaps.max() == 0
    assert targets.weights.max() == 0
    assert targets.counted[:, 0][dots].float().mean() < 0.05
    assert targets.counted[:, 0].float().mean() > 0.3


def test_the_radius_is_centernets():
    assert gaussian_radius(torch.tensor([100.0, 20]), torch.tensor([100.0, 60])).tolist() == [27, 8]


def test_spoiled_pictures_stay_in_range():
    torch.manual_seed(0)
    pictures = 255 * torch.rand(32, 3, 16, 16).round()
    spoiled = spoil(pictures, 0.3)
    assert 0 <= spoiled.min() <= spoiled.max() <= 255
    assert (spoiled != pictures).flatten(1).any(1).all()
