"""Joins model, tracker and store to the pipeline, in the same way for every command."""

import threading
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from core.inference import models
from core.inference.estimator import Estimator, ModelChoice
from core.pipeline import LiveRun, OnResult, run_clip
from core.recording import Recording
from core.store import Store, open_clip_results, open_live_results, repaired_elsewhere
from core.tracking import Strangers, Tracker
from core.video.clip import Clip
from core.video.live import LiveSource
lazy from trackers import create_tracker
lazy from trackers.linking import link_tracks


def method_of(choice: ModelChoice, threshold: float) -> dict[str, Any]:
    """All that decides the raw results, apart from the source."""
    method = {"model": models.fingerprint(choice), "threshold": round(threshold, 4)}
    return method | {"boxes_only": True} if models.is_part_model(choice.model) else method


def open_results(source: Clip | LiveSource, choice: ModelChoice, threshold: float) -> Store:
    """A clip's results so far, with this model and threshold, or a new store for a live source."""
    method = method_of(choice, threshold)
    if isinstance(source, Clip):
        return open_clip_results(source, method)
    return open_live_results(source.name, method)


def missing_repairs(clip: Clip, store: Store) -> str | None:
    """For the command line: where the clip's repairs are, if they are not in these results."""
    if (path := repaired_elsewhere(store)) is None:
        return None
    return (
        f"{clip.name} was repaired with another model, quality or threshold. "
        f"For those results, give export the file {path}"
    )


def analyse_clip(
    clip: Clip,
    store: Store,
    get_estimator: Callable[[], Estimator],
    on_result: OnResult | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Analyse the rest of a clip, then link its tracks. Blocks until that is done or stopped.

    ``get_estimator`` is called only if there are frames left. Afterwards see ``store.problem``.
    """
    if store.finished:
        return
    if clip.stills:
        run_clip(clip, store, get_estimator, Strangers(_threshold(store)), None, on_result, stop)
    else:
        run_clip(clip, store, get_estimator, _tracker(store), _link, on_result, stop)


def live_run(source: LiveSource, store: Store, estimator: Estimator) -> LiveRun:
    """A live run that is ready to start."""
    return LiveRun(source, store, estimator, _tracker(store))


def _threshold(store: Store) -> float:
    return float(store.read("method")["threshold"])


def _tracker(store: Store) -> Tracker:
    return create_tracker(_threshold(store), live=store.live)


def _link(recording: Recording) -> dict[str, Any]:
    links = link_tracks(recording)
    return {"ids": links.ids.tolist(), "doubtful": [asdict(join) for join in links.doubtful]}
