import csv
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from app.cli import main
from app.runs import open_results
from core.analysis.settings import Settings
from core.analysis.workbench import Workbench
from core.inference import models
from core.inference.estimator import DEFAULT_THRESHOLD, ModelChoice
from core.video.sources import open_clip
from tests.helpers import ROOT, FakeEstimator, numbered_picture, write_video


@pytest.fixture
def estimator(monkeypatch):
    estimator = FakeEstimator()
    monkeypatch.setattr(models, "load_estimator", lambda choice: estimator)
    monkeypatch.setattr(models, "fingerprint", lambda choice: "fake")
    monkeypatch.setattr("app.batch.job._estimators._idle", [])
    return estimator


@pytest.fixture
def video(tmp_path, monkeypatch, estimator):
    monkeypatch.chdir(tmp_path)
    return write_video(tmp_path / "run.mp4", size=(480, 288))


@pytest.fixture
def bench(video):
    """The window's side of the same results."""
    assert main(["export", "run.mp4", "--list"]) == 0
    with open_results(open_clip(video), ModelChoice(), DEFAULT_THRESHOLD) as store:
        yield Workbench(store)


def rows_of(*options):
    assert main(["export", "run.mp4", "-o", "out.csv", *options]) == 0
    with Path("out.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_it_analyses_once_and_writes_what_track_writes(video, estimator, tmp_path):
    assert len(rows_of()) == 60
    assert main(["track", "run.mp4", "-o", "tracked.csv"]) == 0
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "tracked.csv").read_bytes()
    assert estimator.seen == list(range(30))


def test_it_reaches_the_windows_names_edits_and_settings(bench, capsys):
    bench.rename(2, "Ana")
    bench.delete(2, 12, 12)
    bench.configure(Settings(metres_per_pixel=0.01, slow_motion=2))
    rows = rows_of("--format", "angles", "--person", "ana", "--start", "0.333333", "--end", "0.5")
    assert [(int(row["frame"]), row["name"]) for row in rows] == [
        (frame, "Ana") for frame in (10, 11, 13, 14, 15)
    ]
    assert float(rows[0]["center_speed_m_s"]) == pytest.approx(0.48 * 30 * 0.01 * 2, rel=0.01)
    assert main(["export", "run.mp4", "--list"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ["2", "0.00", "0.97", "29", "Ana"]


def test_options_apply_to_one_export_and_are_not_stored(bench):
    bench.delete(1, 12, 12)
    rows = rows_of("--person", "1", "--fill-gaps", "0.2", "--details", "--no-smooth")
    assert rows[12]["origin"] == "filled"
    pixels = float(rows[0]["center_x"])
    by_line = rows_of("--format", "angles", "--line", "0", "0", "30", "40", "2")
    assert float(by_line[0]["center_x_m"]) == pytest.approx(pixels * 2 / 50, abs=1e-3)
    by_height = rows_of("--format", "angles", "--person", "1", "--height", "1.8")
    assert float(by_height[0]["center_x_m"]) == pytest.approx(pixels * 1.8 / 230, rel=0.05)
    assert Workbench(bench.store).analysis.settings == Settings()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("-o run.mp4", "made from it"),
        ("-o out.xyz", "Choose a --format"),
        ("-o out.csv --person Bo", "Nobody has the name or ID 'Bo'"),
        ("-o out.csv --start 5", "No frame is in that range"),
        ("-o out.csv --start 1 --end 0.5", "before --start"),
        ("-o out.csv --cutoff nan", "cutoff"),
        ("-o out.trc --height 1.8", "whose --height"),
        ("-o out.trc --person 1", "set a scale"),
        ("-o out.txt --details", "--details is for"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(bench, capsys, tmp_path, options, reason):
    capsys.readouterr()
    assert main(["export", "run.mp4", *options.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert reason in line
    assert [path.name for path in tmp_path.iterdir()] == ["run.mp4"]


def test_a_name_that_is_somebody_elses_id_is_not_guessed_at(bench, capsys):
    bench.rename(1, "2")
    assert main(["export", "run.mp4", "-o", "out.csv", "--person", "2"]) == 1
    assert "id:1 or id:2" in capsys.readouterr().err
    assert {row["track_id"] for row in rows_of("--person", "id:1")} == {"1"}


def test_a_results_file_becomes_an_mp4_with_no_display(bench, video, tmp_path):
    screenless = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in screenless}
    options = ["-o", "out.mp4", "--person", "2", "--draw", "skeleton", "--angles", "left_knee"]
    command = [sys.executable, ROOT / "main.py", "export", bench.store.path, *options]
    subprocess.run(command, env=environment, check=True)
    before, after = (next(open_clip(p).frames(9)).picture() for p in (video, tmp_path / "out.mp4"))
    drawn = abs(after.astype(int) - before).max(axis=2) > 60
    knees = np.rint(bench.analysis.at(9).joints[:, 13]).astype(int)
    assert drawn[knees[:, 1], knees[:, 0]].tolist() == [False, True]


def test_heights_in_stills_are_from_each_pictures_own_bottom_edge(estimator, tmp_path):
    for number, size in enumerate([(480, 200), (480, 600)]):
        cv2.imwrite(str(tmp_path / f"{number}.png"), numbered_picture(number, size))
    output = tmp_path / "angles.csv"
    assert main(["export", str(tmp_path), "--format", "angles", "-o", str(output)]) == 0
    rows = csv.DictReader(output.read_text("utf-8").splitlines())
    assert [float(row["center_height_px"]) for row in rows] == [100, 100, 300, 300]
