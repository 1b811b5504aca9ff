"""Check that other tools read our exports back to the values that went in.

    python3.12 -m venv readers && readers/bin/pip install -r benchmarks/readers.txt
    readers/bin/python -m benchmarks.readers

COCO results and MP4 are read back in the tests, by pycocotools and FFmpeg.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_equal

from benchmarks.motion import SIZE, recording_of, walker, with_noise
from core.analysis.edits import Anchor, Rename
from core.analysis.settings import LIVE
from core.analysis.view import BLOCK, Analysis
from core.export.formats import export
from core.export.job import Job
from core.skeleton import JOINTS

COUNT, SCALE, NAME = BLOCK + 40, 0.004, "Zoë, Jr"
TIMES = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.05, COUNT))
PEOPLE = [with_noise(walker(TIMES, x, 30), 2, 0.1, seed=x) for x in (200, 900)]
PEOPLE[0].scores[[*range(3), *range(100, 110)]] = 0
PEOPLE[1].scores[:120] = 0
PRESENT = np.stack([person.scores > 0 for person in PEOPLE], axis=1)
TRUTH = np.where(PRESENT[..., None, None], np.stack([p.joints for p in PEOPLE], axis=1), np.nan)
"""(frame, person, joint, axis). People come and go, joints are unseen and times are uneven."""

SETTINGS = replace(LIVE, metres_per_pixel=SCALE)
JOB = Job(Analysis(recording_of(TIMES, *PEOPLE), None, [Rename(Anchor(3, 1), NAME)], SETTINGS))


def deeplabcut_in_movement(path: Path) -> None:
    from movement.io import load_poses

    export("dlc", replace(JOB, first=50), path := path / "dlc.csv")
    data = load_poses.from_dlc_file(path, fps=30)
    position = data.position.transpose("time", "individual", "keypoint", "space")
    assert_equal(list(position.individual.values), [NAME, "person2"])
    assert_equal(tuple(position.keypoint.values), JOINTS)
    assert_allclose(position.values[50:], TRUTH[50:], atol=0.006)
    assert_equal(position.values[:50], np.nan)


def sleap_in_sleap_io(path: Path) -> None:
    import sleap_io

    export("sleap", JOB, path := path / "sleap.csv")
    labels = sleap_io.load_csv(str(path), video="run.mp4")
    order = [labels.skeleton.node_names.index(joint) for joint in JOINTS]
    found = np.full_like(TRUTH, np.nan)
    for frame in labels.labeled_frames:
        for instance in frame.instances:
            person = [NAME, "person2"].index(instance.track.name)
            found[frame.frame_idx, person] = instance.numpy()[order]
            assert_allclose(instance.score, 0.9)
    assert_allclose(found, TRUTH, atol=0.006)


def openpose_in_pose2sim(path: Path) -> None:
    from anytree import PreOrderIter
    from Pose2Sim.personAssociation import read_json
    from Pose2Sim.skeletons import BODY_25

    from core.export.trc import MARKERS

    export("openpose", JOB, path := path / "openpose")
    places = {node.name: node.id for node in PreOrderIter(BODY_25)}
    body = [0, *range(5, 17)]
    for frame, file in zip(range(COUNT), sorted(path.iterdir()), strict=True):
        points = np.reshape(read_json(file), (-1, 25, 3))
        expected = np.nan_to_num(TRUTH[frame, PRESENT[frame]][:, body])
        assert_allclose(points[:, [places[MARKERS[j]] for j in body], :2], expected, atol=0.006)


def mot_in_trackeval(path: Path) -> None:
    import trackeval

    for folder in ("truth/walk/gt", "found/ours/data"):
        (path / folder).mkdir(parents=True)
    rows = [
        [frame + 1, 7 + person, *(PEOPLE[person].boxes[frame, :2] + 1), 200, 402, 1, 1, 1]
        for frame, person in np.argwhere(PRESENT)
    ]
    np.savetxt(path / "truth/walk/gt/gt.txt", rows, "%g", ",")
    export("mot", JOB, path / "found/ours/data/walk.txt")
    folders = {"GT_FOLDER": str(path / "truth"), "TRACKERS_FOLDER": str(path / "found")}
    dataset = trackeval.datasets.MotChallenge2DBox(
        folders | {"SEQ_INFO": {"walk": COUNT}, "SKIP_SPLIT_FOL": True, "PRINT_CONFIG": False}
    )
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "walk"), "pedestrian")
    scores = trackeval.metrics.HOTA().eval_sequence(data)
    assert_allclose([scores["HOTA"], scores["LocA"]], 1, atol=1e-3)


def _trc(path: Path) -> tuple[str, np.ndarray]:
    export("trc", replace(JOB, people=[1]), path / "walk.trc")
    x, y = TRUTH[3:, 0].transpose(2, 0, 1)
    return str(path / "walk.trc"), SCALE * np.stack([x, SIZE[1] - y, 0 * x], axis=-1)


def trc_in_opensim(path: Path) -> None:
    import opensim

    file, expected = _trc(path)
    table = opensim.TimeSeriesTableVec3(file)
    assert_equal(table.getTableMetaDataString("Units"), "m")
    assert_equal(table.getColumnLabels()[13], "LKnee")
    assert_allclose(table.getIndependentColumn(), TIMES[3:], atol=1e-6)
    flat = table.flatten()  # Its matrix is only a view, and does not keep it alive.
    assert_allclose(flat.getMatrix().to_numpy(), expected.reshape(-1, 51), atol=1e-5)


def trc_in_pose2sim(path: Path) -> None:
    from Pose2Sim.common import read_trc

    file, expected = _trc(path)
    values, _, times, markers, _ = read_trc(file)
    assert_equal(markers[16], "RAnkle")
    assert_allclose(times, TIMES[3:], atol=1e-6)
    assert_allclose(values, expected.reshape(-1, 51), atol=1e-5)


def main() -> None:
    for check in (
        *(deeplabcut_in_movement, sleap_in_sleap_io, openpose_in_pose2sim),
        *(mot_in_trackeval, trc_in_opensim, trc_in_pose2sim),
    ):
        with tempfile.TemporaryDirectory() as folder:
            check(Path(folder))
        print(f"{check.__name__.replace('_', ' ')}: read back correctly")


if __name__ == "__main__":
    main()
