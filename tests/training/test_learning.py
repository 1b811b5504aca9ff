from dataclasses import replace

import pytest
import torch

from core.network.decoding import Decoder
from core.network.head import Switches
from core.network.model import AdaptivePose
from core.training.annotations import read_annotations
from core.training.bank import Bank
from core.training.crops import Cropper
from core.training.losses import Objective, focal
from core.training.optimisers import make_optimisers, orthogonalise, set_rates
from core.training.recipe import RECIPES, rate_factor
from core.training.stepper import Stepper
from core.training.targets import make_targets


def one_batch(path, recipe):
    torch.manual_seed(1)
    bank = Bank(read_annotations(path), torch.device("cpu"))
    pixels, people = Cropper(bank, replace(RECIPES["paper"].augmentation, size=96), 2, 4)()
    return pixels, people, make_targets(people, 96, 8, recipe.near_centers)


def test_a_network_fitted_to_two_crops_decodes_their_joints(make_set):
    recipe = replace(RECIPES["blaze"], learning_rate=4e-3)
    pixels, people, targets = one_batch(make_set(people=1), recipe)
    network = AdaptivePose("blaze")
    network.backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 96, 24, 8, 8), torch.nn.ReLU())
    network.backbone.append(torch.nn.Conv2d(96, 96, 3, padding=1))
    objective = Objective(network, recipe.losses)
    optimisers = make_optimisers(network, recipe)
    step = Stepper(lambda: objective(pixels, targets), optimisers, replay=False)
    for done in range(100):
        set_rates(optimisers, rate_factor("linear", done / 100))
        step()
    with torch.no_grad():
        found = Decoder(network.eval(), 1)(pixels)
    errors = (found.joints[:, 0] - people.joints[:, 0]).norm(dim=-1)
    assert errors[people.in_view[:, 0]].median() < 1


@pytest.mark.parametrize(
    "switches",
    [
        Switches(False, False, False, False),
        Switches(True, True, False, False),
        Switches(True, False, True, False),
        Switches(True, True, True, False),
        Switches(),
    ],
)
def test_every_weight_learns_in_each_row_of_table_2(make_set, switches):
    pixels, _, targets = one_batch(make_set(), RECIPES["paper"])
    network = AdaptivePose("blaze", switches)
    objective = Objective(network, RECIPES["paper"].losses)
    objective(pixels, targets).sum().backward()
    assert ("heatmap" in objective.names) == switches.auxiliary_heatmap
    assert all(weight.grad.abs().max() > 0 for weight in network.parameters())


def test_the_center_loss_moves_the_part_points(make_set):
    pixels, _, targets = one_batch(make_set(), RECIPES["paper"])
    network = AdaptivePose("blaze")
    logits = network(network.normalise(pixels)).center_logits
    focal(logits, targets.heatmaps[:, :1], targets.counted[:, :1]).backward()
    assert network.head.part_perception.weight.grad.abs().max() > 0


def test_focal_loss_by_hand():
    heatmap, counted = torch.tensor([1, 0.5, 0]), torch.tensor([True, True, False])
    wanted = 0.25 * 0.6931 + 0.5**4 * 0.25 * 0.6931
    assert focal(torch.zeros(3), heatmap, counted).item() == pytest.approx(wanted, rel=1e-3)


@pytest.mark.parametrize("shape", [(3, 8, 40), (2, 40, 8)])
def test_muon_steps_are_nearly_orthogonal(shape):
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalise(torch.randn(shape)))
    assert 0.6 < values.min() <= values.max() < 1.25


def test_the_papers_schedule():
    factors = [rate_factor("steps", epoch / 140) for epoch in (0, 89, 90, 119, 120)]
    assert factors == pytest.approx([1, 1, 0.1, 0.1, 0.01])
