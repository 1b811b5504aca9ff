import os

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test, and any process that it starts, has data and cache folders of its own."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("ADAPTIVEPOSE_HOME", str(folder))
    return folder
