"""Which results file belongs to which source, in the user's data folder."""

import hashlib
import secrets
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from core.errors import UserError
from core.folders import data_folder
from core.store.format import to_json
from core.store.store import Store
from core.video.clip import Clip


def open_clip_results(clip: Clip, method: dict[str, Any]) -> Store:
    """The results of this content by this method, wherever the clip now lies; new if none exist.

    ``method`` is everything else that decides the results, such as the model's fingerprint.
    """
    stem = f"{_key(clip.identity)}-{_key(sorted(method.items()))}"
    store = Store(data_folder() / "results" / f"{stem}.sqlite", create=True)
    source = {"name": str(clip.path), "live": False, "identity": clip.identity}
    _label(store, source=source, method=method, size=list(clip.size), heights=clip.heights)
    return store


def repaired_elsewhere(store: Store) -> Path | None:
    """For a clip's results with no repairs: its newest results by another method that have some."""
    if store.edits():
        return None
    siblings = store.path.parent.glob(f"{_key(store.read('source')['identity'])}-*.sqlite")
    for path in sorted(set(siblings) - {store.path}, key=lambda path: -path.stat().st_mtime):
        with suppress(UserError), Store(path) as sibling:
            if sibling.edits():
                return path
    return None


def open_live_results(name: str, method: dict[str, Any]) -> Store:
    """A new results file for a camera or a stream, named after the present time."""
    stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(3)}"
    store = Store(data_folder() / "live" / f"{stem}.sqlite", create=True)
    _label(store, source={"name": name, "live": True}, method=method)
    return store


def live_results() -> list[Path]:
    """The results files of cameras and streams, newest first."""
    return sorted((data_folder() / "live").absolute().glob("*.sqlite"), reverse=True)


def _key(value: Any) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()[:24]


def _label(store: Store, **documents: Any) -> None:
    try:
        for name, value in documents.items():
            if store.read(name) != value:
                store.write(name, value)
    except BaseException:
        store.close()
        raise
