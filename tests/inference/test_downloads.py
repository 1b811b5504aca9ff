"""Downloads, from a server on this machine."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from app.cli import main
from core.errors import UserError
from core.inference import downloads
from core.inference.catalogue import MODELS
from tests.network.published_files import published_weights, save_as_published


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "dla34.pth"
    return save_as_published(published_weights("dla34"), path).read_bytes()


@pytest.fixture
def served(monkeypatch):
    reply = SimpleNamespace(status=200, body=b"", length=None, kind="application/octet-stream")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply.path = self.path
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.kind)
            self.send_header("Content-Length", reply.length or len(reply.body))
            self.end_headers()
            self.wfile.write(reply.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloads, "URL", f"http://127.0.0.1:{server.server_port}/{{}}")
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield reply
        server.shutdown()
        thread.join()


def kept():
    return [path.name for path in MODELS["dla34"].path.parent.iterdir()]


def test_the_command_installs_a_model(served, checkpoint, capsys):
    served.body = checkpoint
    assert main(["models"]) == 0
    assert "dla34      not installed" in capsys.readouterr().out
    assert main(["models", "--download", "dla34"]) == 0
    assert "dla34      installed" in capsys.readouterr().out
    assert served.path == f"/{MODELS['dla34'].drive_id}"
    assert kept() == ["dla34.pth"]
    assert MODELS["dla34"].path.read_bytes() == checkpoint


def test_progress_is_told_and_cancelling_leaves_nothing(served):
    served.body, cancel, told = bytes(5 << 20), threading.Event(), []

    def progress(done, total):
        told.append((done, total))
        cancel.set()

    assert downloads.download("dla34", progress, cancel) is None
    assert [(0 < done < total, total) for done, total in told] == [(True, 5 << 20)]
    assert kept() == []


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"status": 404}, "Not Found"),
        ({"kind": "text/html; charset=utf-8", "body": b"<html>"}, "a web page"),
        ({"body": b"half", "length": 8}, "broke off"),
        ({"body": b"huge", "length": 3 << 30}, "limit of 2 GiB"),
        ({"body": b"junk"}, "not a checkpoint"),
    ],
)
def test_a_failure_says_what_to_do_and_keeps_the_old_file(served, reply, reason):
    model = MODELS["dla34"]
    model.path.parent.mkdir()
    model.path.write_bytes(b"old")
    vars(served).update(reply)
    with pytest.raises(UserError, match=reason) as raised:
        downloads.download("dla34", lambda *_: None)
    assert model.drive_id in str(raised.value)
    assert str(model.path) in str(raised.value)
    assert kept() == ["dla34.pth"]
    assert model.path.read_bytes() == b"old"


def test_another_model_s_file_is_refused(served, checkpoint):
    served.body = checkpoint
    with pytest.raises(UserError, match="holds dla34"):
        downloads.download("hrnet-w32", lambda *_: None)
    assert kept() == []
