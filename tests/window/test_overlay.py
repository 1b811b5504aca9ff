from dataclasses import asdict, replace

import numpy as np
import pytest

from app.window.overlay import Layers, Scene, paint_picture, person_colour
from app.window.scenes import Look, make_scene
from core.dpm.geometry import part_boxes
from core.poses import Poses
from tests.helpers import people_in

pytestmark = pytest.mark.usefixtures("qapp")

BLACK = np.zeros((480, 800, 3), np.uint8)
NONE = Layers(**dict.fromkeys(asdict(Layers()), False))


def two_people(frame=0):
    return replace(people_in(frame, (800, 480)), ids=np.array([1, 2]))


def near(picture, point, reach=2):
    x, y = np.round(point).astype(int)
    return picture[y - reach : y + reach + 1, x - reach : x + reach + 1]


@pytest.mark.parametrize("layer", asdict(NONE))
def test_each_layer_draws_on_its_own(layer):
    layers = replace(NONE, **{layer: True})
    recent = Poses.concatenate([two_people(frame) for frame in range(0, 31, 5)])
    scene = make_scene(two_people(30), recent, {}, Look(layers))
    assert paint_picture(BLACK, scene, layers).any()
    assert not paint_picture(BLACK, scene, NONE).any()


def test_limbs_lie_between_their_joints_in_the_persons_colour():
    poses = two_people()
    picture = paint_picture(BLACK, Scene(poses), replace(NONE, skeleton=True))
    for track, joints in zip(poses.ids, poses.joints, strict=True):
        blue_green_red = person_colour(track).getRgb()[2::-1]
        assert tuple(near(picture, joints[[13, 15]].mean(axis=0), 0)[0, 0]) == blue_green_red
    assert person_colour(1) != person_colour(2)


def test_an_unseen_joint_and_its_limb_are_not_drawn():
    poses = two_people()
    joints = poses.joints.copy()
    joints[0, 15] = np.nan
    picture = paint_picture(BLACK, Scene(replace(poses, joints=joints)), Layers())
    assert not near(picture, poses.joints[0, 15], 30).any()
    assert not near(picture, (8, 8), 8).any()
    assert near(picture, poses.joints[1, 15]).any()


def test_the_part_model_gets_its_root_box_and_six_part_boxes():
    poses = Poses.from_boxes(np.array([[300, 40, 440, 440]]), np.array([0.9]))
    poses.parts[0, :6] = [(120 + 110 * part, 100 + 50 * part) for part in range(6)]
    picture = paint_picture(BLACK, Scene(poses), Layers())
    for left, top, right, _ in [*poses.boxes, *part_boxes(poses)[0]]:
        assert near(picture, ((left + right) / 2, top)).any()


def test_angles_are_those_of_the_chosen_person_and_keep_apart():
    poses = two_people()
    poses.joints[1, [11, 13, 15]] = (500, 200), (500, 300), (600, 300)
    scene = make_scene(poses, poses, {}, Look(Layers(angles=True), chosen=2))
    assert sorted(mark.text for mark in scene.angles) == ["L 90°", "R 180°"]
    assert {mark.on_right for mark in scene.angles} == {True, False}
