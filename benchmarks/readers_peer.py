"""Reads the exports of ``benchmarks.readers`` with other tools, in their own environment.

OpenSim needs an older Python than ours, so this script imports nothing of the project.
"""

import sys
from pathlib import Path

import numpy as np
import opensim
import sleap_io
import trackeval
from anytree import PreOrderIter
from movement.io import load_poses
from numpy.testing import assert_allclose, assert_equal
from Pose2Sim.common import read_trc
from Pose2Sim.personAssociation import read_json
from Pose2Sim.skeletons import BODY_25

Expected = dict[str, np.ndarray]


def deeplabcut_in_movement(folder: Path, expected: Expected) -> None:
    data = load_poses.from_dlc_file(folder / "dlc.csv", fps=30)
    position = data.position.transpose("time", "individual", "keypoint", "space")
    assert_equal(position.individual.values, expected["names"])
    assert_equal(position.keypoint.values, expected["joint_names"])
    assert_allclose(position.values[50:], expected["joints"][50:], atol=0.006)
    assert_equal(position.values[:50], np.nan)


def sleap_in_sleap_io(folder: Path, expected: Expected) -> None:
    labels = sleap_io.load_csv(str(folder / "sleap.csv"), video="run.mp4")
    order = [labels.skeleton.node_names.index(joint) for joint in expected["joint_names"]]
    found = np.full_like(expected["joints"], np.nan)
    for frame in labels.labeled_frames:
        for instance in frame.instances:
            person = list(expected["names"]).index(instance.track.name)
            found[frame.frame_idx, person] = instance.numpy()[order]
            assert_allclose(instance.score, 0.9)
    assert_allclose(found, expected["joints"], atol=0.006)


def openpose_in_pose2sim(folder: Path, expected: Expected) -> None:
    places = {node.name: node.id for node in PreOrderIter(BODY_25)}
    body = [0, *range(5, 17)]
    columns = [places[name] for name in expected["marker_names"][body]]
    files = sorted((folder / "openpose").iterdir())
    for file, joints, present in zip(files, expected["joints"], expected["present"], strict=True):
        points = np.reshape(read_json(file), (-1, 25, 3))
        assert_allclose(points[:, columns, :2], np.nan_to_num(joints[present][:, body]), atol=0.006)


def mot_in_trackeval(folder: Path, expected: Expected) -> None:
    folders = {"GT_FOLDER": str(folder / "truth"), "TRACKERS_FOLDER": str(folder / "found")}
    lengths = {"walk": len(expected["joints"])}
    dataset = trackeval.datasets.MotChallenge2DBox(
        folders | {"SEQ_INFO": lengths, "SKIP_SPLIT_FOL": True, "PRINT_CONFIG": False}
    )
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "walk"), "pedestrian")
    scores = trackeval.metrics.HOTA().eval_sequence(data)
    assert_allclose([scores["HOTA"], scores["LocA"]], 1, atol=1e-3)


def trc_in_opensim(folder: Path, expected: Expected) -> None:
    table = opensim.TimeSeriesTableVec3(str(folder / "walk.trc"))
    assert_equal(table.getTableMetaDataString("Units"), "m")
    assert_equal(table.getColumnLabels()[13], "LKnee")
    assert_allclose(table.getIndependentColumn(), expected["trc_times"], atol=1e-6)
    flat = table.flatten()  # Its matrix is only a view, and does not keep it alive.
    assert_allclose(flat.getMatrix().to_numpy(), expected["trc_values"], atol=1e-5)


def trc_in_pose2sim(folder: Path, expected: Expected) -> None:
    values, _, times, markers, _ = read_trc(str(folder / "walk.trc"))
    assert_equal(markers[16], "RAnkle")
    assert_allclose(times, expected["trc_times"], atol=1e-6)
    assert_allclose(values, expected["trc_values"], atol=1e-5)


def main() -> None:
    folder = Path(sys.argv[1])
    expected = dict(np.load(folder / "expected.npz"))
    for check in (
        *(deeplabcut_in_movement, sleap_in_sleap_io, openpose_in_pose2sim),
        *(mot_in_trackeval, trc_in_opensim, trc_in_pose2sim),
    ):
        check(folder, expected)
        print(f"{check.__name__.replace('_', ' ')}: read back correctly")


if __name__ == "__main__":
    main()
