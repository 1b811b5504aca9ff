"""The embedded model on the demo, against joints read off the frames (model-labelled)."""

import csv

import numpy as np

from app.cli import main

JUMPER = {
    "nose": (180, 62),
    "left_shoulder": (208, 91),
    "right_shoulder": (156, 92),
    "left_hip": (205, 185),
    "right_hip": (165, 185),
    "left_knee": (219, 241),
    "right_knee": (148, 241),
    "left_ankle": (234, 302),
    "right_ankle": (125, 300),
}
WALKER = {"nose": (380, 397), "left_shoulder": (413, 424), "left_hip": (398, 527)}
TOLERANCE = 28
"""A tenth of either person's height."""


def test_joints_land_on_the_people_and_each_keeps_one_id(tmp_path):
    output = tmp_path / "demo.csv"
    assert main(["track", "demo", "--device", "cpu", "--output", str(output)]) == 0
    with output.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["track_id"]]

    def misses(row, truth):
        found = [[float(row[f"{joint}_{axis}"] or "inf") for axis in "xy"] for joint in truth]
        return np.linalg.norm(np.subtract(found, list(truth.values())), axis=1)

    lengths = {}
    for frame, truth in ((30, JUMPER), (110, WALKER)):
        people = [row for row in rows if int(row["frame"]) == frame]
        nearest = min(people, key=lambda row: np.median(misses(row, truth)))
        assert misses(nearest, truth).max() < TOLERANCE
        lengths[nearest["track_id"]] = sum(row["track_id"] == nearest["track_id"] for row in rows)
    jumper, walker = lengths.values()
    assert jumper > 130
    assert walker > 60
