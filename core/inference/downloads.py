"""Fetching the published checkpoints, which is only ever done when the user asks."""

import tempfile
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from threading import Event
from urllib.request import urlopen

from core.errors import UserError
from core.inference.catalogue import MODELS
from core.inference.models import MAX_WEIGHTS_BYTES
lazy from core.network.checkpoints import load_network

Progress = Callable[[int, int | None], None]
"""Told the bytes so far, and the total if the server gives one."""

URL = "https://drive.usercontent.google.com/download?id={}&export=download&confirm=t"
_TIMEOUT_S = 20


def download(name: str, progress: Progress, cancel: Event | None = None) -> Path | None:
    """Install a published model and return its file, or None if ``cancel`` was set.

    Blocks, so call it off the window's thread. The file takes its place only once it has loaded as
    that model. A failure is a ``UserError`` that says how to install it by hand.
    """
    model = MODELS.get(name)
    if model is None or model.drive_id is None:
        names = ", ".join(model.name for model in MODELS.values() if model.drive_id)
        raise UserError(f"{name!r} is not a model to download: use one of {names}")
    model.path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=model.path.parent) as folder:
        partial = Path(folder, model.path.name)
        try:
            if not _fetch(URL.format(model.drive_id), partial, progress, cancel or Event()):
                return None
            _check(partial, name)
        except (OSError, HTTPException, ValueError) as error:
            reason = getattr(error, "reason", error)
            raise UserError(
                f"Could not download {model.label} ({reason}). By hand, {model.advice}"
            ) from error
        return partial.replace(model.path)


def _fetch(url: str, path: Path, progress: Progress, cancel: Event) -> bool:
    with urlopen(url, timeout=_TIMEOUT_S) as response, path.open("wb") as file:
        if response.headers.get_content_type() == "text/html":
            raise ValueError("the server sent a web page, as it does when its quota is spent")
        total = response.length
        while chunk := response.read1(1 << 20):
            if cancel.is_set():
                return False
            file.write(chunk)
            if max(file.tell(), total or 0) > MAX_WEIGHTS_BYTES:
                raise ValueError("the file is larger than the limit of 2 GiB")
            progress(file.tell(), total)
        if total not in (None, file.tell()):
            raise ValueError("the connection broke off")
    return not cancel.is_set()


def _check(path: Path, name: str) -> None:
    try:
        architecture = load_network(path).architecture
    except UserError as error:
        raise ValueError(f"the file is not a checkpoint: {error.__cause__}") from error
    if architecture != name:
        raise ValueError(f"the file holds {architecture}")
