import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest

from core.dpm.features import CHANNELS, Level, mirror, pyramid
from core.dpm.geometry import PART_SIDE, REACH, ROOT_SHAPE
from core.dpm.matching import FilterBank, Match, Matcher, distance_transform
from core.dpm.model import LAST_ANCHOR, PartModel

SHIFTS = list(itertools.product(range(-REACH, REACH + 1), repeat=2))


def noise(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def random_model(rng):
    blank = PartModel.blank(6)
    model = blank.with_weights(0.03 * noise(rng, len(blank.weights)))
    model.springs[..., 1] = rng.uniform(0.01, 0.3, (6, 2))
    anchors = rng.integers(0, LAST_ANCHOR + 1, (6, 2))
    anchors[:2] = (0, 0), LAST_ANCHOR
    return replace(model, anchors=anchors)


def dot(features, weights, row, column):
    window = features[:, row : row + weights.shape[1], column : column + weights.shape[2]]
    return (
        np.vdot(window, weights) if min(row, column) >= 0 and window.size == weights.size else -9e9
    )


def brute_force(model, level, mirrored, row, column):
    """The margin and the part corners, by trying every shift of every part."""
    turn = mirror if mirrored else np.asarray
    margin = dot(level.root, turn(model.root), row, column) + model.bias[0]
    corners = []
    for part, (down, across), spring in zip(model.parts, model.anchors, model.springs, strict=True):
        if mirrored:
            across = 2 * ROOT_SHAPE[1] - PART_SIDE - across
        part, options = turn(part), []
        for dy, dx in SHIFTS:
            corner = (2 * row + down + dy, 2 * column + across + (-dx if mirrored else dx))
            cost = spring[0] @ (dy, dy * dy) + spring[1] @ (dx, dx * dx)
            options.append((dot(level.parts, part, *corner) - cost, corner))
        margin += max(options)[0]
        corners.append(max(options)[1])
    return margin, corners


@pytest.mark.parametrize("spare", [-1, 0, 1])
def test_fast_scoring_equals_a_brute_force_search(spare):
    rng = np.random.default_rng(spare + 1)
    model = random_model(rng)
    level = Level(8, noise(rng, CHANNELS, 18, 11), noise(rng, CHANNELS, 36 + spare, 22 - spare))
    match = Match(Matcher(model), level)
    placements = np.array(list(np.ndindex(match.margins.shape)))
    margins, corners = zip(*(brute_force(model, level, *p) for p in placements), strict=True)

    np.testing.assert_allclose(match.margins.ravel(), margins, atol=1e-3)
    np.testing.assert_array_equal(match.part_corners(placements), corners)
    features = match.features(placements, np.array(corners))
    np.testing.assert_allclose(features @ model.weights, margins, atol=1e-3)


def test_distance_transform_equals_trying_every_shift():
    rng = np.random.default_rng(0)
    responses, costs = noise(rng, 3, 17, 21), noise(rng, 3, 2, 2 * REACH + 1)
    best = distance_transform(responses, costs)
    assert best.shape == (3, 5, 7)
    for part, row, column in np.ndindex(best.shape):
        window = responses[part, 2 * row :, 2 * column :][: 2 * REACH + 1, : 2 * REACH + 1]
        gains = window - np.add.outer(*costs[part])
        assert best[part, row, column] == pytest.approx(gains.max(), abs=1e-5)


def test_filter_bank_is_right_on_a_map_too_large_for_one_product():
    rng = np.random.default_rng(0)
    filters, features = noise(rng, 2, CHANNELS, 3, 4), noise(rng, CHANNELS, 45, 51)
    windows = np.lib.stride_tricks.sliding_window_view(features, (3, 4), axis=(1, 2))
    expected = np.einsum("cyxij,mfcij->mfyx", windows, np.stack([filters, mirror(filters)]))
    np.testing.assert_allclose(FilterBank(filters).responses(features), expected, atol=1e-3)


def test_features_of_a_mirrored_picture_are_the_mirrored_features():
    grey = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (128, 96), "u1"), (5, 5), 1)
    picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    plain, turned = (pyramid(p, 2)[0] for p in (picture, cv2.flip(picture, 1)))
    np.testing.assert_allclose(mirror(plain.parts), turned.parts, atol=2e-3)
    np.testing.assert_allclose(mirror(plain.root), turned.root, atol=2e-3)


def test_features_follow_an_edges_direction_but_not_its_contrast():
    def at_edge(dark, bright):
        picture = np.full((128, 128, 3), dark, np.uint8)
        picture[64:] = bright
        return pyramid(picture, 1)[0].parts[:, 20, 20]

    assert at_edge(0, 255)[:9].argmax() in (4, 5)
    np.testing.assert_allclose(at_edge(60, 160), at_edge(0, 255), atol=0.01)
    np.testing.assert_allclose(at_edge(255, 0)[9:15], -at_edge(0, 255)[9:15], atol=0.01)


@pytest.mark.parametrize("size", [(97, 33), (201, 333), (255, 130)])
def test_parts_have_twice_the_roots_resolution_at_every_level(size):
    levels = pyramid(np.zeros((*size, 3), np.uint8), 4)
    assert levels
    for level in levels:
        assert np.abs(np.multiply(level.root.shape[1:], 2) - level.parts.shape[1:]).max() <= 1
