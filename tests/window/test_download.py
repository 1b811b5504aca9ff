import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from app.window.download_dialog import DownloadDialog
from core.inference.catalogue import MODELS


@pytest.fixture
def server(monkeypatch):
    """Sends half of a file, and breaks off once ``finish`` is set."""
    finish = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "2000")
            self.end_headers()
            self.wfile.write(bytes(1000))
            finish.wait(30)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        url = f"http://127.0.0.1:{server.server_port}/{{}}"
        monkeypatch.setattr("core.inference.downloads.URL", url)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield finish
        finish.set()
        server.shutdown()
        thread.join()


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_download_shows_progress_then_advice_or_stops(server, launch, monkeypatch, cancelled):
    app, model = launch(), MODELS["dla34"]

    def use(dialog):
        dialog.show()
        dialog.start_button.click()
        app.wait(lambda: dialog.share == 0.5)
        if cancelled:
            dialog.reject()
        server.set()
        app.wait(lambda: not dialog.running)
        assert dialog.isVisible() != cancelled
        assert (model.advice in dialog.problem.text()) != cancelled
        dialog.reject()

    monkeypatch.setattr(DownloadDialog, "exec", use)
    app.workspace.model.use("dla34")
    assert app.desk.choice.model == app.workspace.model.models.currentData() == "lite"
    assert list(model.path.parent.iterdir()) == []
