"""Frames onto the network's canvas, and points back."""

from itertools import combinations

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.inference.estimator import QUALITIES
from core.inference.sizing import SIDES, Placement, Tile, place
from core.video.frame import Frame


@pytest.mark.parametrize(
    ("architecture", "frame", "size", "canvas", "corner"),
    [
        ("dla34", (640, 480), (683, 512), (704, 544), (10, 16)),
        ("hrnet-w48", (500, 500), (640, 640), (672, 672), (16, 16)),
    ],
)
def test_a_published_model_gets_one_centered_copy(architecture, frame, size, canvas, corner):
    assert place(frame, architecture, "balanced") == Placement(frame, canvas, (Tile(corner, size),))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.tuples(st.integers(1, 16384), st.integers(1, 16384)),
    st.sampled_from(list(SIDES)),
    st.sampled_from(QUALITIES),
)
def test_tiles_lie_apart_on_a_bounded_canvas_and_their_edges_map_back(size, architecture, quality):
    placement = place(size, architecture, quality)
    assert all(side % 32 == 0 and 128 <= side <= 1952 for side in placement.canvas)
    edges = np.array([(tile.corner, np.add(tile.corner, tile.size)) for tile in placement.tiles])
    assert (edges <= placement.canvas).all()
    for one, other in combinations(edges, 2):
        assert (np.minimum(one[1], other[1]) <= np.maximum(one[0], other[0])).any()
    tiles = placement.tiles_at(edges.mean(1) - 0.5)
    assert tiles.tolist() == list(range(len(edges)))
    for corners in np.sort(placement.to_frame(edges - 0.5, tiles) + 0.5, axis=1):
        np.testing.assert_allclose(corners, [(0, 0), size], atol=0.01)


@pytest.mark.parametrize("architecture", ["blaze", "dla34"])
@pytest.mark.parametrize("size", [(1500, 1000), (1000, 1500)])
def test_a_spot_in_each_tile_maps_back_to_where_it_was(architecture, size):
    picture = np.zeros((*size[::-1], 3), np.uint8)
    picture[300:341, 800:841] = 255
    placement = place(size, architecture, "balanced")
    canvas = placement.draw(Frame.from_picture(cv2.GaussianBlur(picture, (31, 31), 4)))[..., 0]
    cells = np.argwhere(canvas)[:, ::-1]
    tiles = placement.tiles_at(cells)
    points = placement.to_frame(cells[:, None], tiles)[:, 0]
    for tile in range(len(placement.tiles)):
        middle = np.average(points, 0, canvas[canvas > 0] * (tiles == tile))
        assert middle == pytest.approx((820, 320), abs=0.3)
