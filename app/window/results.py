"""The open source's results, as the views see them."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from app.window.worker import Worker
from core.analysis.doubts import Doubt, find_doubts
from core.analysis.view import Analysis, Person
from core.analysis.workbench import Workbench
from core.errors import UserError, describe
from core.recording import Recording

_REFRESH_MS = 250
_REST_FACTOR = 15
"""While results grow, summing them up gets one part in this many of the time."""


@dataclass(frozen=True, eq=False)
class Summary:
    """What takes a pass over a whole analysis to work out."""

    analysis: Analysis | None = None
    people: Mapping[int, Person] = field(default_factory=dict)
    doubts: Sequence[Doubt] = ()


class Results(QObject):
    """The newest analysis and its summary, and the person whom the user has chosen."""

    changed = Signal()
    summarised = Signal()
    chosen_changed = Signal()
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.bench: Workbench | None = None
        self.analysis: Analysis | None = None
        self.summary = Summary()
        self.chosen: int | None = None
        self.growing = False
        self._recent: Callable[[], Recording] | None = None
        self._rest_until = 0.0
        self._loader, self._summariser = Worker(self, "results"), Worker(self, "summary")
        self._scaler = Worker(self, "scale")
        self._scaler.failed.connect(self.failed)
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(self.refresh)
        self._loader.failed.connect(self._give_up)

    @property
    def settled(self) -> bool:
        """Whether the summary is that of the final analysis."""
        return not (self.growing or self._loader.busy) and self.summary.analysis is self.analysis

    @property
    def names(self) -> Mapping[int, str]:
        return self.bench.analysis.names if self.bench else {}

    @property
    def has_joints(self) -> bool:
        return self.analysis is None or self.analysis.has_joints

    def label(self, person: int) -> str:
        return self.names.get(person) or f"Person {person}"

    def attach(
        self, bench: Workbench | None, recent: Callable[[], Recording] | None = None
    ) -> None:
        """Follow a store as it grows. A live run gives only its ``recent`` part to the views."""
        self._loader.forget()
        self._summariser.forget()
        self._scaler.forget()
        self.bench, self._recent, self.growing = bench, recent, bench is not None
        self.analysis, self.summary = bench.analysis if bench else None, Summary()
        self._rest_until = 0.0
        self.choose(None)
        self.changed.emit()
        self.summarised.emit()
        if bench:
            self._timer.start()
            self._summarise()
        else:
            self._timer.stop()

    def finish(self) -> None:
        """Take in the last of the results."""
        self.growing = False
        self._timer.stop()
        self._loader.submit(partial(self._read, None), self._take)

    def refresh(self) -> None:
        if self.growing and not self._loader.busy:
            self._loader.submit(partial(self._read, self.analysis), self._take)

    def choose(self, person: int | None) -> None:
        if person != self.chosen:
            self.chosen = person
            self.chosen_changed.emit()

    def edit(self, change: Callable[[Workbench], object]) -> bool:
        """Change the workbench. If that makes no sense, say why and return False."""
        if not self.bench:
            return False
        try:
            if self._recent:
                self.bench.refresh()
            change(self.bench)
        except (UserError, OSError) as error:
            self.failed.emit(describe(error))
            return False
        self._loader.forget()
        self._rest_until = 0.0
        self._take(self._recent_analysis() if self._recent else self.bench.refresh())
        return True

    def configure(self, **changes: Any) -> None:
        """Change some of the analysis's settings."""
        self.edit(lambda bench: bench.configure(replace(bench.analysis.settings, **changes)))

    def rescale(self, find_scale: Callable[[Analysis], float]) -> None:
        """Set the metres a pixel, which may take a pass over the results to find."""
        if self.analysis:
            work = partial(find_scale, self.analysis)
            self._scaler.submit(work, lambda scale: self.configure(metres_per_pixel=scale))

    def close(self) -> None:
        self.attach(None)
        self._loader.close()
        self._summariser.close()
        self._scaler.close()

    def _read(self, known: Analysis | None) -> Analysis:
        """On the loader's thread: the newest analysis, which is ``known`` if no frame is new."""
        assert self.bench
        if known and self.bench.store.next_frame == last_analysed(known) + 1:
            return known
        return self._recent_analysis() if self._recent else self.bench.refresh()

    def _recent_analysis(self) -> Analysis:
        assert self.bench and self._recent
        return Analysis(self._recent(), settings=self.bench.analysis.settings)

    def _take(self, analysis: Analysis) -> None:
        before, self.analysis = self.analysis, analysis
        chosen = self.summary.people.get(self.chosen or 0)
        if chosen and before and before.links is not analysis.links:
            self.choose(same_person(chosen, analysis))
        if analysis is not before:
            self.changed.emit()
        rested = not self.growing or time.monotonic() >= self._rest_until
        if rested and analysis is not self.summary.analysis:
            self._summarise()

    def _summarise(self) -> None:
        if self.analysis:
            work = partial(_summarise, self.analysis, with_doubts=self._recent is None)
            self._summariser.submit(work, self._take_summary)

    def _take_summary(self, outcome: tuple[Summary, float]) -> None:
        self.summary, cost_s = outcome
        self._rest_until = time.monotonic() + max(0.2, _REST_FACTOR * cost_s)
        if self.summary.analysis is self.analysis and self.chosen not in self.summary.people:
            self.choose(None)
        self.summarised.emit()

    def _give_up(self, problem: str) -> None:
        self._timer.stop()
        self.failed.emit(problem)


def last_analysed(analysis: Analysis | None) -> int:
    """The number of the last frame that has results, or -1."""
    return int(analysis.recording.frames[-1]) if analysis and len(analysis.recording.frames) else -1


def same_person(person: Person, later: Analysis) -> int:
    """Somebody's ID in a later analysis of the same store, where linking may have changed it."""
    return int(later.labels.ids[person.rows[len(person.rows) // 2]])


def _summarise(analysis: Analysis, with_doubts: bool) -> tuple[Summary, float]:
    start = time.thread_time()
    summary = Summary(analysis, analysis.people, find_doubts(analysis) if with_doubts else ())
    return summary, time.thread_time() - start
