"""What to export, and the walk over it that the formats share."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from core.analysis.edits import END
from core.analysis.excerpt import Excerpt
from core.analysis.identities import span
from core.analysis.view import BLOCK, Analysis
from core.analysis.workbench import Workbench
from core.errors import Cancelled, UserError
from core.poses import Floats, Ints
from core.store import Store
from core.video.frame import Frame, Picture


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive analysed frames, and the chosen people's rows in them."""

    frames: Ints
    times: Floats
    rows: Excerpt


@dataclass(frozen=True, eq=False)
class Job:
    """One export. It may run on any thread, and calls back on that thread."""

    analysis: Analysis
    people: Collection[int] | None = None
    """IDs; None for everybody."""
    first: int = 0
    last: int = END
    """Frame numbers, both included."""
    details: bool = False
    """Add names and each value's origin to our own CSVs."""
    source: Path | None = None
    """The video: it is never overwritten, and MP4 reads it."""
    source_identity: str | None = None
    """The video's hash when it was analysed."""
    results: Path | None = None
    """The results file, which is never overwritten either."""
    draw: Callable[[Frame], Picture] | None = None
    """For MP4: a frame's picture with its overlay."""
    progress: Callable[[float], None] | None = None
    """Told the share that is done, from 0 to 1."""
    cancel: Event | None = None

    @classmethod
    def of(cls, store: Store, analysis: Analysis | None = None, **choices: Any) -> Job:
        """A job that knows a store's files. By default it has the stored edits and settings."""
        source = Path(store.source) if Path(store.source).is_absolute() else None
        identity = store.read("source", {}).get("identity")
        analysis = analysis or Workbench(store).analysis
        return cls(analysis, source=source, source_identity=identity, results=store.path, **choices)

    def report(self, done: float) -> None:
        """Pass on the progress, and stop here if cancelled."""
        if self.cancel and self.cancel.is_set():
            raise Cancelled
        if self.progress:
            self.progress(done)

    @cached_property
    def frames(self) -> Ints:
        """The analysed frames of the range."""
        frames = self.analysis.recording.frames
        return frames[span(frames, self.first, self.last)]

    @cached_property
    def labels(self) -> dict[int, str]:
        """A different label for each chosen person who is in the range, by rising ID."""
        owners: dict[str, int] = {}
        for id_, person in self.analysis.people.items():
            chosen = self.people is None or id_ in self.people
            if chosen and self._in_range(id_, person.frames):
                label = person.name or f"person{id_}"
                while label in owners:
                    label = f"{label}_{id_}"
                owners[label] = id_
        return {id_: label for label, id_ in owners.items()}

    def require_somebody(self) -> None:
        if not self.labels:
            raise UserError(
                "There is nobody to export in that range, and this format needs somebody"
            )

    def batches(self) -> Iterator[Batch]:
        """The whole range, a little at a time, reporting progress."""
        recording, done = self.analysis.recording, 0
        for block in np.unique(self.frames // BLOCK).tolist():
            self.report(done / len(self.frames))
            first, last = max(self.first, block * BLOCK), min(self.last, (block + 1) * BLOCK - 1)
            analysed = span(recording.frames, first, last)
            rows = self.analysis.between(first, last, self.people)
            yield Batch(recording.frames[analysed], recording.times[analysed], rows)
            done += analysed.stop - analysed.start

    def rows(self) -> Iterator[Excerpt]:
        """The same, for formats that leave out frames with nobody in them."""
        return (batch.rows for batch in self.batches() if len(batch.rows))

    def _in_range(self, person: int, frames: Ints) -> bool:
        rows = span(frames, self.first, self.last)
        if rows.stop > rows.start or rows.start in (0, len(frames)):
            return rows.stop > rows.start
        in_gap = self.analysis.between(self.first, min(self.last, frames[rows.start]), [person])
        return len(in_gap) > 0
