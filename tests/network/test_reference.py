"""The published models against what the authors' own network gave for the same weights."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch

from core.network.checkpoints import load_network
from core.network.sampling import grid
from tests.network.published_files import published_shapes, published_weights, save_as_published

REFERENCE = Path(
    os.environ.get("ADAPTIVEPOSE_REFERENCE", Path(__file__).parents[3] / "shared/reference")
)
TOLERANCE = 0.002
EXPECTED = {
    "dla34": {
        "center_logits": (0.0746, 0.2424, 0.1146),
        "part_offsets": (-2.0147, -0.8080, -0.4432),
        "joint_offsets": (-2.0155, -0.6998, -0.4250),
        "joint_logits": (0.0661, 0.0936, 0.0491),
    },
    "hrnet-w32": {
        "center_logits": (-5.7582, -6.3205, 1.8781),
        "part_offsets": (-2.4019, 1.4719, -1.4452),
        "joint_offsets": (-1.9289, -1.2293, -0.7868),
        "joint_logits": (1.7021, 7.3921, 8.9097),
    },
    "hrnet-w48": {
        "center_logits": (-1.3696, 3.5338, 7.0687),
        "part_offsets": (-0.6610, 0.2348, 2.2603),
        "joint_offsets": (-0.3657, 2.0645, 2.5476),
        "joint_logits": (4.9182, 3.3887, -1.9676),
    },
}
"""Of the first channel's first cell, a middle channel's inner cell and the last one's last cell."""


@pytest.fixture(scope="module", params=EXPECTED)
def outputs(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("published") / "model.pth"
    network = load_network(save_as_published(published_weights(request.param), path))
    path.unlink()
    assert network.architecture == request.param
    maps = network(torch.tensor(np.random.RandomState(0).uniform(-2, 2, (1, 3, 96, 128))).float())
    cells = grid(24, 32, "cpu").flatten(0, 1)[None]
    offsets = network.head.regress(maps, cells).joints - cells[:, :, None]
    return request.param, {
        "center_logits": maps.center_logits[0].numpy(),
        "part_offsets": maps.part_offsets[0].numpy(),
        "joint_offsets": offsets.reshape(24, 32, 34).permute(2, 0, 1).numpy(),
        "joint_logits": network.head.heatmap(maps.features)[0, :, 0].numpy(),
    }


def test_known_values(outputs):
    architecture, maps = outputs
    for name, values in maps.items():
        picked = (values[0, 0, 0], values[len(values) // 2, 11, 17], values[-1, -1, -1])
        assert picked == pytest.approx(EXPECTED[architecture][name], abs=TOLERANCE), name


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="the full reference outputs are not here")
def test_every_key_and_every_value(outputs):
    architecture, maps = outputs
    stem = REFERENCE / f"{architecture.replace('-', '_')}_coco"
    listed = dict(
        line.split("\t") for line in stem.with_suffix(".tsv").read_text().splitlines()[1:]
    )
    shapes = published_shapes(architecture)
    assert {key: "x".join(map(str, shape)) for key, shape in shapes.items()} == listed
    with np.load(stem.with_suffix(".npz")) as reference:
        for name, values in maps.items():
            np.testing.assert_allclose(values, reference[name][0], 0, TOLERANCE, err_msg=name)
