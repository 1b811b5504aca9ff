from benchmarks.endurance import Monkey
from core.inference.estimator import ModelChoice
from tests.helpers import write_video


def test_random_actions_raise_nothing_and_leak_no_thread(launch, video, tmp_path):
    sources = [str(video), str(video), str(write_video(tmp_path / "short.mkv", 3)), "0", "missing"]
    monkey = Monkey(1, sources, [ModelChoice(), ModelChoice(quality="fast")], tmp_path)
    for _ in range(2):
        app = launch(video)
        monkey.use(app.window, 70)
        app.window.shut_down()
    assert len(monkey.done) >= 6
