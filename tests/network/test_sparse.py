"""What is computed at a few cells, or in a rearranged way, equals the plain dense form."""

import copy

import pytest
import torch
from torchvision.ops import deform_conv2d

from benchmarks.baseline import dense_joint_offsets, seeded_network, seeded_picture
from core.network.decoding import Decoder
from core.network.deformable import DeformableConv
from core.network.folding import fold_batch_norms
from core.network.head import Head, HeadShape, Switches, read_windows
from core.network.sampling import grid
from core.skeleton import MIRRORED_JOINTS


def scrambled(module, spread):
    torch.manual_seed(0)
    for parameter in module.requires_grad_(False).parameters():
        parameter.normal_(std=spread)
    return module.eval()


def small_head(layers=1, refined=False):
    shape = HeadShape(6, 4, layers, 8, 8, 8, part=5, squeezed=3, merged=4, refined=refined)
    return scrambled(Head(shape, Switches()), 0.25)


@pytest.fixture(scope="module")
def lite():
    return seeded_network("blaze")


def pictures(*seeds):
    stacked = torch.stack([torch.from_numpy(seeded_picture(160, 128, seed)) for seed in seeds])
    return stacked.permute(0, 3, 1, 2)


@pytest.mark.parametrize("refined", [False, True])
def test_the_second_hop_equals_the_dense_maps_even_off_the_edge(refined):
    head = small_head(refined=refined)
    maps = head(torch.randn(2, 6, 9, 13))
    cells = grid(9, 13, "cpu").flatten(0, 1).expand(2, -1, -1)
    regressed = head.regress(maps, cells)
    assert (regressed.parts < 0).any()
    dense = dense_joint_offsets(head, maps).flatten(1, 2)
    torch.testing.assert_close(regressed.joints - cells[:, :, None], dense, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("layers", "refined"), [(1, True), (2, False)])
def test_heatmap_patches_equal_the_dense_heatmap(layers, refined):
    heatmap = small_head(layers, refined).heatmap
    features = torch.randn(2, 6, 30, 30)
    cells = torch.randint(-3, 33, (2, 2, 17, 2)).float()
    wanted = read_windows(heatmap(features), cells, 1)
    heatmap.forward = None
    torch.testing.assert_close(heatmap.around(features, cells, 1), wanted, atol=1e-4, rtol=0)


def test_the_deformable_convolution_equals_torchvision_s():
    conv, features = scrambled(DeformableConv(4, 6), 0.3), torch.randn(2, 4, 7, 10)
    offsets, mask = conv.conv_offset_mask(features).split([18, 9], 1)
    wanted = deform_conv2d(features, offsets, conv.weight, conv.bias, 1, 1, mask=mask.sigmoid())
    torch.testing.assert_close(conv(features), wanted, atol=1e-4, rtol=0)


def test_folding_removes_the_norms_after_convolutions_and_changes_nothing(lite):
    folded = copy.deepcopy(lite)
    fold_batch_norms(folded)
    left = [module for module in folded.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    assert left == list(folded.backbone.norms)
    found, wanted = (Decoder(network, 5)(pictures(0)) for network in (folded, lite))
    torch.testing.assert_close(found, wanted, atol=0.01, rtol=0)


def test_centers_are_the_best_peaks_of_a_five_by_five_pool(lite):
    heat = lite(lite.normalise(pictures(0))).center_logits[0, 0]
    peaks = [
        (float(heat[y, x]), [8 * x + 4, 8 * y + 4])
        for y in range(16)
        for x in range(20)
        if heat[y, x] == heat[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3].max()
    ]
    best = [center for _, center in sorted(peaks, reverse=True)[:4]]
    assert Decoder(lite, 4)(pictures(0)).centers[0].tolist() == best


def test_the_flip_test_gives_a_mirror_image_mirrored_people(lite):
    decoder = Decoder(lite, 4, flip=True)
    plain, mirror = decoder(pictures(0, 1)), decoder(pictures(0, 1).flip(3))
    turned = mirror.joints[:, :, MIRRORED_JOINTS] * torch.tensor([-1, 1]) + torch.tensor([159, 0])
    torch.testing.assert_close(turned, plain.joints, atol=0.01, rtol=0)
    torch.testing.assert_close(mirror.joint_scores[:, :, MIRRORED_JOINTS], plain.joint_scores)
    alone = decoder(pictures(1))
    torch.testing.assert_close(alone.joints[0], plain.joints[1], atol=0.01, rtol=0)
