import json

import numpy as np
import pytest

from core.errors import UserError
from core.training.annotations import LABELLED, UNKNOWN, UNSEEN, read_annotations


def test_a_file_saved_on_windows_reads_the_same(make_set):
    plain = make_set()
    text = json.dumps(json.loads(plain.read_text()), indent=2, sort_keys=True)
    saved = plain.with_name("saved.json")
    saved.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    for first, second in zip(read_annotations(plain), read_annotations(saved), strict=True):
        assert first.path == second.path
        assert np.array_equal(first.joints, second.joints)
        assert np.array_equal(first.boxes, second.boxes)


def test_a_crowd_flag_saved_as_text_reads_as_its_number(make_set):
    def change(document):
        document["annotations"][0]["iscrowd"] = "0"
        document["annotations"][1]["iscrowd"] = "1"

    crowds = read_annotations(make_set(people=2, change=change))[0].crowds
    assert crowds.tolist() == [False, True]


def test_a_joint_that_the_file_never_labels_is_unknown(make_set):
    def change(document):
        for person in document["annotations"]:
            person["keypoints"][:3] = [0, 0, 0]
        document["annotations"][0]["keypoints"][3:9] = [0] * 6
        document["annotations"][0]["unsure"] = [2]

    states = read_annotations(make_set(change=change))[0].states
    assert states[0, :4].tolist() == [UNKNOWN, UNSEEN, UNKNOWN, LABELLED]


def test_a_large_set_with_one_person_a_picture_is_taken_to_leave_others_out(make_set):
    assert not read_annotations(make_set(100, people=1))[0].exhaustive
    assert read_annotations(make_set(100, people=2))[0].exhaustive


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.pop("images"), "'images' is missing"),
        (lambda d: d["annotations"][0]["keypoints"].pop(), "needs 17 keypoints"),
        (lambda d: d["annotations"][0].update(image_id=99), "image_id 99"),
        (lambda d: d["annotations"][0].update(bbox=[0, 0, float("nan"), 1]), "not a number"),
        (lambda d: d["images"][0].update(file_name="gone.png"), "gone.png"),
        (lambda d: d["images"][0].update(width=130, height=180), "labelled as 130x180"),
    ],
)
def test_faults_are_named(make_set, change, message):
    with pytest.raises(UserError, match=message):
        read_annotations(make_set(change=change))[0].read()
