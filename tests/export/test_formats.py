import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.motion import knee_flexion, recording_of, walker, with_noise
from core.analysis.edits import Anchor, MoveJoint, Rename
from core.analysis.settings import LIVE, Settings
from core.analysis.view import BLOCK, Analysis
from core.errors import UserError
from core.export.formats import FORMATS, export
from core.export.job import Job
from core.export.text import PLAIN, SPREADSHEET, lines
from core.poses import Poses
from core.recording import Recording

JOINT_NAMES = ["nose"] + [
    f"{side}_{joint}"
    for joint in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    for side in ("left", "right")
]
PART_NAMES = ["face", "shoulder", "left_arm", "right_arm", "hip", "left_leg", "right_leg"]
CONTRACT = [
    *("frame", "time_s", "track_id", "score", "center_x", "center_y"),
    *(f"{joint}_{value}" for joint in JOINT_NAMES for value in ("x", "y", "score")),
    *(f"{part}_{axis}" for part in PART_NAMES for axis in "xy"),
]


def small(*edits, boxes_only=False, **changes):
    """Frame 0 has nobody, 1 has person 1, 2 was not analysed, and 3 has people 1 and 4.

    Joint j of row r is at (100 r + j + 0.5, 200 + j), and left eyes are unseen.
    """
    boxes = Poses.from_boxes(np.tile([10, 20, 110, 320], (3, 1)), np.array([0.9, 0.8, 0.7]))
    parts = np.tile(np.arange(14, dtype=np.float32).reshape(7, 2), (3, 1, 1))
    poses = replace(boxes, ids=np.array([1, 1, 4]), parts=parts)
    if boxes_only:
        parts[:, 6] = np.nan
    else:
        row, joint = np.mgrid[:3, :17]
        joints = np.stack([100 * row + joint + 0.5, 200 + joint], -1).astype(np.float32)
        joints[:, 1] = np.nan
        poses = replace(poses, joints=joints, joint_scores=np.where(joint == 1, 0.125, 0.75))
    frames, times = np.array([0, 1, 3]), np.array([0, 0.04, 0.11])
    recording = Recording((640, 480), frames, times, np.array([1, 3, 3]), poses)
    return Analysis(recording, edits=edits, settings=replace(LIVE, **changes))


@pytest.fixture
def text_of(tmp_path):
    def text(name, analysis, **choices):
        export(name, Job(analysis, **choices), tmp_path / name)
        return (tmp_path / name).read_bytes().decode()

    return text


def table(text, **options):
    return list(csv.DictReader(text.splitlines(), **options))


@settings(derandomize=True, max_examples=60, database=None, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6, width=32) | st.just(np.nan), min_size=1), st.integers(0, 6))
def test_numbers_are_written_as_python_writes_them(values, places):
    expected = ["" if np.isnan(value) else f"{value:z.{places}f}" for value in values]
    row = np.array([values], np.float32)
    assert lines(PLAIN.numbers(row, places)).decode() == ",".join(expected) + "\n"
    assert lines(SPREADSHEET.numbers(row, places)).decode() == (
        ";".join(expected).replace(".", ",") + "\n"
    )


def test_the_csv_keeps_its_contract(text_of):
    header, nobody, first, *others = text_of("csv", small()).split("\n")
    assert header.split(",") == CONTRACT
    assert nobody == "0,0.000000" + "," * 69
    assert first.startswith(
        "1,0.040000,1,0.900,60.00,170.00,0.50,200.00,0.750,,,0.125,2.50,202.00,"
    )
    assert first.endswith(",16.50,216.00,0.750," + ",".join(f"{n}.00" for n in range(14)))
    assert [line[:18] for line in others] == ["3,0.110000,1,0.800", "3,0.110000,4,0.700", ""]


def test_the_spreadsheet_form_has_the_same_values(text_of):
    plain = text_of("csv", small())
    assert text_of("csv-semicolon", small()) == "\ufeff" + plain.replace(",", ";").replace(".", ",")


def test_people_and_a_range_can_be_chosen(text_of):
    rows = table(text_of("csv", small(), people=[4], first=1))
    assert [(row["frame"], row["track_id"]) for row in rows] == [("1", ""), ("3", "4")]
    assert [row["frame"] for row in table(text_of("csv", small(), last=2))] == ["0", "1"]


def test_the_csv_is_what_the_overlay_shows(text_of):
    times = np.arange(BLOCK + 20) / 30
    people = [with_noise(walker(times, x), 3, 0.1) for x in (200, 700)]
    rows = table(text_of("csv", Analysis(recording_of(times, *people))))
    shown = Analysis(recording_of(times, *people))
    for frame in (BLOCK, 0, BLOCK - 1, 77):
        written = [
            [[float(row[f"{joint}_{axis}"] or "nan") for axis in "xy"] for joint in JOINT_NAMES]
            for row in rows[2 * frame : 2 * frame + 2]
        ]
        np.testing.assert_allclose(written, shown.at(frame).joints, atol=0.0051)


