"""Identities: the live tracker, and in ``trackers.linking`` the offline pass for recordings."""

from core.inference.estimator import DEFAULT_THRESHOLD
from core.tracking import Tracker
from trackers.tracker import PoseTracker


def create_tracker(threshold: float = DEFAULT_THRESHOLD, live: bool = False) -> Tracker:
    """A tracker that starts a track for anybody who scores ``threshold`` or more.

    With ``live``, it also smooths the joints, using the past alone.
    """
    return PoseTracker(threshold, live)
