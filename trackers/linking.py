"""The offline pass, which joins fragments of tracks using both past and future."""

from dataclasses import dataclass

from core.poses import Ints
from core.recording import Recording


@dataclass(frozen=True)
class Join:
    """A place where a track carries on across a gap or a crossing."""

    track_id: int
    """The ID after linking."""
    last_frame: int
    """Where the earlier fragment ends."""
    frame: int
    """Where the later fragment starts."""
    confidence: float
    """From 0 to 1."""


@dataclass(frozen=True, eq=False)
class Links:
    """What the offline pass made of a recording."""

    ids: Ints
    """(R,) the new ID of each row, from 1 up. No frame has an ID twice."""
    doubtful: tuple[Join, ...]
    """The joins that somebody should check, in order of frame."""


def link_tracks(recording: Recording) -> Links:
    """Identities for a whole recording, which is left as it is."""
    return Links(recording.poses.ids.copy(), ())