def test_details_tell_measured_filled_and_edited_apart(text_of):
    times = np.arange(5) / 30
    person = walker(times)
    person.scores[2], person.joints[:, 1] = 0, np.nan
    edits = Rename(Anchor(0, 1), "Zoë"), MoveJoint(Anchor(4, 1), 4, 13, 5, 6)
    analysis = Analysis(recording_of(times, person), None, edits, Settings(max_gap_s=0.1))
    knee = ["measured", "measured", "filled", "measured", "edited"]
    rows = table(text_of("csv", analysis, details=True))
    assert list(rows[0])[: len(CONTRACT)] == CONTRACT
    assert [row["left_knee_origin"] for row in rows] == knee
    assert [row["origin"] for row in rows] == [*knee[:4], "measured"]
    assert {(row["name"], row["left_eye_origin"]) for row in rows} == {("Zoë", "")}
    rows = table(text_of("angles", analysis, details=True))
    assert [row["left_knee_angle_origin"] for row in rows] == knee
    assert list(table(text_of("csv", analysis))[0]) == CONTRACT


@pytest.mark.parametrize("name", ["=1+1", "+1", "-2", "@SUM(A1)", '=A1;"x",y'])
@pytest.mark.parametrize(
    "form", ["csv", "csv-semicolon", "angles", "angles-semicolon", "dlc", "sleap"]
)
def test_a_name_that_looks_like_a_formula_stays_text(text_of, form, name):
    text = text_of(form, small(Rename(Anchor(1, 1), name)), details=True)
    rows = list(csv.reader(text.splitlines(), delimiter=";" if "semicolon" in form else ","))
    assert len({len(row) for row in rows}) == 1
    assert {cell for row in rows for cell in row if name in cell} == {"'" + name}


def test_angles_csv_has_real_units_and_no_seam_between_blocks(text_of):
    times = np.arange(BLOCK + 20) / 30
    person = walker(times / 2)
    person.centers[:, 0] = 10 * times**2
    scaled = Settings(slow_motion=2, metres_per_pixel=0.005)
    rows = table(text_of("angles", Analysis(recording_of(times, person), settings=scaled)))

    def column(name):
        return np.array([float(row[name]) for row in rows])

    np.testing.assert_allclose(column("real_time_s"), times / 2, atol=1e-6)
    flexion = 180 - column("left_knee_angle_deg")
    np.testing.assert_allclose(flexion, knee_flexion(times / 2), atol=0.3)
    np.testing.assert_allclose(column("center_speed_m_s")[1:-1], 0.2 * times[1:-1], atol=1e-3)


def test_deeplabcut_has_every_person_and_every_frame_from_zero(text_of):
    twins = Rename(Anchor(1, 1), "Sam"), Rename(Anchor(3, 4), "Sam")
    rows = [line.split(",") for line in text_of("dlc", small(*twins), first=1).splitlines()]
    assert [row[0] for row in rows] == ["scorer", "individuals", "bodyparts", "coords", *"0123"]
    assert rows[1][1:] == ["Sam"] * 51 + ["Sam_4"] * 51
    assert rows[2][1::3] == JOINT_NAMES * 2
    assert rows[3][1:] == ["x", "y", "likelihood"] * 34
    assert rows[4][1:] == rows[6][1:] == [""] * 102
    assert rows[5][1:7] == ["0.50", "200.00", "0.750", "", "", ""]
    assert (rows[5][52], rows[7][52]) == ("", "200.50")


def test_sleap(text_of):
    header, *rows = text_of("sleap", small()).splitlines()
    assert header.startswith("track,frame_idx,instance.score,nose.x,nose.y,nose.score,left_eye.x,")
    assert rows[0].startswith("person1,1,0.900,0.50,200.00,0.750,,,,2.50,")
    assert [row[:9] for row in rows[1:]] == ["person1,3", "person4,3"]


def test_mot_counts_from_one(text_of):
    assert text_of("mot", small(), people=[4]) == "4,4,11.00,21.00,100.00,300.00,0.700,-1,-1,-1\n"


