import pytest

from app.cli import main
from benchmarks.window_rig import write_demo
from core.inference.catalogue import MODELS
from core.inference.estimator import ModelChoice
from core.inference.models import load_estimator
from tests.window.driver import read_csv


@pytest.mark.parametrize("model", ["lite", "dpm"])
def test_the_window_and_track_give_the_same_csv(launch, tmp_path, monkeypatch, model):
    if not MODELS[model].installed:
        pytest.skip(f"{model} is not in assets/")
    clip = write_demo(tmp_path / "demo.mp4", (640, 480), 8)
    app = launch(clip, load=load_estimator, choice=ModelChoice(model))
    app.wait_until_analysed()
    app.seek(4)
    assert len(app.shot.scene.poses) >= 1
    monkeypatch.setenv("ADAPTIVEPOSE_HOME", str(tmp_path / "another home"))
    output = tmp_path / "track.csv"
    assert main(["track", str(clip), "--model", model, "--output", str(output)]) == 0
    assert read_csv(app.export(tmp_path / "window.csv")) == read_csv(output)
