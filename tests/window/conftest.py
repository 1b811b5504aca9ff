import threading

import pytest

from tests.helpers import wait_for, write_video
from tests.window.driver import SIZE, Driver


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("videos") / "un clip 视频.mp4", 60, SIZE)


@pytest.fixture
def launch(qtbot, monkeypatch):
    """Opens real windows on a fake model, and checks that they leave no thread behind."""
    monkeypatch.setattr("core.inference.models.fingerprint", repr)
    before, drivers = set(threading.enumerate()), []

    def launch(source=None, **options):
        drivers.append(Driver(qtbot, source, **options))
        return drivers[-1]

    yield launch
    for driver in drivers:
        driver.window.shut_down()
        driver.window.deleteLater()
    wait_for(lambda: set(threading.enumerate()) <= before, 5)


@pytest.fixture
def app(launch, video):
    """A window that has analysed the video, and is paused on frame 0."""
    app = launch(video)
    app.wait_until_analysed()
    app.seek(0)
    return app