def test_openpose_is_body_25(tmp_path):
    export("openpose", Job(small(), source=tmp_path / "my run.mp4"), tmp_path / "out")
    files = sorted((tmp_path / "out").iterdir())
    assert [file.name for file in files] == [f"my run_00000000000{n}_keypoints.json" for n in "013"]
    nobody, one, two = (json.loads(file.read_text()) for file in files)
    assert nobody == {"version": 1.3, "people": []}
    assert [person["person_id"] for person in two["people"]] == [[1], [4]]
    points = np.reshape(one["people"][0]["pose_keypoints_2d"], (25, 3))
    order = [0, 5.5, 6, 8, 10, 5, 7, 9, 11.5, 12, 14, 16, 11, 13, 15, 2]
    assert points[:16].tolist() == [[joint + 0.5, joint + 200, 0.75] for joint in order]
    assert points[16:, 0].tolist() == [0, 4.5, 3.5, *[0] * 6]
    assert not points[[16, *range(19, 25)]].any()


def test_trc_is_in_metres_with_y_up(text_of):
    analysis = small(metres_per_pixel=0.01, slow_motion=2)
    rows = [line.split("\t") for line in text_of("trc", analysis, people=[1]).splitlines()]
    assert dict(zip(rows[1], rows[2], strict=True)) == {
        **{"DataRate": "28.5714", "CameraRate": "28.5714", "NumFrames": "2", "NumMarkers": "17"},
        **{"Units": "m", "OrigDataRate": "28.5714", "OrigDataStartFrame": "2"},
        "OrigNumFrames": "2",
    }
    assert rows[3][:9] == ["Frame#", "Time", "Nose", "", "", "LEye", "", "", "REye"]
    assert rows[5][:8] == ["2", "0.020000", "0.00500", "2.80000", "0.00000", "", "", ""]
    assert [len(row) for row in rows[3:]] == [53, 54, 54, 54]


@pytest.mark.parametrize("kind", ["keypoints", "bbox"])
def test_pycocotools_scores_the_coco_results_as_perfect(tmp_path, kind):
    times = np.arange(BLOCK + 2) / 30
    person = walker(times)
    found = person if kind == "keypoints" else Poses.from_boxes(person.boxes, person.scores)
    export("coco", Job(Analysis(recording_of(times, found)), first=BLOCK - 2), tmp_path / "r.json")
    frames, truth = range(BLOCK - 2, BLOCK + 2), COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": frame} for frame in frames],
        "categories": [{"id": 1}],
        "annotations": [
            {
                **{"id": frame, "image_id": frame, "category_id": 1, "iscrowd": 0, "area": 4e4},
                **{"bbox": [200, 498, 200, 402], "num_keypoints": 17},
                "keypoints": np.c_[person.joints[frame], np.full(17, 2)].ravel().tolist(),
            }
            for frame in frames
        ],
    }
    truth.createIndex()
    scoring = COCOeval(truth, truth.loadRes(str(tmp_path / "r.json")), kind)
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_coco_gives_an_unseen_joint_a_number_and_no_confidence(text_of):
    first = json.loads(text_of("coco", small()))[0]
    assert first["keypoints"][:6] == [0.5, 200, 0.75, 0, 1, 0]
    assert json.loads(text_of("coco", small(), last=0)) == []


def test_the_part_models_csv_has_the_box_and_six_parts_and_no_joints(text_of):
    nobody, row, *_ = table(text_of("csv", small(boxes_only=True)))
    assert list(row)[: len(CONTRACT)] == CONTRACT
    assert {row[column] for column in CONTRACT[6:]} == {""}
    assert [row[f"box_{side}"] for side in ("left", "bottom")] == ["10.00", "320.00"]
    assert (row["part1_y"], list(row.items())[-1]) == ("1.00", ("part6_y", "11.00"))
    assert set(list(nobody.values())[2:]) == {""}


@pytest.mark.parametrize("name", [name for name, kind in FORMATS.items() if kind.needs_joints])
def test_what_needs_joints_is_refused_for_the_part_model(text_of, name):
    with pytest.raises(UserError, match="needs joints"):
        text_of(name, small(boxes_only=True))


@pytest.mark.parametrize(
    ("name", "changes", "choices", "reason"),
    [
        ("trc", {}, {"people": [1]}, "set a scale"),
        ("trc", {"metres_per_pixel": 1}, {}, r"one person.*IDs 1, 4"),
        ("dlc", {}, {"last": 0}, "nobody"),
        ("csv", {}, {"people": [2]}, "Nobody has the ID 2"),
        ("csv", {}, {"first": 9}, "No frame"),
        ("mp4", {}, {}, "not recorded"),
    ],
)
def test_refusals_name_the_cause(text_of, tmp_path, name, changes, choices, reason):
    with pytest.raises(UserError, match=reason):
        text_of(name, small(**changes), **choices)
    assert not list(tmp_path.iterdir())
